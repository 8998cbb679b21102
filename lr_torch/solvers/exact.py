"""The exact solver: choose a start, iterate to the optimum, and round the weights to the model's dtype."""

import math
from collections.abc import Generator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from lr_torch.objective import Penalty
from lr_torch.rows.labelled import Rows
from lr_torch.solvers import budget, margins, verdicts
from lr_torch.solvers.iteration import End, Start, iterate
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.problem import Point, Problem
from lr_torch.solvers.progress import Outcome, Progress, Solve, State, finish
from lr_torch.solvers.row_space import RowSpace

TOLERANCE = 1e-6


def tolerance(options: FitOptions) -> float:
    """The relative distance from the optimal J that counts as there. float64 cannot tell under 1e-15."""
    return max(options.tol or TOLERANCE, 1e-15)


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
        if not math.isfinite(value):
            rows.require_finite()
        yield Progress(0, value, lambda: (weight, bias), penalty.l2)
        start = yield from _better_start(problem, theta, value, options)
    else:
        start = Start.restore(resume, rows.device)
    polish = options.tol is None and problem.is_small
    end = yield from iterate(problem, start, tolerance(options), options.max_iter, polish)
    return _rounded(end, weight.dtype, tolerance(options))


def frequencies(problem: Problem) -> Tensor:
    """The theta that predicts the class frequencies."""
    logs = _class_shares(problem).log()
    theta = logs.new_zeros(problem.rows.outputs, problem.rows.width + problem.intercept)
    if problem.intercept:
        theta[:, -1] = logs - logs.mean() if len(theta) > 1 else logs.diff()
    return theta


def _class_shares(problem: Problem) -> Tensor:
    """What a model with zero weights predicts at its best."""
    shares = problem.rows.class_totals.to(problem.rows.device) / problem.rows.total_weight
    return shares if problem.intercept else torch.full_like(shares, 1 / len(shares))


def _better_start(
    problem: Problem, given: Tensor, value: float, options: FitOptions
) -> Generator[Progress, None, Start]:
    """The given theta if it beats predicting the class frequencies, which random weights do not.

    Otherwise those frequencies or a fit to a smaller problem, which also gives the first Hessian: where rows
    are few, the square one, and where they are plentiful, a small part of them.
    """
    shares = _class_shares(problem)
    entropy = -float(shares @ shares.log())
    # Random weights on wide data can beat the frequencies by luck.
    if value < (0.9 if problem.rows.count < problem.rows.width else 0.9999) * entropy:
        return Start(problem.without_gauge(given))
    if space := RowSpace.of(problem):
        return (yield from _square_fit(space, options))
    theta = frequencies(problem)
    few = min(problem.rows.count // 12, 2**23 // problem.rows.width)
    if not problem.is_small and few * float(shares.min()) > 30 * problem.rows.width:
        part = problem.on(problem.rows.evenly_spaced(few))
        if (part.rows.class_totals > 0).all():
            # A little more penalty keeps the weights of columns that are rare in the part from running away.
            rough = replace(part, penalty=replace(part.penalty, l2=max(part.penalty.l2, 0.1 / few)))
            point = finish(iterate(rough, Start(theta), tolerance=3e-3, max_iter=30)).point
            if point.value < entropy:
                return Start(point.theta, hessian=_hessian_of(part, point))
    return Start(theta)


def _square_fit(space: RowSpace, options: FitOptions) -> Generator[Progress, None, Start]:
    """Go far enough that the wide problem's gradient alone can prove the optimum, as it usually does."""
    square, path = space.square(space.wide.rows), list[Progress]()
    start = margins.start(space, square, frequencies(square))
    end = finish(iterate(square, start, max(tolerance(options) / 10, 1e-15), options.max_iter), path.append)

    def parameters(progress: Progress) -> tuple[Tensor, Tensor | None]:
        return space.wide.weight_and_bias(space.widened(square.theta(*progress.parameters())))

    for progress in path:
        yield replace(progress, parameters=partial(parameters, progress), state=None)
    theta = space.widened(end.point.theta)
    return Start(theta, end.iterations, hessian=budget.diagonal(space.wide, theta))


def _hessian_of(part: Problem, point: Point) -> budget.Approximation | None:
    """The part's Hessian, if it is well enough conditioned to stand for that of all the rows."""
    if part.is_small or part.penalty.l1:
        return None
    hessian = budget.approximate(part, point, rebuilds=4, precise=True)
    return hessian if hessian.sees_all and hessian.weakest > budget.FLOAT32_WEAKEST else None


def _rounded(end: End, dtype: torch.dtype, tolerance: float) -> Outcome:
    """The weights as the model's dtype holds them, and their objective."""
    problem, point, iterations, failure, _ = end
    (weight, bias), objective = problem.weight_and_bias(point.theta), point.value
    if dtype != torch.float64 and (dtype != problem.dtype or problem.centre is not None):
        # Rounding the weights first lets the intercept make up for it on columns that are far from 0.
        theta = torch.cat([weight.to(dtype).double(), point.theta[:, problem.rows.width :]], dim=1)
        weight, bias = problem.weight_and_bias(theta)
        objective = problem.value(problem.theta(weight, None if bias is None else bias.to(dtype)))
        if not failure and not objective <= point.value * (1 + 0.8 * max(tolerance, 1e-9)):
            failure = verdicts.too_narrow(dtype)
    return Outcome(weight, bias, objective, not failure, verdicts.message(iterations, failure))
