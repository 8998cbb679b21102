"""`fit`: the one driver. It settles the options, runs a solver and passes its progress on."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import torch

from lr_torch.errors import FitWarning, InputError, suggestion
from lr_torch.model import LogisticRegression
from lr_torch.objective import Objective
from lr_torch.rows.devices import plain_modes, with_float64
from lr_torch.rows.features import as_features, require_width, spans
from lr_torch.rows.labelled import Rows
from lr_torch.rows.processes import Group
from lr_torch.rows.products import linear
from lr_torch.rows.terms import Term
from lr_torch.solvers import head
from lr_torch.solvers.cross_validation import CrossValidation, choose_l2
from lr_torch.solvers.exact.solve import solve_penalised
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.progress import Parameters, Progress, Solution, State, Stop, finish, parted
from lr_torch.solvers.stochastic import epochs
from lr_torch.solvers.unpenalised.solve import LikelihoodFit, solve_unpenalised

_OPTION_NAMES = [option.name for option in fields(FitOptions)]


@dataclass(frozen=True)
class FitResult:
    objective: float  # J at the weights that the model now holds
    gap: float | None  # a proved bound on J minus the optimal J. None for SGD and for Firth's fit
    converged: bool | None  # whether gap <= tol * objective. None for SGD, which does not test for it
    stop: Stop
    message: str  # `stop` in words
    history: list[float]  # J at the start, and after each epoch or iteration
    l2: float
    l1: float
    class_weight: list[float] | None  # as resolved
    lr: float | None  # SGD's rate before any decay, unless each column had its own
    cv: CrossValidation | None  # with l2="cv"
    redundant: tuple[int, ...]  # with no penalty: features that the others already account for
    separating: tuple[int, ...]  # with no penalty: features whose best weight is infinite
    estimate: LikelihoodFit | None = field(repr=False)  # with no penalty: what standard errors come from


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
    """Fit the model in place, on its own device and in its own dtype. If this raises, the model is as it was.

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
        InputError: The data, an option or the module cannot be used.
        FitError: SGD diverged.
    """
    for name in options.keys() - _OPTION_NAMES:
        raise InputError(f"fit has no option {name!r}.{suggestion(name, _OPTION_NAMES)}")
    plain = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in options.items()}
    settings, model = FitOptions(**plain), head.unwrapped(model)
    device = model.weight.device
    if settings.solver != "sgd" or settings.l2 == "cv":
        device = with_float64(device)
    with plain_modes(device):
        rows = training_rows(model, x, y, sample_weight, settings.class_weight, device, group)
    result = fit_rows(model, rows, settings, seed=seed, callback=callback, resume=resume, names=names)
    for message in result.cv.failures if result.cv else ():
        warnings.warn(message, FitWarning, stacklevel=2)
    if result.converged is False:
        warnings.warn(result.message, FitWarning, stacklevel=2)
    return result


def fit_rows(
    model: LogisticRegression,
    rows: Rows,
    options: FitOptions,
    *,
    seed: int = 0,
    callback: Callable[[Progress], None] | None = None,
    resume: State | None = None,
    names: Sequence[str | Term] | None = None,
) -> FitResult:
    """`fit`, on the rows that `training_rows` gives. It leaves any warning to its caller."""
    is_sgd, seed = options.solver == "sgd", int(seed)
    if not is_sgd or options.l2 == "cv":
        needed_by = "fit.l2: cv" if is_sgd else "The exact solver"
        head.require_linear(
            model, needed_by, "SGD trains any module: pass solver='sgd', and a number for l2."
        )
    with plain_modes(rows.device), head.restored_on_error(model):
        head.initialise(model, options.init, seed, rows)
        objective, cv = _objective(model, rows, options, seed % 2**63, resume)
        history: list[float] = resume["history"].tolist() if resume else []

        def watch(progress: Progress) -> None:
            history.append(progress.objective)
            if callback is not None:
                if not is_sgd:
                    _assign(model, progress.parameters())
                if progress.state is not None:
                    ours = {"history": torch.tensor(history, dtype=torch.float64)}
                    progress = replace(progress, state=progress.state | ours | (cv.state() if cv else {}))
                callback(progress)

        lr = estimate = None
        if is_sgd:
            solution, lr = finish(epochs.solve(model, rows, objective, options, seed % 2**63, resume), watch)
        else:
            solution, estimate = _fit_exactly(model, rows, objective, options, names, resume, watch)
    return FitResult(
        objective=solution.value,
        gap=solution.gap,
        converged=None if is_sgd else solution.stop is Stop.OPTIMUM,
        stop=solution.stop,
        message=solution.message,
        history=history,
        l2=objective.l2,
        l1=objective.l1,
        class_weight=None if rows.class_weight is None else rows.class_weight.tolist(),
        lr=lr,
        cv=cv,
        redundant=estimate.redundant if estimate else (),
        separating=estimate.separation.features if estimate and estimate.separation else (),
        estimate=None if any(not part.requires_grad for part in model.linear.parameters()) else estimate,
    )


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


def _objective(
    model: LogisticRegression, rows: Rows, options: FitOptions, seed: int, resume: State | None
) -> tuple[Objective, CrossValidation | None]:
    """J, with its l2 as given, by cross-validation, or else scikit-learn's C=1."""
    if options.l2 != "cv":
        l2 = (0 if options.firth else 1 / rows.total_weight) if options.l2 is None else options.l2
        return Objective(model.likelihood, float(l2), options.l1), None
    if not model.weight.requires_grad:
        raise InputError("fit.l2: cv has nothing to choose, as the model's weight is frozen.")
    rows, (_, bias) = _without_frozen(model, rows)
    cv = CrossValidation.restore(resume) if resume else choose_l2(rows, bias is not None, options, seed)
    return Objective(model.likelihood, cv.l2, options.l1), cv


