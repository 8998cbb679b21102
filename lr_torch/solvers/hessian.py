"""The Hessian of the loss over all classes at once, for rows that are at hand as one dense matrix."""

import torch
from torch import Tensor

from lr_torch.objective import probabilities


def mean_and_variance(logits: Tensor) -> tuple[Tensor, Tensor]:
    """p and its variance p * (1 - p), each (n, k), where k is 1 for two classes."""
    p = probabilities(logits)
    others, p = p.chunk(2, dim=1) if logits.ndim == 1 else (1 - p, p)
    return p, p * others


def hessian(design: Tensor, p: Tensor, h: Tensor, weight: Tensor) -> Tensor:
    """The (k q, k q) Hessian of sum_i s_i loss_i in theta (k, q), where the logits are design @ theta'.

    Its block for class c is sum_i h_ic x_i x_i', with h = s p (1 - p). Between classes c and e it is
    -sum_i s_i p_ic p_ie x_i x_i'. `design` is (n, q), or (n, k, q) if each class has its own.
    """
    k, q = h.shape[1], design.shape[-1]
    if k == 1 and design.ndim == 2:
        return design.T @ (design * h)
    design = design.view(len(design), -1, q) if len(design) else design.new_zeros(0, 1, q)
    across = (design * (p * weight[:, None].sqrt())[:, :, None]).flatten(1)
    within = (design * h.sqrt()[:, :, None]).transpose(0, 1).contiguous()
    matrix = -(across.T @ across)
    matrix.view(k, q, k, q).diagonal(dim1=0, dim2=2).copy_(torch.bmm(within.mT, within).permute(1, 2, 0))
    return matrix
