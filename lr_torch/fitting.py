"""`fit`: the one driver. It settles the options, runs a solver and passes its progress on."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import torch
from torch import Tensor

from lr_torch.errors import FitWarning, InputError, suggestion
from lr_torch.model import LogisticRegression
from lr_torch.objective import Penalty, default_l2
from lr_torch.rows.devices import plain_modes, with_float64
from lr_torch.rows.features import as_features, require_width
from lr_torch.rows.labelled import Rows
from lr_torch.rows.processes import Group
from lr_torch.rows.terms import Term
from lr_torch.solvers import exact
from lr_torch.solvers.cross_validation import CrossValidation, choose_l2
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.progress import Progress, State, finish
from lr_torch.solvers.stochastic import epochs
from lr_torch.solvers.unpenalised import likelihood_fit as unpenalised
from lr_torch.solvers.unpenalised.estimate import Estimate

_OPTION_NAMES = [option.name for option in fields(FitOptions)]


@dataclass(frozen=True)
class FitResult:
    objective: float  # J at the weights that the model now holds
    converged: bool | None  # whether they are the optimum. None for SGD, which does not test for it
    message: str  # why the solver stopped
    history: list[float]  # J at the start, and after each epoch or iteration
    l2: float
    l1: float
    class_weight: list[float] | None  # as resolved
    lr: float | None  # SGD's rate before any decay
    cv: CrossValidation | None  # with l2="cv"
    redundant: tuple[int, ...]  # with no penalty: features that the others already account for
    separating: tuple[int, ...]  # with no penalty: features whose best weight is infinite
    estimate: Estimate | None = field(repr=False)  # with no penalty: what standard errors come from


def fit(
    model: LogisticRegression,
    x: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    seed: int = 0,
    callback: Callable[[Progress], None] | None = None,
    resume: State | None = None,
    group: Group = None,
    names: Sequence[str | Term] | None = None,
    **options: Any,
) -> FitResult:
    """Fit the model in place, on its own device and in its own dtype.

    Args:
        x: (n, d) features: a tensor, an array, a memory map, or a SciPy or torch sparse matrix.
        y: (n,) class indices, as integers, booleans or whole floats.
        sample_weight: (n,) row weights. Weight 3 is as that row three times, and weight 0 deletes it.
        seed: Decides the batches, the splits and a random start.
        callback: Called at the start and after each epoch or iteration, when the model holds its weights.
        resume: A `Progress.state`, to go on from. The data and options must be those of that fit.
        group: A process group. Each process then passes its own share of the rows, and all get one model.
        names: The features' names, for messages.
        options: Those of `FitOptions`. The solver is `exact` unless they say otherwise.

    Raises:
        InputError: The data or an option cannot be used.
        FitError: SGD diverged.
    """
    for name in options.keys() - _OPTION_NAMES:
        raise InputError(f"fit has no option {name!r}.{suggestion(name, _OPTION_NAMES)}")
    settings = FitOptions(**{name: _plain(value) for name, value in options.items()})
    device = model.linear.weight.device
    if settings.solver != "sgd" or settings.l2 == "cv":
        device = with_float64(device)
    with plain_modes(device):
        rows = training_rows(model, x, y, sample_weight, settings.class_weight, device, group)
        weight, bias = _start(model, settings, seed, rows)
        seed %= 2**63

        cv = None
        if settings.l2 == "cv":
            cv = (
                CrossValidation.restore(resume)
                if resume
                else choose_l2(rows, bias is not None, settings, seed)
            )
            penalty = Penalty(cv.l2, settings.l1)
        elif settings.l2 is None:
            penalty = Penalty(0.0 if settings.firth else default_l2(rows.total_weight), settings.l1)
        else:
            penalty = Penalty(float(settings.l2), settings.l1)

        if settings.solver == "sgd":
            solve = epochs.solve(rows, weight, bias, penalty, settings, seed, resume)
        elif settings.unpenalised:
            solve = unpenalised.solve(rows, weight, bias, settings, names, resume)
        else:
            solve = exact.solve(rows, weight, bias, penalty, settings, resume)
        history: list[float] = resume["history"].tolist() if resume else []

        def watch(progress: Progress) -> None:
            history.append(progress.objective)
            if callback is not None:
                _assign(model, *progress.parameters())
                if progress.state is not None:
                    ours = {
                        "history": torch.tensor(history, dtype=torch.float64),
                        **(cv.state() if cv else {}),
                    }
                    progress = replace(progress, state=progress.state | ours)
                callback(progress)

        outcome = finish(solve, watch)
        _assign(model, outcome.weight, outcome.bias)
    if outcome.converged is False:
        warnings.warn(outcome.message, FitWarning, stacklevel=2)
    return FitResult(
        objective=outcome.objective,
        converged=outcome.converged,
        message=outcome.message,
        history=history,
        l2=penalty.l2,
        l1=penalty.l1,
        class_weight=None if rows.class_weight is None else rows.class_weight.tolist(),
        lr=outcome.lr,
        cv=cv,
        redundant=outcome.redundant,
        separating=outcome.separating,
        estimate=outcome.estimate,
    )


def _plain(value: Any) -> Any:
    """An option that came as a tensor or an array, as Python's numbers."""
    return value.tolist() if hasattr(value, "tolist") else value


