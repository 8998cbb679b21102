"""The gradient of the objective, derived by hand. Only the gradient check uses it, and it uses no autograd.

With p_i the predicted probabilities and t_i the true class as 0s and 1s, the error of row i is p_i - t_i, and

    dJ/dW = sum_i s_i (p_i - t_i) x_i / sum_i s_i  +  l2 * W  +  l1 * sign(W)
    dJ/db = sum_i s_i (p_i - t_i) / sum_i s_i
"""

import torch
from torch import Tensor

from lr_torch.rows.features import Features


def gradients(
    x: Features, y: Tensor, row_weight: Tensor, weight: Tensor, bias: Tensor, l2: float, l1: float
) -> tuple[Tensor, Tensor]:
    """dJ/dW of shape (k, d) and dJ/db of shape (k,), where k is 1 for two classes."""
    logits = x @ weight.T + bias
    if len(weight) == 1:
        errors = torch.sigmoid(logits) - y[:, None]
    else:
        errors = torch.softmax(logits, dim=1) - torch.nn.functional.one_hot(y, len(weight))
    errors = errors * (row_weight / row_weight.sum())[:, None]
    return errors.T @ x + l2 * weight + l1 * weight.sign(), errors.sum(dim=0)
