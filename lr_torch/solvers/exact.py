"""The exact solver: L-BFGS that starts from an estimate of the Hessian, and rebuilds it when that pays.

Each iteration is one pass over the rows. It stops on the Newton decrement: the gain that the next step
predicts, which near the optimum is the distance from it.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.objective import Penalty
from lr_torch.options import FitOptions
from lr_torch.rows import Rows
from lr_torch.solvers import budget, lasso, quasi_newton
from lr_torch.solvers.line_search import line_search
from lr_torch.solvers.pace import ROUNDING, Pace
from lr_torch.solvers.problem import Point, Problem
from lr_torch.solvers.progress import Outcome, Progress, Solve, State, finish
from lr_torch.solvers.quasi_newton import Pair, dot

TOLERANCE = 1e-6
_MEMORY = 30  # steps that correct the Hessian
_FLOAT32_REACH = 1e-10  # the smallest relative gain that float32 products are asked to find

_SEPARATED = "the classes are separated, so no finite fit exists without a penalty"
ROUNDING_FAILURE = "rounding error hides any further progress. Some columns may be nearly redundant"


def solve(
    rows: Rows,
    weight: Tensor,
    bias: Tensor | None,
    penalty: Penalty,
    options: FitOptions,
    resume: State | None = None,
) -> Solve:
    """Minimise J from `weight` (k, d) and `bias` (k,), which are left as they are."""
    problem = Problem.of(rows, penalty, bias is not None)
    if resume is None:
        theta = problem.theta(weight, bias)
        value = problem.value(theta)
        yield Progress(0, value, weight, bias, penalty.l2)
        resume = fresh_state(_better_start(problem, theta, value))
    return (yield from iterate(problem, options, resume, weight.dtype))


def iterate(problem: Problem, options: FitOptions, state: State, dtype: torch.dtype = torch.float64) -> Solve:
    """The iterations, from a state that holds theta and four counts, to weights that `dtype` can hold."""
    required = max(options.tol or TOLERANCE, 1e-15)
    polish = options.tol is None and problem.is_small
    iteration, rebuilds, precise, in_float64 = state["counts"].tolist()
    problem = problem.in_float64() if in_float64 else problem
    point = problem.at(state["theta"].to(problem.rows.device))
    if not (math.isfinite(point.value) and point.gradient.isfinite().all()):
        problem.rows.require_finite()
        raise InputError("x holds numbers so large that the objective overflows. Rescale those columns.")

    pace = failure = None
    pairs: list[Pair] = []
    while True:
        if problem.penalty == Penalty(0, 0) and point.value < 1e-10:
            return _outcome(problem, point, dtype, required, iteration, _SEPARATED)
        if pace is None:
            pace, pairs = Pace(budget.approximate(problem, point, rebuilds, precise)), []
            rebuilds, precise = rebuilds + 1, precise or pace.hessian.weakest < budget.FLOAT32_PIVOT
            if pace.hessian.weakest < 1e-8 and problem.dtype != torch.float64 and not problem.penalty.l1:
                problem = problem.in_float64()  # or the gradient's rounding error would be taken for a slope
                point = problem.at(point.theta)
        # From 1e-12, one step of Newton's method proper leaves only rounding error.
        target = required if not polish else 1e-11 if pace.hessian.is_exact else ROUNDING

        step, slope = _direction(problem, point, pace, pairs)
        arrived = pace.is_within(target)
        # A long fit is one whose curvature keeps changing, so a fresh Hessian has to confirm its end.
        doubtful = arrived and bool(pairs) and pace.hessian.sees_all and iteration > 4 * pace.hessian.cost
        if arrived and not doubtful:
            if polish:  # this step is too small to be worth a pass, but it still improves the weights
                point = Point(point.theta + step, point.value + slope / 2, point.gradient)
            break
        if iteration >= options.max_iter:
            failure = limit_failure(iteration)
            break

        new = line_search(problem.at, point, step, slope, problem.noise * point.value)
        if problem.dtype != torch.float64 and (
            new is None
            or pace.gaps[-1] < _FLOAT32_REACH
            or pace.hessian.needs_float64(new.theta[:, : problem.rows.width])
        ):
            problem = problem.in_float64()
            point, pace = problem.at((new or point).theta), None
        elif pace.is_stalled() or (new is None and not pairs):
            failure = ROUNDING_FAILURE
            break
        elif new is None:
            pace = None
        elif doubtful or pace.should_rebuild(target):
            point, pace = new, None
        else:
            moved, change = new.theta - point.theta, problem.without_gauge(new.gradient - point.gradient)
            if (product := dot(moved, change)) > 0:
                pairs = [*pairs[1 - _MEMORY :], Pair(moved, change, product)]
            point = new

        iteration += 1
        checkpoint = None
        if pace is None:  # a rebuild derives everything else afresh, so a run can resume from here
            counts = torch.tensor([iteration, rebuilds, precise, problem.dtype == torch.float64])
            checkpoint = {"theta": point.theta, "counts": counts}
        weight, bias = problem.weight_and_bias(point.theta)
        yield Progress(iteration, point.value, weight, bias, problem.penalty.l2, state=checkpoint)
    return _outcome(problem, point, dtype, required, iteration, None if pace.is_within(required) else failure)


def fresh_state(theta: Tensor, rebuilds: int = 0) -> State:
    return {"theta": theta, "counts": torch.tensor([0, rebuilds, False, False])}


def _class_shares(problem: Problem) -> Tensor:
    """What a model with zero weights predicts at its best."""
    shares = problem.rows.class_totals.to(problem.rows.device) / problem.rows.total_weight
    return shares if problem.intercept else torch.full_like(shares, 1 / len(shares))


def frequencies(problem: Problem) -> Tensor:
    """The theta that predicts the class frequencies."""
    logs = _class_shares(problem).log()
    theta = logs.new_zeros(problem.rows.outputs, problem.rows.width + problem.intercept)
    if problem.intercept:
        theta[:, -1] = logs - logs.mean() if len(theta) > 1 else logs.diff()
    return theta


def _better_start(problem: Problem, given: Tensor, value: float) -> Tensor:
    """The given theta if it beats predicting the class frequencies, which random weights do not.

    Otherwise those frequencies or, where rows are plentiful, a rough fit to a small part of them.
    """
    shares = _class_shares(problem)
    entropy = -float(shares @ shares.log())
    if value < 0.9999 * entropy:
        return problem.without_gauge(given)
    theta = frequencies(problem)
    few = min(problem.rows.count // 12, 2**23 // problem.rows.width)
    if not problem.is_small and few * float(shares.min()) > 30 * problem.rows.width:
        part = problem.rows.evenly_spaced(few)
        if (part.class_totals > 0).all():
            # A little more penalty keeps the weights of columns that are rare in the part from running away.
            rough = problem.on(part, replace(problem.penalty, l2=max(problem.penalty.l2, 0.1 / few)))
            fitted = finish(iterate(rough, FitOptions(tol=3e-3, max_iter=30), fresh_state(theta)))
            if fitted.objective < entropy:
                return problem.theta(fitted.weight, fitted.bias)
    return theta


def _direction(problem: Problem, point: Point, pace: Pace, pairs: list[Pair]) -> tuple[Tensor, float]:
    """The step, and J's slope along it. Records what the step promises."""
    gradient, curvature = problem.without_gauge(point.gradient), pace.hessian.curvature
    if problem.penalty.l1:
        step, slope, beyond = lasso.newton_step(problem, point._replace(gradient=gradient), curvature, pairs)
    else:
        step = problem.without_gauge(quasi_newton.newton_step(gradient, curvature, pairs))
        slope, beyond = dot(gradient, step), 0.0
    pace.record(point.value, abs(slope) / 2 + beyond, pace.hessian.most_gain(gradient, problem.penalty))
    return step, slope