def training_rows(
    model: LogisticRegression,
    x: Any,
    y: Any,
    sample_weight: Any,
    class_weight: str | Sequence[float] | None,
    device: torch.device,
    group: Group = None,
) -> Rows:
    """The rows with their weights s_i. Refuses a class with no weight, whose intercept has no optimum."""
    x = as_features(x)
    require_width(model, x)
    rows = Rows.of(x, y, sample_weight, num_classes=model.num_classes, device=device, group=group)
    totals = rows.class_totals.tolist()
    if not rows.count:
        raise InputError("There are no rows to fit: x is empty, or every row's weight is zero.")
    if 0 in totals:
        raise InputError(
            f"Class {totals.index(0)} has no rows, or their weights are all zero. "
            f"Each of the model's {model.num_classes} classes needs some."
        )
    if class_weight is None:
        return rows
    if isinstance(class_weight, str):
        return rows.with_class_weight(rows.class_totals.mean() / rows.class_totals)
    if len(class_weight) != model.num_classes:
        raise InputError(f"fit.class_weight has {len(class_weight)} weights for {model.num_classes} classes.")
    return rows.with_class_weight(torch.tensor(class_weight, dtype=torch.float64))


def _start(
    model: LogisticRegression, options: FitOptions, seed: int, rows: Rows
) -> tuple[Tensor, Tensor | None]:
    """Copies of the weight and bias to start from, the same in every process."""
    generator = torch.Generator().manual_seed(int(seed))

    def starting(parameter: Tensor) -> Tensor:
        value = parameter.detach()
        if options.init == "zeros":
            value = torch.zeros_like(value)
        elif options.init == "random":  # as nn.Linear draws them, but from our seed and on the CPU
            value = ((2 * torch.rand(value.shape, generator=generator) - 1) / rows.width**0.5).to(value)
        value = rows.gather(value.to(rows.device)[None])[0].clone()
        if not value.isfinite().all():
            raise InputError(
                "The model's weights hold NaN or an infinity. Pass init='zeros' to start afresh."
            )
        return value

    return starting(model.linear.weight), None if model.linear.bias is None else starting(model.linear.bias)


def _assign(model: LogisticRegression, weight: Tensor, bias: Tensor | None) -> None:
    with torch.inference_mode(model.linear.weight.is_inference()), torch.no_grad():
        model.linear.weight.copy_(weight.to(model.linear.weight.dtype))
        if bias is not None:
            model.linear.bias.copy_(bias.to(model.linear.bias.dtype))
