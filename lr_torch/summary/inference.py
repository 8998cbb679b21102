"""`summarise`: the table of coefficients, with as much inference as the fit supports."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.fitting import FitResult
from lr_torch.model import LogisticRegression
from lr_torch.rows.labelled import Rows
from lr_torch.rows.terms import Term, as_terms, level_groups
from lr_torch.solvers.unpenalised.design import against_first
from lr_torch.solvers.unpenalised.solve import LikelihoodFit
from lr_torch.summary import covariance, notes
from lr_torch.summary.likelihood import likelihood_statistics
from lr_torch.summary.options import SummaryOptions
from lr_torch.summary.text import Summary
from lr_torch.summary.uncertainty import Uncertainty, critical_value
from lr_torch.summary.units import in_user_units

_DEFAULTS = SummaryOptions()


def summarise(
    model: LogisticRegression,
    result: FitResult,
    *,
    terms: Sequence[str | Term] | None = None,
    classes: Sequence[str] | None = None,
    options: SummaryOptions = _DEFAULTS,
    rows: Rows | None = None,
    filled_cells: int = 0,
) -> Summary:
    """Any fit has coefficients and odds ratios. A converged exact fit without a penalty has the rest too.

    Args:
        result: What `fit` returned for this model.
        terms: The features' names or terms, as `fit` was given them.
        classes: The classes' names, in index order.
        rows: The rows of the fit. Only sandwich errors read them, and every process must then call this.
        filled_cells: How many missing cells were filled in, for the notes.
    """
    named = as_terms(terms, model.in_features)
    labels = [str(label) for label in (range(model.num_classes) if classes is None else classes)]
    estimate = result.estimate
    coefficients = _coefficients(model, estimate, named)
    columns = {"coef": coefficients, "odds_ratio": coefficients.exp()}
    statistics: dict[str, float] = {}
    uncertainty = None
    if estimate is not None and result.converged:
        is_likelihood = estimate.class_weight is None and options.weights == "frequency"
        is_robust = estimate.firth_gain is None and (options.robust or not is_likelihood)
        if not is_robust:
            root = covariance.model_based(estimate)
        elif rows is None:
            raise InputError("Sandwich standard errors need the rows of the fit: pass rows=.")
        else:
            root = covariance.sandwich(estimate, rows, options.weights == "sampling")
        if is_robust or is_likelihood:
            columns |= _wald(coefficients, _lengths(root.T, estimate, named), options.level)
            statistics = {"rows": estimate.rows, **(likelihood_statistics(estimate) if is_likelihood else {})}
            uncertainty = Uncertainty(estimate.design, root)

    shown = _shown(named, result.redundant, model.bias is not None)
    names = ["intercept", *(term.name for term in named)]
    table: dict[str, list[Any]] = {"term": [names[j] for j in shown] * len(coefficients)}
    if len(labels) > 2:
        table["class"] = [label for label in labels[1:] for _ in shown]
    is_finite = _is_finite(coefficients, estimate, named)[:, shown].flatten().tolist()
    for key, values in columns.items():
        cells = zip(values[:, shown].flatten().tolist(), is_finite, strict=True)
        table[key] = [value if finite else None for value, finite in cells]
    title = notes.title(result, labels, rows)
    remarks = notes.notes(result, named, options, filled_cells)
    return Summary(title, table, statistics, remarks, options.level, uncertainty)


def _coefficients(model: LogisticRegression, estimate: LikelihoodFit | None, terms: Sequence[Term]) -> Tensor:
    """(k - 1, 1 + d)."""
    if estimate is not None:
        return in_user_units(*estimate.design.expand(estimate.theta), terms)
    weight, bias = (
        None if part is None else against_first(part.detach().cpu().double())
        for part in (model.weight, model.bias)
    )
    assert weight is not None
    return in_user_units(weight, bias, terms)


def _lengths(directions: Tensor, estimate: LikelihoodFit, terms: Sequence[Term]) -> Tensor:
    """How far each coefficient moves along these directions of theta, as a root sum of squares."""
    moves = estimate.design.expand(directions.reshape(-1, *estimate.theta.shape))
    return in_user_units(*moves, terms).norm(dim=0)


def _wald(coefficients: Tensor, errors: Tensor, level: float) -> dict[str, Tensor]:
    z, width = coefficients / errors, critical_value(level) * errors
    p = torch.special.erfc(z.abs() / 2**0.5)
    return {
        "std_err": errors,
        "z": z,
        "p": p,
        "ci_low": coefficients - width,
        "ci_high": coefficients + width,
    }


def _shown(terms: Sequence[Term], redundant: Sequence[int], intercept: bool) -> list[int]:
    """Positions among the intercept and the terms."""
    hidden = {*redundant, *(levels[0] for levels in level_groups(terms) if intercept)}
    return [0] * intercept + [1 + j for j in range(len(terms)) if j not in hidden]


def _is_finite(coefficients: Tensor, estimate: LikelihoodFit | None, terms: Sequence[Term]) -> Tensor:
    """A coefficient that any separating direction moves has no finite estimate, responsible or not."""
    if estimate is None or estimate.separation is None:
        return torch.ones_like(coefficients, dtype=torch.bool)
    separation = estimate.separation
    every_direction = torch.diag(1 / separation.scale.repeat(len(coefficients)))
    return _lengths(separation.space, estimate, terms) <= 1e-8 * _lengths(every_direction, estimate, terms)
