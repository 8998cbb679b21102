"""The exact solver's two decisions: when it has arrived, and when its Hessian needs rebuilding."""

import math
from dataclasses import dataclass, field

from lr_torch.solvers.budget import Approximation

# A decrement this far below the objective is rounding error.
ROUNDING = 1e-18
_FAINTEST = 1e-13  # and one this far below may be as small as it will get


@dataclass
class Pace:
    """The progress made with one approximation of the Hessian."""

    hessian: Approximation
    earlier: int  # iterations before it
    values: list[float] = field(default_factory=list)  # J at each point
    gaps: list[float] = field(default_factory=list)  # the gain that each point's step predicts, relative to J
    bound: float = math.inf  # on the last point's relative distance from the optimum

    def record(self, value: float, gain: float, most_gain: float) -> None:
        self.values.append(value)
        self.gaps.append(max(gain / value, 1e-300))
        self.bound = most_gain / value

    def is_within(self, tolerance: float) -> bool:
        """Whether the last point is within a relative `tolerance` of the optimum.

        The predicted gain is only as good as the Hessian behind it, so it must undercut the tolerance by a
        margin. Where the Hessian may miss flat directions, J itself must have stopped falling too, and the
        margin grows: n iterations point to a condition number of n^2, and the prediction is off by as much.
        """
        gap, steps = self.gaps[-1], len(self.gaps) - 1
        if gap <= ROUNDING or self.bound <= 0.5 * tolerance:
            return True
        window = max(1 if self.hessian.sees_all else 4, steps // 4)
        if steps < window:
            return self.hessian.sees_all and gap <= 0.05 * tolerance
        fallen = 1 - self.values[-1] / self.values[-1 - window]
        if self.hessian.sees_all:
            return gap <= 0.05 * tolerance and fallen <= 10 * tolerance
        wary = max(0.05 * tolerance * max(20 / (self.earlier + steps), 0.07) ** 2, _FAINTEST)
        return gap <= min(0.05 * tolerance, wary) and fallen <= tolerance

    def is_stalled(self) -> bool:
        """Whether the predicted gain is down to rounding error, and no longer shrinks."""
        return len(self.gaps) > 4 and 0.5 * self.gaps[-5] < self.gaps[-1] < 1e-14

    def should_rebuild(self, tolerance: float) -> bool:
        """Once the iterations have cost about what a rebuild would, unless they will finish sooner."""
        if self.hessian.is_exact:
            return True
        if len(self.gaps) < max(0.7 * self.hessian.cost, 2):
            return False
        window = min(len(self.gaps) - 1, 4)
        rate = math.log(self.gaps[-1 - window] / self.gaps[-1]) / window
        return math.log(self.gaps[-1] / (0.05 * tolerance)) > max(rate, 0) * (self.hessian.cost + 3)
