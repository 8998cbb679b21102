"""The loss, and the cost J that training minimises. Next, closed_form.py derives its gradient.

    J(W, b) = sum_i s_i * loss_i / sum_i s_i  +  (l2 / 2) * ||W||^2  +  l1 * ||W||_1

`loss_i` is minus the logarithm of the probability that the model gives to row i's true class, and `s_i`
is the row's weight. The intercept b is never penalised.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

_ONE = torch.ones((), dtype=torch.float32, device="cpu")  # a Python 1 would be made a tensor at every step


class Block(NamedTuple):
    """Some rows. J is a sum over blocks, so one loss serves a mini-batch, a huge file and a cluster."""

    x: Any  # (m, d) features: a tensor, or sparse rows that nn.Linear takes for one
    target: Tensor  # (m,) class indices
    weight: Tensor  # (m,) each row's weight in the sum, such as s_i / sum_i s_i
    offset: Tensor | None = None  # a known part of the logits, added to the model's
    part: float = 1.0  # this block's part of the penalty


class Likelihood(Protocol):
    """What logits say about a row's class. Each method works row by row."""

    def loss(self, logits: Tensor, target: Tensor) -> Tensor:
        """(m,) -log p(target). No probability is formed, so a confident mistake keeps its gradient."""

    def probabilities(self, logits: Tensor) -> Tensor:
        """(m, classes)."""

    def variance(self, logits: Tensor) -> Tensor:
        """(m, logits in a row) p (1 - p), which is how much the loss curves in each logit."""


class Bernoulli:
    """Two classes, and (m,) logits z: p(1) = sigmoid(z) and p(0) = sigmoid(-z)."""

    def loss(self, logits: Tensor, target: Tensor) -> Tensor:
        target = target if target.shape == logits.shape else target.view_as(logits)  # never a broadcast
        sign = _ONE.sub(target, alpha=2)  # 1 for class 0, and -1 for class 1
        return F.softplus(sign * logits, threshold=40)  # softplus(-z) = -log sigmoid(z)

    def probabilities(self, logits: Tensor) -> Tensor:
        return torch.stack([-logits, logits], dim=1).sigmoid_()  # 1 - p would lose a tiny probability

    def variance(self, logits: Tensor) -> Tensor:
        return (logits.sigmoid() * (-logits).sigmoid())[:, None]


class Categorical:
    """k classes, and (m, k) logits z: p = softmax(z)."""

    def loss(self, logits: Tensor, target: Tensor) -> Tensor:
        return F.nll_loss(self._along_classes(torch.log_softmax, logits), target.long(), reduction="none")

    def probabilities(self, logits: Tensor) -> Tensor:
        return self._along_classes(torch.softmax, logits)

    def variance(self, logits: Tensor) -> Tensor:
        p = self.probabilities(logits)
        likeliest = p.round()  # 1 for a class above a half, where 1 - p would lose the others' tiny sum
        others = p.addcmul(p, likeliest, value=-1).sum(1, keepdim=True)
        return p * (1 - p).lerp_(others, likeliest)

    @staticmethod
    def _along_classes(function: Any, logits: Tensor) -> Tensor:
        """A few classes do not fill the processor's vectors, so it is faster to work across the rows."""
        is_long = logits.shape[1] >= 16 and logits.is_contiguous()
        return function(logits, 1) if is_long else function(logits.T, 0).T


def likelihood_of(num_classes: int) -> Likelihood:
    return Bernoulli() if num_classes == 2 else Categorical()


@dataclass(frozen=True)
class Objective:
    likelihood: Likelihood
    l2: float = 0.0
    l1: float = 0.0

    def loss(self, logits: Tensor, block: Block) -> Tensor:
        """The block's share of J's first term."""
        if block.offset is not None:
            logits = logits + block.offset
        losses = self.likelihood.loss(logits, block.target)
        return block.weight.dot(
            losses if losses.dtype == block.weight.dtype else losses.to(block.weight.dtype)
        )

    def with_ridge(self, loss: Tensor, weight: Tensor, part: float = 1.0) -> Tensor:
        """loss + part * (l2 / 2) * ||W||^2, which is all of J that has a gradient everywhere."""
        return loss.add((weight * weight).sum(), alpha=part * self.l2 / 2) if self.l2 else loss

    def value(self, loss: Tensor, weight: Tensor) -> float:
        """J, from the loss of all rows."""
        smooth = float(self.with_ridge(loss, weight))
        return smooth + self.l1 * float(weight.abs().sum()) if self.l1 else smooth

    def shrink_(self, weight: Tensor, rate: Tensor) -> None:
        """L1's step. |w| has no gradient at 0, so move each weight towards 0 and stop it there."""
        pull = rate * self.l1
        weight -= weight.clamp(-pull, pull)
