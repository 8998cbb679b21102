"""The Hessian of the loss over all classes at once, for rows that are at hand as one dense matrix."""

import torch
from torch import Tensor


def probabilities(logits: Tensor) -> tuple[Tensor, Tensor]:
    """p and p * (1 - p), each (n, k), where k is 1 for two classes. Both keep their digits near p = 1."""
    if logits.ndim == 1:
        p = logits[:, None].sigmoid()
        return p, p * (-logits[:, None]).sigmoid()
    p = logits.T.softmax(0).T
    return p, p * (1 - p)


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
