"""What both solvers minimise:

    J(W, b) = sum_i s_i * loss_i / sum_i s_i  +  (l2 / 2) * ||W||^2  +  l1 * ||W||_1

`loss_i` is row i's negative log-likelihood and `s_i` its weight. The intercept b is never penalised.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from lr_torch.products import linear
from lr_torch.rows import Block, Rows


def losses(logits: Tensor, y: Tensor) -> Tensor:
    """-log p(y_i), from (n,) logits for two classes or (n, k) for more: -> (n,).

    No probability is formed, so a confident mistake keeps its loss and its gradient.
    """
    y = y.reshape(len(logits))  # a column of labels must not broadcast against the logits
    if logits.ndim == 1:
        # -log sigmoid(z) for class 1 and -log sigmoid(-z) for class 0. Unlike the usual (1 - y) z - log
        # sigmoid(z), this subtracts nothing, so tiny losses keep their digits.
        return F.softplus(logits * torch.rsub(y, 1, alpha=2), threshold=40)
    # With the classes first, the softmax is vectorised over the rows, which are many.
    return -logits.T.log_softmax(0).gather(0, y[None].long())[0]


def weighted_loss(logits: Tensor, block: Block) -> Tensor:
    """A block's share of the first term: sum_i s_i * loss_i, summed in the precision of the weights."""
    return losses(logits, block.y).to(block.weight.dtype).dot(block.weight)


@dataclass(frozen=True)
class Penalty:
    l2: float
    l1: float = 0.0

    def smooth(self, weight: Tensor) -> Tensor:
        """The term that has a gradient everywhere."""
        return (weight * weight).sum() * (self.l2 / 2)

    def __call__(self, weight: Tensor) -> Tensor:
        return self.smooth(weight) + self.l1 * weight.abs().sum() if self.l1 else self.smooth(weight)


def default_l2(total_weight: float) -> float:
    """scikit-learn's C=1."""
    return 1 / total_weight


def mean_loss(rows: Rows, weight: Tensor, bias: Tensor | None) -> float:
    """The first term of J, over all rows of all processes."""
    with torch.no_grad():
        shares = [weighted_loss(linear(block.x, weight, bias), block) for block in rows.blocks(weight.dtype)]
    return float(rows.sum(torch.stack(shares).cpu().double().sum())) / rows.total_weight
