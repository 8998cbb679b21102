"""The exact fit without a penalty, where the optimum may be neither unique nor finite.

1. Redundant features are set aside, which makes the optimum unique.
2. The exact solver comes close to it. The information there usually proves that it is finite.
3. Otherwise Newton's method goes on until the loss stops falling, and the test for separation decides.

Firth's fit is always finite, and takes Newton's steps from its starts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.objective import Objective
from lr_torch.rows.labelled import Rows
from lr_torch.rows.terms import Term, as_terms, level_groups
from lr_torch.solvers.exact.descent import Goal
from lr_torch.solvers.exact.hessians.triangle import ROUGH_PIVOT
from lr_torch.solvers.exact.problem import Problem
from lr_torch.solvers.exact.solve import approach, rounded
from lr_torch.solvers.newton.line_search import Step
from lr_torch.solvers.newton.minimise import Method, minimise
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.progress import Parameters, Progress, Solution, State, Steps, Stop, finish
from lr_torch.solvers.unpenalised import firth
from lr_torch.solvers.unpenalised.design import Design
from lr_torch.solvers.unpenalised.information import Information, duality_gap, information
from lr_torch.solvers.unpenalised.redundancy import Basis, find_basis, redundancy_message
from lr_torch.solvers.unpenalised.separation.overlap import proves_overlap
from lr_torch.solvers.unpenalised.separation.search import Undecided
from lr_torch.solvers.unpenalised.separation.verdict import Separation, find_separation, separation_message

MAX_COEFFICIENTS = 3000  # the information matrix has this many rows and columns

# The exact solver's steps are cheaper. If this many were not enough, the problem needs the whole Hessian.
_HANDOVER = 20
_TIGHT = 1e-15
_LONGEST_PATH = 100
_FLAT = 3e-7  # at this Newton decrement, separated rows have almost no probability left to lose
_SETTLED = 5e-7  # in any logit. H, and so each standard error, then changes by a smaller share than this
_SAME = 1e-10  # values this near are one optimum
_ROUNDING = 4 * torch.finfo(torch.float64).eps


@dataclass(frozen=True)
class LikelihoodFit:
    """What a fit without a penalty knows beyond its weights. It holds no rows, and lives on the CPU."""

    design: Design
    theta: Tensor  # (k - 1, p) in float64, whatever the model's dtype
    loss: float  # the mean loss at theta
    inverse_root: Tensor  # times its transpose, the inverse of the information per unit of weight
    rows: int
    class_totals: Tensor  # (k,) the sum of s_i in each class
    class_weight: Tensor | None
    firth_gain: float | None  # with Firth's method: the penalised log-likelihood, less that with no slopes
    redundant: tuple[int, ...]
    separation: Separation | None


@dataclass
class _Newton(Method[Information, Information]):
    """Each point comes with its information matrix, which is the Hessian."""

    design: Design
    measure: Callable[[Tensor], Information]
    point: Information
    is_done: Callable[[Information], bool]
    keeps_pairs: bool = False  # for Firth's fit, where they supply the penalty's own curvature

    def at(self, theta: Tensor) -> Information:
        return self.measure(theta)

    def hessian_at(self, point: Information) -> Information:
        return point

    def stop(self, hessian: Information, step: Step) -> Stop | None:
        self.hessian = None
        return Stop.OPTIMUM if self.is_done(self.point) else None

    def progress(self, iteration: int) -> Progress:
        parameters = partial(self.design.weight_and_bias, self.point.theta)
        return Progress(iteration, self.point.loss, parameters, l2=0.0)


def solve_unpenalised(
    rows: Rows,
    given: Parameters,
    options: FitOptions,
    names: Sequence[str | Term] | None,
    resume: State | None,
) -> Steps[tuple[Solution, LikelihoodFit]]:
    """Maximise the likelihood from the given weight and bias, or Firth's from its own starts."""
    intercept = given[1] is not None
    _require_supported(rows, intercept, options)
    terms = as_terms(names, rows.width)
    groups = level_groups(terms) if intercept else []
    references = {levels[0] for levels in groups}
    basis = find_basis(rows, [j for j in range(rows.width) if j not in references], intercept)
    problem, separation = Problem.of(rows, Objective(rows.likelihood), intercept), None
    if options.firth:
        solution, point = yield from _firth(rows, basis, options)
    else:
        goal = Goal(options.tol or _TIGHT, min((options.max_iter + 1) // 2, _HANDOVER), prove=False)
        near, _ = yield from approach(problem, given, goal, resume)
        point = information(rows, basis.design, basis.theta(*problem.parameters(near.theta), groups))
        solution, point, separation = yield from _maximum(rows, basis, point, near.steps, terms, options)

    theta = point.theta
    if solution.stop is Stop.OPTIMUM and not options.tol:
        theta = theta - point.solve(point.gradient)
    before, after = (problem.theta(*basis.design.weight_and_bias(one)) for one in (point.theta, theta))
    solution = rounded(
        problem, replace(solution, theta=before), after - before, given[0].dtype, options.tolerance
    )
    message = separation_message(separation, terms, rows.num_classes) if separation else solution.message
    if basis.redundant:
        message += " " + redundancy_message(basis.redundant, terms)
    return replace(solution, details=message), LikelihoodFit(
        design=basis.design.to("cpu"),
        theta=theta.cpu(),
        loss=point.loss,
        inverse_root=point.inverse_root.cpu(),
        rows=rows.count,
        class_totals=rows.class_totals,
        class_weight=None if rows.class_weight is None else rows.class_weight.cpu(),
        firth_gain=firth.gain(rows, basis.design, point) if options.firth else None,
        redundant=basis.redundant,
        separation=separation,
    )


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


def _maximum(
    rows: Rows, basis: Basis, point: Information, steps: int, terms: Sequence[Term], options: FitOptions
) -> Steps[tuple[Solution, Information, Separation | None]]:
    """Go on until the fit proves overlap or the loss stops falling. The test for separation is then quick."""
    design, gap = basis.design, partial(duality_gap, rows, basis.design, extent=basis.extent)

    def is_decided(point: Information) -> bool:
        return min(point.decrement, point.loss**0.5) < _FLAT or proves_overlap(point, basis.extent)

    def is_optimum(point: Information) -> bool:
        return _is_settled(point, basis, options) and gap(point) <= options.tolerance * point.loss

    if not is_decided(point) and steps < options.max_iter:
        # The exact solver may have left rows fitted so surely that H no longer sees them, and a step from
        # there would throw them far to the wrong side. So first retrace Newton's own path from zero.
        reached = point.value
        newton = _from_zero(rows, design, lambda point: point.value <= reached or is_decided(point))
        finish(minimise(newton, 0, _LONGEST_PATH))
        newton = replace(newton, is_done=is_decided)
        yield newton.progress(steps + 1)
        steps = (yield from minimise(newton, steps + 1, options.max_iter)).steps
        point = information(rows, design, newton.point.theta)
    try:
        separation = find_separation(rows, basis, point, [term.is_level for term in terms])
    except Undecided:
        stop = Stop.MAX_ITER if steps >= options.max_iter else Stop.UNDECIDED
        return Solution(point.theta, point.loss, steps, stop, point.loss), point, None
    if separation:
        return Solution(point.theta, point.loss, steps, Stop.SEPARATED, gap(point)), point, separation
    newton = _Newton(design, partial(information, rows, design), point, is_optimum)
    solution = yield from minimise(newton, steps, options.max_iter)
    return replace(solution, gap=gap(newton.point)), newton.point, None


def _firth(rows: Rows, basis: Basis, options: FitOptions) -> Steps[tuple[Solution, Information]]:
    """The best of the optima that the starts lead to. Only the way to that one is shown."""
    path: list[Information] = []

    def is_at_end(point: Information) -> bool:
        path.append(point)
        return min(point.decrement, point.loss**0.5) < _FLAT

    finish(minimise(_from_zero(rows, basis.design, is_at_end), 0, _LONGEST_PATH))
    at, tries = partial(firth.penalised_information, rows, basis.design), []
    for theta in firth.starts(rows, path):
        newton = _Newton(
            basis.design, at, at(theta), partial(_is_settled, basis=basis, options=options), True
        )
        shown = [newton.progress(0)]
        tries.append((finish(minimise(newton, 0, options.max_iter), shown.append), newton.point, shown))
    lowest = min(solution.value for solution, *_ in tries)
    same = [one for one in tries if one[0].value <= lowest + _SAME * (1 + abs(lowest))]
    solution, point, shown = min(same, key=lambda one: one[0].stop is not Stop.OPTIMUM)
    yield from shown
    return replace(solution, value=point.loss), point


def _from_zero(rows: Rows, design: Design, is_done: Callable[[Information], bool]) -> _Newton:
    roughly_at = partial(information, rows, design, least_pivot=ROUGH_PIVOT)  # enough to step by
    return _Newton(
        design, roughly_at, roughly_at(design.centre.new_zeros(rows.num_classes - 1, design.size)), is_done
    )


def _is_settled(point: Information, basis: Basis, options: FitOptions) -> bool:
    """Whether a further step would gain less than `tol`, move no logit, or be rounding error."""
    if options.tol is not None and point.decrement**2 <= options.tol * point.loss:
        return True
    if float((point.solve(point.gradient).abs() @ basis.extent).sum()) <= _SETTLED:
        return True
    noise = point.root.norm(dim=0) @ (point.deviations + point.theta.abs()).flatten()
    return point.decrement <= min(_ROUNDING * float(noise), 1e-6)
