"""Newton's method with an estimated Hessian: step, search along it, and learn from the gradient's change.

The penalised solver, maximum likelihood and Firth's fit each hand this one loop a `Method`.
"""

import math
from abc import ABC, abstractmethod

from torch import Tensor

from lr_torch.solvers.newton.lbfgs import Hessian, Pair, dot, newton_step, remember
from lr_torch.solvers.newton.line_search import Point, Step, line_search
from lr_torch.solvers.progress import Progress, Solution, Steps, Stop

_BLIND_TRIALS = 3  # a line search of this many has met curvature that the Hessian lacks
_LEAST_FALL = 1e-12  # of the value, to count as a new low
_IDLE_STEPS = 25  # after so many without a new low in the value, the gain or the gradient, only noise is left


class Method[P: Point, H: Hessian](ABC):
    """A function to minimise, and the decisions that are particular to it."""

    point: P  # the lowest so far
    hessian: H | None = None  # None when a new one is due
    keeps_pairs = False  # whether what L-BFGS has learned still holds under a new Hessian

    @abstractmethod
    def at(self, theta: Tensor) -> P: ...

    @abstractmethod
    def hessian_at(self, point: P) -> H | None:
        """None if rounding error leaves none."""

    @abstractmethod
    def stop(self, hessian: H, step: Step) -> Stop | None:
        """Why to end at `point`, if there is a reason. Setting `hessian` to None asks for a new one."""

    @abstractmethod
    def progress(self, iteration: int) -> Progress: ...

    def step(self, hessian: H, pairs: list[Pair]) -> Step:
        vector = newton_step(self.point.gradient, hessian, pairs)
        slope = dot(self.point.gradient, vector)
        return Step(vector, slope, abs(slope) / 2)

    def slope(self, point: P, vector: Tensor) -> float:
        return dot(point.gradient, vector)


def minimise[P: Point, H: Hessian](method: Method[P, H], iteration: int, max_iter: int) -> Steps[Solution]:
    """Go on from `method.point`, at which `iteration` steps have been taken."""
    pairs: list[Pair] = []
    lows, idle = [math.inf] * 3, 0
    while True:
        point, is_fresh = method.point, method.hessian is None
        if is_fresh:
            method.hessian, pairs = method.hessian_at(point), pairs if method.keeps_pairs else []
        if (hessian := method.hessian) is None:
            return Solution(point.theta, point.value, iteration, Stop.ROUNDING)
        step = method.step(hessian, pairs)

        sizes = point.value, step.gain, float(point.gradient.norm())
        is_lower = [
            sizes[0] < lows[0] - _LEAST_FALL * abs(point.value),
            sizes[1] < lows[1] / 2,
            sizes[2] < lows[2] / 2,
        ]
        lows = [size if lower else low for size, lower, low in zip(sizes, is_lower, lows, strict=True)]
        idle = 0 if any(is_lower) else idle + 1

        stop = method.stop(hessian, step) or (Stop.MAX_ITER if iteration >= max_iter else None)
        new, trials = None, 0
        if not stop and idle <= _IDLE_STEPS:
            new, trials = line_search(method.at, method.slope, point, step)
        if new is None and (stop or idle > _IDLE_STEPS or is_fresh):
            method.hessian = hessian
            return Solution(point.theta, point.value, iteration, stop or Stop.ROUNDING)
        if new is None or trials >= _BLIND_TRIALS:
            method.hessian = None
        if new is None:
            continue
        if method.hessian is not None or method.keeps_pairs:
            pairs = remember(pairs, new.theta - point.theta, new.gradient - point.gradient)
        method.point, iteration = new, iteration + 1
        yield method.progress(iteration)
