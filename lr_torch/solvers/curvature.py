"""An approximation of the Hessian that is cheap to solve with.

Centring each class's rows on their h-weighted mean uncouples the intercept from the weights. What is left
is a covariance matrix plus l2 * I, which `dense.py` or `low_rank.py` approximates.
"""

from dataclasses import dataclass
from typing import Protocol, TypeVar

import torch
from torch import Tensor


class Centred(Protocol):
    """The approximation in centred coordinates, where the intercept is b + w . mean."""

    def solve(self, gradients: Tensor) -> Tensor: ...


Form = TypeVar("Form", bound=Centred)


@dataclass(frozen=True)
class Curvature[Form: Centred]:
    centred: Form
    mean: Tensor | None  # (k, d), or None with no intercept

    def solve(self, gradients: Tensor) -> Tensor:
        """H^-1 g, for gradients of shape (..., k, d + 1)."""
        return self.shift_steps(self.centred.solve(self.shift_gradients(gradients, -1)), -1)

    def shift_steps(self, steps: Tensor, sign: int) -> Tensor:
        """Steps into (+1) or out of (-1) centred coordinates."""
        if self.mean is None:
            return steps
        weights = steps[..., :-1]
        return torch.cat([weights, steps[..., -1:].add((weights * self.mean).sum(-1, True), alpha=sign)], -1)

    def shift_gradients(self, gradients: Tensor, sign: int) -> Tensor:
        """The transpose of `shift_steps`: gradients into (-1) or out of (+1) centred coordinates."""
        if self.mean is None:
            return gradients
        intercepts = gradients[..., -1:]
        return torch.cat([gradients[..., :-1].addcmul(intercepts, self.mean, value=sign), intercepts], -1)
