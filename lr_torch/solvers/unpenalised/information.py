"""The mean loss at theta, with its gradient g and its Hessian H, which is the Fisher information per row.

    g = sum_i s_i (p_i - t_i) (x) z_i / sum_i s_i
    H = sum_i s_i (diag(p_i) - p_i p_i') (x) z_i z_i' / sum_i s_i

`(x)` is the Kronecker product, t_i the true class as 0s and 1s, and class 0 is left out of p_i and t_i.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from lr_torch.objective import losses, probabilities
from lr_torch.rows.labelled import Rows
from lr_torch.solvers import hessian
from lr_torch.solvers.unpenalised.design import Design, DesignBlock, by_class, class_logits
from lr_torch.solvers.unpenalised.triangle import SAFE_PIVOT, from_blocks, from_gram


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
    loss, gradient, matrix = rows.add_up(_share(block, theta) for block in design.blocks(rows))
    root = from_gram(matrix, least_pivot)
    if root is None:
        root = from_blocks((part for b in design.blocks(rows) for part in _square_roots(b, theta)), rows)
    identity = torch.eye(len(root), dtype=root.dtype, device=root.device)
    inverse_root = torch.linalg.solve_triangular(root, identity, upper=True)
    return Information(theta, float(loss), float(loss), gradient, root, inverse_root)


def losses_and_errors(odds: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's loss (m,), and its derivatives p_i - t_i in the (m, k - 1) log-odds against class 0."""
    with torch.inference_mode(False), torch.enable_grad():
        odds = odds.clone().requires_grad_()
        each = losses(_as_logits(odds), y.clone())
        (errors,) = torch.autograd.grad(each.sum(), odds)
    return each.detach(), errors


def _share(block: DesignBlock, theta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    z, y, weight = block
    odds = z @ theta.T
    each, errors = losses_and_errors(odds, y)
    p, variance = (part[:, -len(theta) :] for part in hessian.mean_and_variance(_as_logits(odds)))
    return (
        each @ weight,
        (errors * weight[:, None]).T @ z,
        hessian.hessian(z, p, variance * weight[:, None], weight),
    )


def _square_roots(block: DesignBlock, theta: Tensor) -> Iterator[Tensor]:
    """Rows whose Gram matrix is the block's share of H: diag(p) - p p' = sum_c p_c (e_c - p)(e_c - p)'."""
    z, _, weight = block
    p = probabilities(class_logits(z, theta))
    if len(theta) == 1:
        yield z * (weight * p.prod(1)).sqrt()[:, None]
        return
    for c in range(p.shape[1]):
        away = -p
        away[:, c] += 1
        yield by_class(away[:, 1:] * (weight * p[:, c]).sqrt()[:, None], z)


def _as_logits(odds: Tensor) -> Tensor:
    """As the model gives them: (m,) for two classes, else (m, k)."""
    return odds[:, 0] if odds.shape[1] == 1 else torch.nn.functional.pad(odds, (1, 0))
