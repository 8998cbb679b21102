"""The mean loss at theta, with its gradient g and its Hessian H, which is the Fisher information per row.

    g = sum_i s_i (p_i - t_i) (x) z_i / sum_i s_i
    H = sum_i s_i (diag(p_i) - p_i p_i') (x) z_i z_i' / sum_i s_i

`(x)` is the Kronecker product, t_i the true class as 0s and 1s, and class 0 is left out of p_i and t_i.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from lr_torch import closed_form
from lr_torch.objective import Likelihood
from lr_torch.rows.labelled import Rows
from lr_torch.solvers.exact.hessians.full import loss_hessian, square_roots
from lr_torch.solvers.exact.hessians.triangle import SAFE_PIVOT, from_blocks, from_gram
from lr_torch.solvers.unpenalised.design import Design, DesignBlock, class_logits

_LONGEST_MOVE = 0.5  # of a probability, as a share of itself


@dataclass(frozen=True)
class Information:
    theta: Tensor  # (k - 1, p)
    loss: float
    value: float  # what is minimised: the loss, and with Firth's method its penalty too
    gradient: Tensor  # (k - 1, p) of the value
    root: Tensor  # upper triangular, H = root' root
    inverse_root: Tensor  # H^-1 = inverse_root inverse_root'

    def solve(self, gradients: Tensor) -> Tensor:
        """H^-1 g."""
        return (self.inverse_root @ (gradients.flatten() @ self.inverse_root)).view_as(gradients)

    @property
    def decrement(self) -> float:
        """sqrt(g' H^-1 g). A Newton step gains half its square."""
        return float((self.gradient.flatten() @ self.inverse_root).norm())

    @property
    def deviations(self) -> Tensor:
        """(k - 1, p) the square roots of the diagonal of H^-1."""
        return self.inverse_root.norm(dim=1).view_as(self.theta)


def information(rows: Rows, design: Design, theta: Tensor, least_pivot: float = SAFE_PIVOT) -> Information:
    """One pass over the rows, or two if H is nearly singular."""
    loss, gradient, matrix = rows.add_up(
        _share(rows.likelihood, block, theta) for block in design.blocks(rows)
    )
    root = from_gram(matrix, least_pivot)
    if root is None:
        blocks = design.blocks(rows)
        parts = (
            part for b in blocks for part in square_roots(rows.likelihood, b.z, b.logits(theta), b.weight, 1)
        )
        root = from_blocks(parts, rows)
    identity = torch.eye(len(root), dtype=root.dtype, device=root.device)
    inverse_root = torch.linalg.solve_triangular(root, identity, upper=True)
    return Information(theta, float(loss), float(loss), gradient, root, inverse_root)


def duality_gap(rows: Rows, design: Design, point: Information, extent: Tensor) -> float:
    """A bound on the loss minus its lowest value, as in exact/gap.py. `extent` bounds each column's |z|.

    Moved as Newton's step would move them, the probabilities cancel the gradient. If none falls by as much
    as a half, they are a dual point, and their chi-squared is the decrement squared.
    """
    step = -point.solve(point.gradient)

    def too_long(block: DesignBlock) -> tuple[Tensor]:
        p, lengths = rows.likelihood.probabilities(block.logits(point.theta)), class_logits(block.z, step)
        return (((lengths - (p * lengths).sum(1, keepdim=True) < -_LONGEST_MOVE) & (p > 0)).sum(),)

    is_short = float((step.abs() @ extent).sum()) <= _LONGEST_MOVE  # which usually saves the pass
    if is_short or not rows.add_up(map(too_long, design.blocks(rows)))[0]:
        return min(point.decrement**2 + torch.finfo(torch.float64).eps * point.loss, point.loss)
    return point.loss


def errors(likelihood: Likelihood, logits: Tensor, y: Tensor) -> Tensor:
    """(m, k - 1) p_i - t_i, without class 0."""
    return closed_form.errors(likelihood, logits, y)[:, logits.ndim - 1 :]


def _share(likelihood: Likelihood, block: DesignBlock, theta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    z, y, weight, _ = block
    logits = block.logits(theta)
    gradient = (errors(likelihood, logits, y) * weight[:, None]).T @ z
    return likelihood.loss(logits, y) @ weight, gradient, loss_hessian(likelihood, z, logits, weight, first=1)
