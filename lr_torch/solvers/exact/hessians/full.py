"""The true Hessian over all classes at once, for rows that are at hand as one dense matrix."""

from collections.abc import Iterator

import torch
from torch import Tensor

from lr_torch.objective import Likelihood


def loss_hessian(
    likelihood: Likelihood, design: Tensor, logits: Tensor, weight: Tensor, first: int = 0
) -> Tensor:
    """The (k q, k q) Hessian of sum_i s_i loss_i in theta (k, q), where the logits are design @ theta'.

    Its block for class c is sum_i s_i p_ic (1 - p_ic) x_i x_i'. Between classes c and e it is
    -sum_i s_i p_ic p_ie x_i x_i'. `design` is (n, q), or (n, k, q) if each class has its own. Of many
    classes, those before `first` are left out.
    """
    h, q = likelihood.variance(logits) * weight[:, None], design.shape[-1]
    if logits.ndim == 1:
        return design.view(-1, q).T @ (design.view(-1, q) * h)
    h, p, k = h[:, first:], likelihood.probabilities(logits)[:, first:], h.shape[1] - first
    design = design if design.ndim == 3 else design[:, None]
    across = (design * (p * weight[:, None].sqrt())[:, :, None]).flatten(1)
    within = (design * h.sqrt()[:, :, None]).transpose(0, 1).contiguous()
    matrix = -(across.T @ across)
    matrix.view(k, q, k, q).diagonal(dim1=0, dim2=2).copy_(torch.bmm(within.mT, within).permute(1, 2, 0))
    return matrix


def square_roots(
    likelihood: Likelihood, design: Tensor, logits: Tensor, weight: Tensor, first: int = 0
) -> Iterator[Tensor]:
    """Rows whose Gram matrix is `loss_hessian`, since diag(p) - p p' = sum_c p_c (e_c - p)(e_c - p)'."""
    if logits.ndim == 1:
        yield design * (weight[:, None] * likelihood.variance(logits)).sqrt()
        return
    p = likelihood.probabilities(logits)
    for c in range(p.shape[1]):
        away = -p
        away[:, c] = 0
        away[:, c] = -away.sum(1)  # 1 - p_c, with the digits of a tiny one
        yield by_class(away[:, first:] * (weight * p[:, c]).sqrt()[:, None], design)


def by_class(factors: Tensor, design: Tensor) -> Tensor:
    """Each row's Kronecker product, in the order of theta's entries: (m, k), (m, q) -> (m, k q)."""
    return (factors[:, :, None] * design[:, None, :]).flatten(1)
