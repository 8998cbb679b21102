"""Newton's method on the information matrix. It takes a fit the last of the way, to float64's rounding."""

from collections.abc import Callable, Iterator
from itertools import islice

import torch
from torch import Tensor

from lr_torch.solvers.curvature import Curvature
from lr_torch.solvers.line_search import line_search
from lr_torch.solvers.quasi_newton import Pair, dot, newton_step, remember
from lr_torch.solvers.unpenalised.information import Information

_SETTLED = 5e-7  # in any logit. H, and so each standard error, then changes by a smaller share than this
_LONGEST_PATH = 100
_ROUNDING = 4 * torch.finfo(torch.float64).eps


def is_optimum(point: Information, extent: Tensor, tolerance: float | None) -> bool:
    """Whether a further step would move no logit, or would be rounding error. `extent` bounds each |z|."""
    if tolerance is not None and point.decrement**2 <= tolerance * point.loss:
        return True
    if float((point.solve(point.gradient).abs() @ extent).sum()) <= _SETTLED:
        return True
    noise = point.root.norm(dim=0) @ (point.deviations + point.theta.abs()).flatten()
    return point.decrement <= min(_ROUNDING * float(noise), 1e-6)


def descend(at: Callable[[Tensor], Information], point: Information, memory: int) -> Iterator[Information]:
    """Ever lower points, until no step helps.

    Where H is not quite the Hessian of the value, the last `memory` steps correct it, as in L-BFGS.
    """
    pairs: list[Pair] = []
    while True:
        step = newton_step(point.gradient, Curvature(point, None), pairs)
        slope = dot(point.gradient, step)
        noise = 1e-10 * (point.loss + abs(point.value))
        new = line_search(at, point, step, slope, noise) if slope < 0 else None
        if new is None:
            return
        pairs = remember(pairs, new.theta - point.theta, new.gradient - point.gradient, memory)
        point = new
        yield point


def retrace(
    at: Callable[[Tensor], Information], point: Information, is_done: Callable[[Information], bool]
) -> Information:
    """The first point on Newton's own path from zero that is as low as this one.

    Another method may have left rows fitted so surely that H no longer sees them. A step from there
    would throw them far to the wrong side.
    """
    path = islice(descend(at, at(torch.zeros_like(point.theta)), memory=0), _LONGEST_PATH)
    return next((new for new in path if new.value <= point.value or is_done(new)), point)
