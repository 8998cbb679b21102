"""How far to go along a step."""

import math
from collections.abc import Callable
from typing import Protocol, TypeVar

from torch import Tensor


class Valued(Protocol):
    @property
    def theta(self) -> Tensor: ...

    @property
    def value(self) -> float: ...


Position = TypeVar("Position", bound=Valued)


def line_search[Position: Valued](
    at: Callable[[Tensor], Position], point: Position, step: Tensor, slope: float, noise: float
) -> Position | None:
    """The first of ever shorter steps that lowers the value enough, or None if rounding error prevents it.

    `slope` is the value's derivative along the step, and `noise` its rounding error. A step whose gain is
    too small to show above the noise is taken on the gradient's word.
    """
    length = 1.0
    for _ in range(40):
        trial = at(point.theta.add(step, alpha=length))
        rise, promised = trial.value - point.value, -length * slope
        if rise <= -1e-4 * promised or (rise <= noise and promised <= 10 * noise):
            return trial
        if not promised > noise:
            break
        lowest = promised / (2 * (rise + promised))  # of the parabola through what is known
        length *= min(max(lowest, 0.1), 0.5) if math.isfinite(rise) else 0.01
    return None
