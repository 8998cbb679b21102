"""The exact solver's loop: L-BFGS from an estimate of the Hessian, which it rebuilds when that pays.

Each iteration is one pass over the rows. It stops on the Newton decrement: the gain that the next step
predicts, which near the optimum is the distance from it.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.objective import NO_PENALTY
from lr_torch.solvers import budget, lasso, outliers, quasi_newton, verdicts
from lr_torch.solvers.line_search import line_search
from lr_torch.solvers.pace import ROUNDING, Pace
from lr_torch.solvers.problem import Point, Problem
from lr_torch.solvers.progress import Progress, State
from lr_torch.solvers.quasi_newton import Pair

_FLOAT32_REACH = 1e-10  # the smallest relative gain that float32 products are asked to find
_NEWTON_REACH = 1e-11  # from here, one step with the true Hessian leaves only rounding error


@dataclass(frozen=True)
class Start:
    """Where the loop starts or resumes. A rebuild of the Hessian derives everything else afresh."""

    theta: Tensor
    iteration: int = 0
    rebuilds: int = 0
    precise: bool = False  # whether the Hessian has needed float64
    in_float64: bool = False  # whether the products have
    hessian: budget.Approximation | None = None  # that of a similar problem, to try first

    def state(self) -> State:
        counts = [self.iteration, self.rebuilds, self.precise, self.in_float64]
        return {"theta": self.theta, "counts": torch.tensor(counts)}

    @classmethod
    def restore(cls, state: State, device: torch.device) -> Start:
        return cls(state["theta"].to(device), *state["counts"].tolist())


class End(NamedTuple):
    problem: Problem  # in the precision that it turned out to need
    point: Point
    iterations: int
    failure: str | None
    hessian: budget.Approximation | None


def iterate(
    problem: Problem, start: Start, tolerance: float, max_iter: int, polish: bool = False
) -> Generator[Progress, None, End]:
    """Go to within a relative `tolerance` of the optimum. With `polish`, try to go on to rounding level."""
    problem = problem.in_float64() if start.in_float64 else problem
    point = problem.at(start.theta)
    iteration, rebuilds, precise = start.iteration, start.rebuilds, start.precise
    pace = None if start.hessian is None else Pace(start.hessian, iteration)
    pairs: list[Pair] = []
    while True:
        if problem.penalty == NO_PENALTY and point.value < 1e-10:
            return End(problem, point, iteration, verdicts.SEPARATED, None)
        if pace is None:
            problem, point, hessian = _rebuilt(problem, point, rebuilds, precise)
            pace, pairs = Pace(hessian, iteration), []
            rebuilds, precise = rebuilds + 1, precise or hessian.weakest < budget.FLOAT32_WEAKEST
        target = tolerance if not polish else _NEWTON_REACH if pace.hessian.is_exact else ROUNDING

        step, slope = _direction(problem, point, pace, pairs)
        arrived = pace.is_within(target)
        # A long fit is one whose curvature keeps changing, so a fresh Hessian has to confirm its end.
        doubtful = arrived and bool(pairs) and pace.hessian.sees_all and iteration > 4 * pace.hessian.cost
        escaped = outliers.escape(problem, point, tolerance) if arrived and not doubtful else None
        if arrived and not doubtful and not escaped:
            if polish:  # this step is too small to be worth a pass, but it still improves the weights
                point = Point(point.theta + step, point.value + slope / 2, point.gradient)
            return End(problem, point, iteration, None, pace.hessian)
        if iteration >= max_iter:
            failure = verdicts.out_of_iterations(iteration)
            break

        new = escaped or line_search(problem.at, point, step, slope, problem.noise * point.value)
        if problem.dtype != torch.float64 and _outgrows_float32(problem, new, pace):
            problem = problem.in_float64()
            point, pace = problem.at((new or point).theta), None
        elif (pace.is_stalled() and not escaped) or (
            new is None and not pairs and pace.hessian is not start.hessian
        ):
            failure = verdicts.ROUNDING
            break
        elif new is None or arrived or pace.should_rebuild(target):
            point, pace = new or point, None
        else:
            change = problem.without_gauge(new.gradient - point.gradient)
            point, pairs = new, quasi_newton.remember(pairs, new.theta - point.theta, change)

        iteration += 1
        resumable = Start(point.theta, iteration, rebuilds, precise, problem.dtype == torch.float64)
        state = None if pace else resumable.state()
        yield Progress(
            iteration,
            point.value,
            partial(problem.weight_and_bias, point.theta),
            problem.penalty.l2,
            state=state,
        )
    is_near = pace.is_within(tolerance) and not outliers.escape(problem, point, tolerance)
    return End(problem, point, iteration, None if is_near else failure, pace.hessian)


def _rebuilt(
    problem: Problem, point: Point, rebuilds: int, precise: bool
) -> tuple[Problem, Point, budget.Approximation]:
    """A new Hessian, and the problem in float64 if that Hessian shows that float32 will not do."""
    hessian = None
    if math.isfinite(point.value) and point.gradient.isfinite().all():
        hessian = budget.approximate(problem, point, rebuilds, precise)
    if hessian is None or (hessian.sizes is not None and not hessian.sizes.isfinite().all()):
        problem.rows.require_finite()
        if problem.dtype == torch.float64:
            raise InputError("x holds numbers so large that their squares overflow. Rescale those columns.")
        return _rebuilt(problem := problem.in_float64(), problem.at(point.theta), rebuilds, precise)
    if hessian.weakest < 1e-8 and problem.dtype != torch.float64 and not problem.penalty.l1:
        problem = problem.in_float64()  # or the gradient's rounding error would be taken for a slope
        point = problem.at(point.theta)
    return problem, point, hessian


def _direction(problem: Problem, point: Point, pace: Pace, pairs: list[Pair]) -> tuple[Tensor, float]:
    """The step, and J's slope along it. Records what the step promises."""
    gradient, curvature = problem.without_gauge(point.gradient), pace.hessian.curvature
    if problem.penalty.l1:
        step, slope, beyond = lasso.newton_step(problem, point._replace(gradient=gradient), curvature, pairs)
    else:
        step = problem.without_gauge(quasi_newton.newton_step(gradient, curvature, pairs))
        slope, beyond = quasi_newton.dot(gradient, step), 0.0
    pace.record(point.value, abs(slope) / 2 + beyond, pace.hessian.most_gain(gradient, problem.penalty))
    if len(step) == 1 and slope < -0.01 and not point.theta[:, : problem.rows.width].any():
        # From zero the step is a least-squares fit, and Gaussian classes want 1 / (1 - R^2) of it.
        boost = 1 / max(1 + slope, 0.5)
        return boost * step, boost * slope
    return step, slope


def _outgrows_float32(problem: Problem, new: Point | None, pace: Pace) -> bool:
    if new is None or pace.gaps[-1] < _FLOAT32_REACH:
        return True
    return pace.hessian.needs_float64(new.theta[:, : problem.rows.width])
