"""The exact fit without a penalty, where the optimum may be neither unique nor finite.

1. Redundant features are set aside, which makes the optimum unique.
2. The exact solver comes close to it. The information there usually proves that it is finite.
3. Otherwise Newton's method goes on until the loss stops falling, and the test for separation decides.

Firth's fit is always finite, and takes Newton's steps from the start.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.objective import NO_PENALTY, evaluate
from lr_torch.rows.labelled import Rows
from lr_torch.rows.terms import Term
from lr_torch.solvers import exact, newton, verdicts
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.progress import Outcome, Progress, Solve, State
from lr_torch.solvers.unpenalised import firth
from lr_torch.solvers.unpenalised.estimate import Estimate
from lr_torch.solvers.unpenalised.information import Information, information
from lr_torch.solvers.unpenalised.naming import as_terms, level_groups, redundancy_message, separation_message
from lr_torch.solvers.unpenalised.redundancy import Basis, find_basis
from lr_torch.solvers.unpenalised.separation.overlap import proves_overlap
from lr_torch.solvers.unpenalised.separation.search import TooLarge
from lr_torch.solvers.unpenalised.separation.verdict import Separation, find_separation
from lr_torch.solvers.unpenalised.triangle import ROUGH_PIVOT

MAX_COEFFICIENTS = 3000  # the information matrix has this many rows and columns

# The exact solver's steps are cheaper. If this many were not enough, the problem needs the whole Hessian.
_HANDOVER = 20
_TIGHT = 1e-15
_NEWTON_STEPS = 300
_FLAT = 3e-7  # at this Newton decrement, separated rows have almost no probability left to lose
_UNDECIDED = "it could not tell whether the classes are separated. Set fit.l2 above 0"


@dataclass(frozen=True)
class _Position:
    point: Information
    step: int
    failure: str | None = None  # why it is not the optimum
    separation: Separation | None = None


def solve(
    rows: Rows,
    weight: Tensor,
    bias: Tensor | None,
    options: FitOptions,
    names: Sequence[str | Term] | None,
    resume: State | None,
) -> Solve:
    """Maximise the likelihood from `weight` (k, d) and `bias` (k,), or Firth's penalised one from zeros."""
    intercept = bias is not None
    _require_supported(rows, intercept, options)
    terms = as_terms(names, rows.width)
    groups = level_groups(terms) if intercept else []
    references = {levels[0] for levels in groups}
    basis = find_basis(rows, [j for j in range(rows.width) if j not in references], intercept)
    at = partial(firth.penalised_information if options.firth else information, rows, basis.design)

    def is_optimum(point: Information) -> bool:
        return newton.is_optimum(point, basis.extent, options.tol)

    if options.firth:
        position = _Position(at(basis.extent.new_zeros(1, basis.design.size)), step=0)
        yield _progress(position, basis)
    else:
        near, step = yield from _approach(rows, weight, bias, options, resume)
        position = _Position(at(basis.theta(near.weight, near.bias, groups)), step)
        position = yield from _until_decided(rows, basis, position, options)
        try:
            separation = find_separation(rows, basis, position.point, [term.is_level for term in terms])
            position = replace(position, separation=separation)
        except TooLarge:
            at_limit = position.step >= options.max_iter
            position = replace(
                position, failure=verdicts.out_of_iterations(position.step) if at_limit else _UNDECIDED
            )
    if not (position.separation or position.failure):
        position = yield from _descend(at, position, is_optimum, basis, options)
    return _outcome(rows, basis, position, terms, weight.dtype, options)


def _require_supported(rows: Rows, intercept: bool, options: FitOptions) -> None:
    if options.firth and rows.num_classes > 2:
        raise InputError(
            f"fit.firth needs two classes, but there are {rows.num_classes}. "
            "Set one against the rest with data.positive, or use fit.l2."
        )
    if (count := (rows.num_classes - 1) * (rows.width + intercept)) > MAX_COEFFICIENTS:
        raise InputError(
            f"An exact fit without a penalty is limited to {MAX_COEFFICIENTS:,} coefficients, "
            f"and this one has {count:,}. Set fit.l2 above 0, or use fewer features."
        )