def limit_failure(iterations: int) -> str:
    return f"it used all {iterations} iterations that fit.max_iter allows"


def dtype_failure(dtype: torch.dtype) -> str:
    return f"its weights cannot be held in {dtype}. Build the model with dtype=torch.float64"


def verdict(iterations: int, failure: str | None) -> str:
    if failure:
        return f"The exact solver did not reach the optimum: {failure}."
    return f"Reached the optimum in {iterations} iterations."


def _outcome(
    problem: Problem, point: Point, dtype: torch.dtype, tolerance: float, iterations: int, failure: str | None
) -> Outcome:
    """The weights as the model's dtype holds them, and their objective."""
    (weight, bias), objective = problem.weight_and_bias(point.theta), point.value
    if dtype != torch.float64 and (dtype != problem.dtype or problem.centre is not None):
        # Rounding the weights first lets the intercept make up for it on columns that are far from 0.
        theta = torch.cat([weight.to(dtype).double(), point.theta[:, problem.rows.width :]], dim=1)
        weight, bias = problem.weight_and_bias(theta)
        objective = problem.value(problem.theta(weight, None if bias is None else bias.to(dtype)))
        if not failure and not objective <= point.value * (1 + 0.8 * max(tolerance, 1e-9)):
            failure = dtype_failure(dtype)
    return Outcome(weight, bias, objective, not failure, verdict(iterations, failure))
