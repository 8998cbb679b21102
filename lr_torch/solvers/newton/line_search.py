"""How far to go along a step.

The whole step is nearly always right. But a row with a huge cell is a wall: while it is well fitted, neither
the gradient nor the Hessian sees it, and a hair further on its loss is enormous. Stopping short of the wall
would leave the next step just as blind. So a search that has to back off goes on to the wall's foot.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

from torch import Tensor

_ARMIJO = 1e-4  # the share of the promised fall that a step must deliver
_WOLFE = 0.9  # a shortened step must leave no more than this share of the slope
_NOISE = 1e-6  # of the value. Its rounding error is this large where logits are differences of huge terms
_TRIALS = 60
_EDGE = 1e-6  # of the bracket. A trial stays this far inside it


class Point(Protocol):
    @property
    def theta(self) -> Tensor: ...
    @property
    def value(self) -> float: ...
    @property
    def gradient(self) -> Tensor: ...


class Step(NamedTuple):
    vector: Tensor
    slope: float  # the value's derivative along it
    gain: float  # how far the value is from its minimum, if the quadratic model is right


class _End(NamedTuple):
    length: float
    value: float
    slope: float


def line_search[P: Point](
    at: Callable[[Tensor], P], slope_at: Callable[[P, Tensor], float], point: P, step: Step
) -> tuple[P | None, int]:
    """A lower point, or None if rounding error prevents one, and the number of trials.

    Near the optimum a gain is too small to show in the value, and the slope is judged in its place, as in
    Hager and Zhang's approximate Wolfe conditions.
    """
    low = high = _End(0.0, point.value, step.slope)
    length, best, trials = 1.0, None, 0
    while trials < _TRIALS and step.slope < 0:
        trial, trials = at(point.theta.add(step.vector, alpha=length)), trials + 1
        rise, promised = trial.value - point.value, -length * step.slope
        if rise == 0 and trial.theta.equal(point.theta):
            break
        has_fallen = rise <= -_ARMIJO * promised
        if has_fallen and trials == 1:
            return trial, trials
        end = _End(length, trial.value, slope_at(trial, step.vector))
        is_low = has_fallen or rise <= _NOISE * abs(point.value)
        is_steep = end.slope < _WOLFE * step.slope
        if is_low and end.slope <= -_WOLFE * step.slope and (trials == 1 or not is_steep):
            return trial, trials
        low, high = (end, high) if is_low and is_steep else (low, end)
        best = trial if has_fallen and is_steep else best
        length = low.length + (high.length - low.length) * _next_share(low, high, trials)
        if not low.length < length < high.length:
            break
    return best, trials


def _next_share(low: _End, high: _End, trials: int) -> float:
    """Where in the bracket to try next: as for a parabola at first, and then for a wall."""
    width, bend = high.length - low.length, high.slope - low.slope
    excess = high.value - low.value - width * low.slope  # over the tangent at the low end
    if not math.isfinite(excess + bend):
        return 0.01
    if not 0 < excess <= (1 + _EDGE) * width * bend:  # rounding error, or a function that is not convex
        return 0.5
    if trials == 1:
        return min(max(-width * low.slope / (2 * excess), 0.1), 0.5)
    # The two tangents cross where a loss that grows linearly begins. Its foot is an exponential.
    back = excess / (width * bend)
    foot = back * math.log(max(bend / -low.slope, 1))
    return min(max(1 - (foot if trials % 2 and 0 < foot < 1 else back), _EDGE), 1 - _EDGE**2)