def _approach(
    rows: Rows, weight: Tensor, bias: Tensor | None, options: FitOptions, resume: State | None
) -> Generator[Progress, None, tuple[Outcome, int]]:
    """The exact solver's answer in float64, and the number of its last step."""
    iterations = min((options.max_iter + 1) // 2, _HANDOVER)
    limited = replace(options, max_iter=iterations, tol=options.tol or _TIGHT)
    bias = None if bias is None else bias.double()
    steps = exact.solve(rows, weight.double(), bias, NO_PENALTY, limited, resume)
    step = len(resume["history"]) - 1 if resume else 0
    while True:
        try:
            progress = next(steps)
        except StopIteration as stop:
            return stop.value, step
        step = progress.step
        yield progress


def _until_decided(
    rows: Rows, basis: Basis, position: _Position, options: FitOptions
) -> Generator[Progress, None, _Position]:
    """Go on until the fit proves overlap or the loss stops falling. The test for separation is then quick."""

    def is_decided(point: Information) -> bool:
        return min(point.decrement, point.loss**0.5) < _FLAT or proves_overlap(point, basis.extent)

    if is_decided(position.point) or position.step >= options.max_iter:
        return position
    roughly_at = partial(information, rows, basis.design, least_pivot=ROUGH_PIVOT)  # enough to step by
    position = _Position(newton.retrace(roughly_at, position.point, is_decided), position.step + 1)
    yield _progress(position, basis)
    position = yield from _descend(roughly_at, position, is_decided, basis, options)
    return _Position(information(rows, basis.design, position.point.theta), position.step)


def _descend(
    at: Callable[[Tensor], Information],
    position: _Position,
    is_done: Callable[[Information], bool],
    basis: Basis,
    options: FitOptions,
) -> Generator[Progress, None, _Position]:
    points = newton.descend(at, position.point, firth.MEMORY * options.firth)
    while not is_done(position.point):
        if position.step >= options.max_iter:
            return replace(position, failure=verdicts.out_of_iterations(position.step))
        if position.step >= _NEWTON_STEPS or (lower := next(points, None)) is None:
            return replace(position, failure=verdicts.ROUNDING)
        position = _Position(lower, position.step + 1)
        yield _progress(position, basis)
    return position


def _progress(position: _Position, basis: Basis) -> Progress:
    parameters = partial(basis.design.weight_and_bias, position.point.theta, torch.float64)
    return Progress(position.step, position.point.loss, parameters, l2=0.0)


def _outcome(
    rows: Rows,
    basis: Basis,
    position: _Position,
    terms: Sequence[Term],
    dtype: torch.dtype,
    options: FitOptions,
) -> Outcome:
    point, separation, failure = position.point, position.separation, position.failure
    theta, objective = point.theta, point.loss
    if not (
        separation or failure or options.tol
    ):  # too small a step for the loss to show, but it still helps
        theta = theta - point.solve(point.gradient)
    weight, bias = basis.design.weight_and_bias(theta, dtype)
    if dtype != torch.float64:
        objective = evaluate(rows, weight.double(), None if bias is None else bias.double())
        lost = float((point.root @ (basis.design.theta(weight, bias) - theta).flatten()).square().sum()) / 2
        if not failure and not lost <= exact.tolerance(options) * point.loss:
            failure = verdicts.too_narrow(dtype)

    message = (
        separation_message(separation, terms, rows.num_classes)
        if separation
        else verdicts.message(position.step, failure)
    )
    if basis.redundant:
        message += " " + redundancy_message(basis.redundant, terms)
    estimate = Estimate(
        design=basis.design.to("cpu"),
        theta=theta.cpu(),
        loss=point.loss,
        inverse_root=point.inverse_root.cpu(),
        rows=rows.count,
        class_totals=rows.class_totals,
        class_weight=None if rows.class_weight is None else rows.class_weight.cpu(),
        firth_gain=firth.gain(rows, basis.design, point) if options.firth else None,
        separation=separation,
    )
    converged = not (separation or failure)
    separating = separation.features if separation else ()
    return Outcome(
        weight,
        bias,
        objective,
        converged,
        message,
        redundant=basis.redundant,
        separating=separating,
        estimate=estimate,
    )
