"""L-BFGS: correct an approximate Hessian H0 so that it agrees with the last few steps.

A step s that changed the gradient by y shows that the true Hessian has H s = y.
"""

from typing import NamedTuple, Protocol

from torch import Tensor

_MEMORY = 30


class Hessian(Protocol):
    def solve(self, gradients: Tensor) -> Tensor:
        """H^-1 g."""


class Pair(NamedTuple):
    step: Tensor  # s
    change: Tensor  # y
    product: float  # s . y, above 0


def dot(a: Tensor, b: Tensor) -> float:
    return float(_dot(a, b))


def remember(pairs: list[Pair], step: Tensor, change: Tensor) -> list[Pair]:
    """The last few pairs, with this one unless rounding error has hidden its curvature."""
    product = dot(step, change)
    return [*pairs, Pair(step, change, product)][-_MEMORY:] if product > 0 else pairs


def newton_step(gradient: Tensor, hessian: Hessian, pairs: list[Pair]) -> Tensor:
    """-H^-1 g, by the two-loop recursion. Its numbers stay tensors, so that it never waits for a GPU."""
    step = -gradient
    amounts = []
    for pair in reversed(pairs):
        amounts.append(_dot(pair.step, step))
        step.addcmul_(pair.change, amounts[-1], value=-1 / pair.product)
    step = hessian.solve(step)
    if pairs:  # scale H0 to fit the last step
        step *= pairs[-1].product / _dot(pairs[-1].change, hessian.solve(pairs[-1].change))
    for pair in pairs:
        step.addcmul_(pair.step, amounts.pop() - _dot(pair.change, step), value=1 / pair.product)
    return step


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return a.flatten().dot(b.flatten())