def _fit_exactly(
    model: LogisticRegression,
    rows: Rows,
    objective: Objective,
    options: FitOptions,
    names: Sequence[str | Term] | None,
    resume: State | None,
    watch: Callable[[Progress], None],
) -> tuple[Solution, LikelihoodFit | None]:
    rows, start = _without_frozen(model, rows)
    l2, constant = objective.l2, 0.0
    if not model.weight.requires_grad:  # its penalty is then a constant, and the bias has none
        constant = objective.value(torch.zeros(()), model.weight.cpu().double())
        objective, names = Objective(objective.likelihood), ["the intercept"]

    def whole(free: Parameters) -> Parameters:
        if not model.weight.requires_grad:
            return model.weight, free[0][:, 0]
        return free[0], model.bias if free[1] is None else free[1]

    def watch_whole(progress: Progress) -> None:
        value = progress.objective + constant
        watch(replace(progress, objective=value, parameters=lambda: whole(progress.parameters()), l2=l2))

    estimate = None
    if objective.l2 or objective.l1:
        solution = finish(solve_penalised(rows, start, objective, options, resume), watch_whole)
    else:
        solution, estimate = finish(solve_unpenalised(rows, start, options, names, resume), watch_whole)
    _assign(model, whole(parted(solution.theta, start[1] is not None)))
    return replace(solution, value=solution.value + constant), estimate


def _without_frozen(model: LogisticRegression, rows: Rows) -> tuple[Rows, Parameters]:
    """The rows with a frozen parameter's part of the logits as their offset, and what is left to fit."""
    weight = model.weight.detach().to(rows.device, copy=True)
    if model.bias is None:
        return rows, (weight, None)
    bias, count = model.bias.detach().to(rows.device, copy=True), len(rows.x)
    if not model.bias.requires_grad:
        return replace(rows, offset=bias.double().expand(count, -1).squeeze(1).to(rows.x.device)), (
            weight,
            None,
        )
    if model.weight.requires_grad:
        return rows, (weight, bias)
    blocks = (rows.features(span, torch.float64) for span in spans(count, rows.block_rows(torch.float64)))
    offset = torch.cat([linear(x, weight.double(), None) for x in blocks]).to(rows.x.device)
    if not rows.sum(offset.sum()).isfinite():
        rows.require_finite()
    return replace(rows, x=offset.new_ones(count, 1), offset=offset), (bias[:, None], None)


def _assign(model: LogisticRegression, parameters: Parameters) -> None:
    for own, value in zip((model.weight, model.bias), parameters, strict=True):
        if own is not None and value is not None and own.requires_grad:
            head.assign(own, value)
