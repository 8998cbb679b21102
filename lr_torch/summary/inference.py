"""`summarise`: the table of coefficients, with as much inference as the fit supports."""

import math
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
from lr_torch.summary.options import SummaryOptions
from lr_torch.summary.text import Summary, notes, title
from lr_torch.summary.uncertainty import Uncertainty, critical_value, model_based, sandwich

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
            root = model_based(estimate)
        elif rows is None:
            raise InputError("Sandwich standard errors need the rows of the fit: pass rows=.")
        else:
            root = sandwich(estimate, rows, options.weights == "sampling")
        if is_robust or is_likelihood:
            columns |= _wald(coefficients, _lengths(root.T, estimate, named), options.level)
            statistics = {
                "rows": estimate.rows,
                **(_likelihood_statistics(estimate) if is_likelihood else {}),
            }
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
    remarks = notes(result, named, options, filled_cells)
    return Summary(title(result, labels, rows), table, statistics, remarks, options.level, uncertainty)


def _coefficients(model: LogisticRegression, estimate: LikelihoodFit | None, terms: Sequence[Term]) -> Tensor:
    """(k - 1, 1 + d)."""
    if estimate is not None:
        return _in_user_units(*estimate.design.expand(estimate.theta), terms)
    bias = None if model.bias is None else against_first(model.bias.detach().cpu().double())
    return _in_user_units(against_first(model.weight.detach().cpu().double()), bias, terms)


def _in_user_units(slopes: Tensor, intercepts: Tensor | None, terms: Sequence[Term]) -> Tensor:
    """(..., d), (...) -> (..., 1 + d), intercept first. Each level is compared with its column's reference.

    The map is linear, so it also carries the square root of a covariance matrix.
    """
    scales, centres = slopes.new_tensor([(term.scale, term.centre) for term in terms]).reshape(-1, 2).T
    if intercepts is None:
        return torch.nn.functional.pad(slopes / scales, (1, 0))
    slopes = slopes.clone()
    for levels in level_groups(terms):
        reference = slopes[..., levels[0]].clone()
        intercepts = intercepts + reference
        slopes[..., levels] -= reference[..., None]
    slopes /= scales
    return torch.cat([(intercepts - slopes @ centres)[..., None], slopes], dim=-1)


def _lengths(directions: Tensor, estimate: LikelihoodFit, terms: Sequence[Term]) -> Tensor:
    """How far each coefficient moves along these directions of theta, as a root sum of squares."""
    moves = estimate.design.expand(directions.reshape(-1, *estimate.theta.shape))
    return _in_user_units(*moves, terms).norm(dim=0)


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


def _likelihood_statistics(estimate: LikelihoodFit) -> dict[str, float]:
    """The null model has only the intercepts, or with none of those, equal probabilities."""
    totals = estimate.class_totals
    observations = float(totals.sum())
    shares = totals / observations if estimate.design.intercept else torch.full_like(totals, 1 / len(totals))
    log_likelihood, null = -estimate.loss * observations, float(totals @ shares.log())
    parameters = estimate.theta.numel()
    freedom = parameters - len(estimate.theta) * estimate.design.intercept
    gain = max(log_likelihood - null if estimate.firth_gain is None else estimate.firth_gain, 0.0)
    # The upper tail of chi-squared on f degrees of freedom at 2 x is Q(f / 2, x).
    tail = (
        torch.special.gammaincc(*torch.tensor([freedom / 2, gain], dtype=torch.float64)) if freedom else 1.0
    )
    return {
        "observations": observations,
        "parameters": parameters,
        "log_likelihood": log_likelihood,
        "null_log_likelihood": null,
        "deviance": -2 * log_likelihood,
        "null_deviance": -2 * null,
        "lr_chi2": 2 * gain,
        "lr_df": freedom,
        "lr_p": float(tail),
        "aic": 2 * parameters - 2 * log_likelihood,
        "bic": math.log(observations) * parameters - 2 * log_likelihood,
        "mcfadden_r2": 1 - log_likelihood / null,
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
