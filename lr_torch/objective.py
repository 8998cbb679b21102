"""What both solvers minimise:

    J(W, b) = sum_i s_i * loss_i / sum_i s_i  +  (l2 / 2) * ||W||^2  +  l1 * ||W||_1

`loss_i` is row i's negative log-likelihood and `s_i` its weight. The intercept b is never penalised.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from lr_torch.rows.labelled import Block, Rows
from lr_torch.rows.products import linear

_ONE = torch.ones((), dtype=torch.float32, device="cpu")  # a Python 1 would be made a tensor at every step


def probabilities(logits: Tensor) -> Tensor:
    """Each class's probability, from (n,) logits for two classes or (n, k) for more: -> (n, classes).

    Class 0 of two is not 1 - p, which would lose a tiny probability.
    """
    if logits.ndim == 1:
        return torch.stack([-logits, logits], dim=1).sigmoid_()
    return logits.softmax(1) if _fills_vectors(logits) else logits.T.softmax(0).T


def losses(logits: Tensor, y: Tensor) -> Tensor:
    """-log p(y_i), from (n,) logits for two classes or (n, k) for more: -> (n,).

    No probability is formed, so a confident mistake keeps its loss and its gradient.
    """
    if y.ndim != 1:  # a column of labels must not broadcast against the logits
        y = y.reshape(len(logits))
    if logits.ndim == 1:
        # -log sigmoid(z) for class 1 and -log sigmoid(-z) for class 0. Unlike the usual (1 - y) z - log
        # sigmoid(z), this subtracts nothing, so tiny losses keep their digits.
        return F.softplus(logits * _ONE.sub(y, alpha=2), threshold=40)
    if _fills_vectors(logits):
        return -logits.log_softmax(1).gather(1, y[:, None].long())[:, 0]
    return -logits.T.log_softmax(0).gather(0, y[None].long())[0]


def _fills_vectors(logits: Tensor) -> bool:
    """Whether a softmax vectorises along each row. If not, it is faster across the rows, classes first."""
    return logits.shape[1] >= 16 and logits.is_contiguous()


def weighted_loss(logits: Tensor, block: Block) -> Tensor:
    """A block's share of the first term: sum_i s_i * loss_i, summed in the precision of the weights."""
    each = losses(logits, block.y)
    return block.weight.dot(each if each.dtype == block.weight.dtype else each.to(block.weight.dtype))


@dataclass(frozen=True)
class Penalty:
    l2: float
    l1: float = 0.0

    def add_l2(self, loss: Tensor, weight: Tensor, part: float = 1.0) -> Tensor:
        """The loss plus a part of the L2 term. A block of rows carries its part, and the parts sum to 1."""
        if not self.l2:
            return loss
        flat = weight if weight.ndim == 1 else weight.flatten()
        return loss.add(flat.dot(flat), alpha=part * self.l2 / 2)

    def add_both(self, loss: Tensor, weight: Tensor) -> Tensor:
        return self.add_l2(loss, weight).add(weight.abs().sum(), alpha=self.l1)


NO_PENALTY = Penalty(0.0)


def default_l2(total_weight: float) -> float:
    """scikit-learn's C=1."""
    return 1 / total_weight


def evaluate(rows: Rows, weight: Tensor, bias: Tensor | None, penalty: Penalty = NO_PENALTY) -> float:
    """J over all rows of all processes. With no penalty, that is the mean loss."""
    with torch.no_grad():
        blocks = rows.blocks(weight.dtype)
        (loss,) = rows.add_up((weighted_loss(linear(b.x, weight, bias), b).cpu().double(),) for b in blocks)
        return float(penalty.add_both(loss / rows.total_weight, weight.cpu().double()))


def zero_weights_loss(rows: Rows) -> float:
    """J at W = 0, b = 0, where every class is equally likely."""
    return math.log(rows.num_classes)
