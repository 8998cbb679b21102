"""The exact solver: choose a start, descend to the optimum, and round the weights to the model's dtype."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from lr_torch.objective import Objective
from lr_torch.rows.labelled import Rows
from lr_torch.solvers.exact.descent import Descent, Goal, Start, descend
from lr_torch.solvers.exact.hessians import choose
from lr_torch.solvers.exact.hessians.sample import measure
from lr_torch.solvers.exact.problem import Problem
from lr_torch.solvers.exact.row_space import RowSpace
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.progress import (
    Parameters,
    Progress,
    Solution,
    State,
    Steps,
    Stop,
    finish,
    joined,
    parted,
)

_ROUNDING_SHARE = 0.2  # of the tolerance is left for rounding the weights
_VALUE_MARGIN = 1.001  # on a rise in J, which has its own rounding error
_ROUGH_SHARE = 1 / 12  # of the rows give tall data its start,
_ROUGH_ENTRIES = 2**23  # up to this many entries,
_ROUGH_ROWS = 30  # if the rarest class then has this many rows for each column
_ROUGH_GOAL = Goal(tolerance=1e-2, max_iter=30, prove=False)


def solve_penalised(
    rows: Rows, given: Parameters, objective: Objective, options: FitOptions, resume: State | None
) -> Steps[Solution]:
    """Minimise J from the given weight and bias, which are left as they are."""
    problem = Problem.of(rows, objective, given[1] is not None)
    goal = Goal((1 - _ROUNDING_SHARE) * options.tolerance, options.max_iter, polish=problem.is_small)
    solution, descent = yield from approach(problem, given, goal, resume)
    polishes = goal.polish and solution.stop is Stop.OPTIMUM and solution.steps < goal.max_iter
    last_step = descent.last_step if polishes else None
    solution = replace(solution, steps=solution.steps + polishes)
    solution = rounded(descent.problem, solution, last_step, given[0].dtype, options.tolerance)
    if polishes:
        yield Progress(
            solution.steps, solution.value, partial(parted, solution.theta, problem.intercept), objective.l2
        )
    return solution


def approach(
    problem: Problem, given: Parameters, goal: Goal, resume: State | None
) -> Steps[tuple[Solution, Descent]]:
    if resume is not None:
        return (yield from descend(problem, Start.restore(resume, problem), goal))
    theta = problem.theta(*given)
    if not math.isfinite(value := problem.value(theta)):
        problem.rows.require_finite()
    yield Progress(0, value, partial(problem.parameters, theta), problem.objective.l2)
    start = yield from _better_start(problem, theta, value, goal)
    return (yield from descend(problem, start, goal))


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


def _better_start(problem: Problem, given: Tensor, value: float, goal: Goal) -> Steps[Start]:
    """The given theta if it beats predicting the class frequencies, which random weights do not.

    Otherwise those frequencies or a fit to a smaller problem, which also gives the first Hessian: where rows
    are few, the square one, and where they are plentiful, a small part of them.
    """
    rows, shares = problem.rows, _class_shares(problem)
    entropy = -float(shares @ shares.log())
    # Random weights on wide data can beat the frequencies by luck.
    if value < (0.9 if rows.count < rows.width else 0.9999) * entropy:
        return Start(problem.centre_classes(given))
    if space := RowSpace.of(problem):
        return (yield from _square_fit(space, goal))
    theta, few = frequencies(problem), min(int(_ROUGH_SHARE * rows.count), _ROUGH_ENTRIES // rows.width)
    if problem.is_small or few * float(shares.min()) <= _ROUGH_ROWS * rows.width:
        return Start(theta)
    part = problem.on(rows.evenly_spaced(few))
    if not part.rows.class_totals.all():
        return Start(theta)
    # A little more penalty keeps the weights of columns that are rare in the part from running away.
    rough = replace(part, objective=replace(part.objective, l2=max(part.objective.l2, 0.1 / few)))
    point = finish(descend(rough, Start(theta), _ROUGH_GOAL))[1].point
    if not point.value < entropy:
        return Start(theta)
    return Start(point.theta, hessian=choose.standing_for_all(part, point))


def _square_fit(space: RowSpace, goal: Goal) -> Steps[Start]:
    """Go far enough that the wide problem's gradient alone can prove the optimum, as it usually does."""
    square, path = space.square(space.wide.rows), list[Progress]()
    closer = replace(goal, tolerance=goal.tolerance / 4, polish=False)
    solution, _ = finish(descend(square, space.start(square, frequencies(square)), closer), path.append)

    def parameters(progress: Progress) -> Parameters:
        return space.wide.parameters(space.widened(square.theta(*progress.parameters())))

    for progress in path:
        yield replace(progress, parameters=partial(parameters, progress), state=None)
    theta = space.widened(solution.theta)
    return Start(theta, solution.steps, hessian=choose.diagonal(space.wide, theta))


def rounded(
    problem: Problem, solution: Solution, last_step: Tensor | None, dtype: torch.dtype, tolerance: float
) -> Solution:
    """The weights as the model's dtype holds them, with their own objective and gap.

    A `last_step` is too small for J to show, but it still improves the weights.
    """
    tries = []
    for theta in _alternatives(problem, solution.theta, last_step, dtype):
        parameters = problem.parameters(theta, dtype)
        returned = problem.theta(*parameters)
        value = solution.value if returned.equal(solution.theta) else problem.value(returned)
        gap = min((solution.gap or 0) + _VALUE_MARGIN * max(value - solution.value, 0), value)
        tries.append(
            replace(
                solution, theta=joined(*parameters), value=value, gap=None if solution.gap is None else gap
            )
        )
        if gap <= tolerance * value:
            break
    best, stop = (
        tries[-1] if gap <= tolerance * value else min(tries, key=lambda one: one.value),
        solution.stop,
    )
    if best.gap is not None and best.gap <= tolerance * best.value and stop in (Stop.MAX_ITER, Stop.ROUNDING):
        stop = Stop.OPTIMUM
    elif gap > tolerance * value and stop is Stop.OPTIMUM:
        stop = Stop.ROUNDING if dtype == torch.float64 else Stop.NEEDS_FLOAT64
    return replace(best, stop=stop)


def _alternatives(
    problem: Problem, theta: Tensor, last_step: Tensor | None, dtype: torch.dtype
) -> Iterator[Tensor]:
    """Nearly the same optimum in several ways, from the preferred one."""
    if last_step is not None:
        yield theta + last_step
    yield theta
    if len(theta) > 1 and dtype != torch.float64:
        # A huge cell can hinge on a tiny difference between two classes' weights, which a float holds only
        # near 0. All classes can move together at no cost to the loss, where that saves more than it adds.
        width, objective = problem.rows.width, problem.objective
        stiffness, stiffest = measure(problem, theta, 0, 0).diagonal.max(0, keepdim=True)
        shared = theta.gather(0, stiffest)[:, :width]
        added = len(theta) * (objective.l2 * shared.square() + objective.l1 * shared.abs())
        saves = stiffness[:, :width] * (torch.finfo(dtype).eps * shared).square() > added
        yield theta - torch.nn.functional.pad(shared * saves, (0, int(problem.intercept)))
