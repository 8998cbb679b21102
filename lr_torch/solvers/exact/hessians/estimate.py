"""An estimate of the Hessian that is cheap to solve with.

Centring each class's rows on their curvature-weighted mean uncouples the intercept from the weights. What is
left is a covariance matrix plus l2 * I, which cholesky.py or low_rank.py approximates.
"""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

_CANCELLING = 200  # logits that are differences of terms this large lose too many of float32's digits
_SWAMPING = 1e-2  # a column whose rounding error is this large may hide the slope of cells near 1
_BLURRED = 1e-8  # under this eigenvalue, a float32 gradient's rounding error would be taken for a slope,
_FAINT_L1 = 1e-6  # unless an L1 penalty of this much, for the columns' size, holds the weights back


@dataclass(frozen=True)
class HessianEstimate:
    form: Any  # a `Hessian` in centred coordinates, where the intercept is b + w . mean
    cost: float  # of a rebuild, in passes over the rows
    mean: Tensor | None = None  # (k, d), or None where the form needs no centring
    mass: Tensor | None = None  # (k,) the intercepts' own curvature
    sizes: Tensor | None = None  # (k, d) the root mean square of each column
    least_eigenvalue: float = 1.0  # once the diagonal is scaled to 1
    covers_all_columns: bool = False  # whether it has the scale of every direction, at least roughly
    is_exact: bool = False  # the true Hessian, which is then rebuilt at every step

    def solve(self, gradients: Tensor) -> Tensor:
        """H^-1 g, for gradients of shape (..., k, d + 1)."""
        return self._shift_steps(self.form.solve(self.centred(gradients)), -1)

    def times(self, steps: Tensor) -> Tensor:
        """H s. This and `restricted` need a Cholesky form that has kept its matrices, as it does for L1."""
        return self.centred(self.form.times(self._shift_steps(steps, 1)), 1)

    def restricted(self, free: Tensor) -> HessianEstimate:
        """The Hessian of the entries that the (k, d + 1) mask frees, for vectors that are 0 elsewhere."""
        mean = None if self.mean is None else self.mean * free[:, :-1]
        return replace(self, form=self.form.restricted(free), mean=mean)

    def is_swamped(self, dtype: torch.dtype) -> bool:
        """Whether a few huge cells could take all the digits of a gradient that is summed in this dtype."""
        return self.sizes is not None and float(self.sizes.max()) * torch.finfo(dtype).eps > _SWAMPING

    def needs_float64(self, theta: Tensor, l1: float) -> bool:
        if self.sizes is None:
            return False
        if self.is_swamped(torch.float32) and not self.covers_all_columns:  # so no eigenvalue would show it
            return True
        if self.least_eigenvalue < _BLURRED and l1 < _FAINT_L1 * float(self.sizes.max()):
            return True
        return float((theta[:, : self.sizes.shape[1]] * self.sizes).norm(dim=1).max()) > _CANCELLING

    def centred(self, gradients: Tensor, sign: int = -1) -> Tensor:
        """Gradients into (-1) or out of (+1) centred coordinates."""
        if self.mean is None:
            return gradients
        intercepts = gradients[..., -1:]
        return torch.cat([gradients[..., :-1].addcmul(intercepts, self.mean, value=sign), intercepts], -1)

    def _shift_steps(self, steps: Tensor, sign: int) -> Tensor:
        """The transpose of `centred`: steps into (+1) or out of (-1) centred coordinates."""
        if self.mean is None:
            return steps
        weights = steps[..., :-1]
        return torch.cat([weights, steps[..., -1:].add((weights * self.mean).sum(-1, True), alpha=sign)], -1)
