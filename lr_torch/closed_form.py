"""The gradient of J, derived by hand, with no autograd. Next, sgd.py follows autograd's.

With p_i the predicted probabilities and t_i the true class as 0s and 1s, the error of row i is p_i - t_i, and

    dJ/dW = sum_i s_i (p_i - t_i) x_i / sum_i s_i  +  l2 * W
    dJ/db = sum_i s_i (p_i - t_i) / sum_i s_i

L1 is left out, as it has no gradient at 0. Every run checks autograd against these formulas.
"""

import torch
from torch import Tensor

from lr_torch.objective import Bernoulli, Block, Likelihood, Objective


def errors(likelihood: Likelihood, logits: Tensor, target: Tensor) -> Tensor:
    """(m, outputs) p - t: the derivative of each row's loss in its logits.

    The true class's p - 1 is taken as minus the other classes' probability, which keeps a tiny one's digits.
    """
    if isinstance(likelihood, Bernoulli):
        sign = 1 - 2 * target
        return (sign * torch.sigmoid(sign * logits))[:, None]
    true_class = target.long()[:, None]
    wrong = likelihood.probabilities(logits).scatter_(1, true_class, 0)
    return wrong.scatter_(1, true_class, -wrong.sum(1, keepdim=True))


def gradients(weight: Tensor, bias: Tensor, objective: Objective, block: Block) -> tuple[Tensor, Tensor]:
    """A block's share of dJ/dW, of shape (outputs, d), and of dJ/db, of shape (outputs,)."""
    logits = (block.x @ weight.T + bias).squeeze(1)
    weighted = block.weight[:, None] * errors(objective.likelihood, logits, block.target)
    return weighted.T @ block.x + block.part * objective.l2 * weight, weighted.sum(0)
