"""The design matrix Z of a fit without a penalty: a column of ones, then the chosen features, centred.

Its coefficients are theta, of shape (k - 1, p): each class's log-odds against class 0. Unlike the model's
own weights they are unique, and an offset such as a timestamp's costs them no digits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lr_torch.rows.features import Features, dense, to_device
from lr_torch.rows.labelled import Rows

_CPU_ENTRIES = 2**18  # a block and its weighted copy stay in cache
_GPU_ENTRIES = 2**25


class DesignBlock(NamedTuple):
    z: Tensor  # (m, p) float64
    y: Tensor  # (m,)
    weight: Tensor  # (m,) s_i / sum_i s_i, all above 0
    offset: Tensor | None

    def logits(self, theta: Tensor) -> Tensor:
        """As the model gives them: (m,) for two classes, else (m, k)."""
        logits = self.z @ theta[0] if len(theta) == 1 else class_logits(self.z, theta)
        return logits if self.offset is None else logits + self.offset


@dataclass(frozen=True)
class Design:
    width: int  # the model's features
    columns: Tensor  # the positions of those that Z holds, ascending
    centre: Tensor  # what is taken off each of them; zeros with no intercept
    intercept: bool

    @property
    def size(self) -> int:
        return len(self.columns) + self.intercept

    def matrix(self, x: Features) -> Tensor:
        """(m, d) -> (m, p)."""
        x = dense(to_device(x, self.centre.device, torch.float64))
        z = x.new_empty(len(x), self.size)
        z[:, : self.intercept] = 1
        chosen = x if len(self.columns) == self.width else x[:, self.columns]
        torch.sub(chosen, self.centre, out=z[:, self.intercept :])
        return z

    def block_rows(self, copies: int) -> int:
        """For a caller that holds so many copies of each row. It depends on the width alone."""
        entries = _CPU_ENTRIES if self.centre.is_cpu else _GPU_ENTRIES
        return max(entries // ((self.width + 1) * copies), 2 * self.width)

    def blocks(self, rows: Rows) -> Iterator[DesignBlock]:
        """This process's rows that have weight; one empty block if there are none."""
        for block in rows.blocks(torch.float64, self.block_rows(rows.outputs)):
            yield DesignBlock(
                self.matrix(block.x), block.target, block.weight / rows.total_weight, block.offset
            )

    def theta(self, weight: Tensor, bias: Tensor | None) -> Tensor:
        """The coefficients of a model whose other features have weight 0."""
        slopes = against_first(weight.double())[:, self.columns]
        if bias is None:
            return slopes
        return torch.cat([(against_first(bias.double()) + slopes @ self.centre)[:, None], slopes], dim=1)

    def expand(self, theta: Tensor) -> tuple[Tensor, Tensor | None]:
        """(..., p) -> (..., d) slopes and (...) intercepts, on the features as given."""
        slopes = theta[..., self.intercept :]
        weight = theta.new_zeros(*theta.shape[:-1], self.width).index_copy_(-1, self.columns, slopes)
        return weight, theta[..., 0] - slopes @ self.centre if self.intercept else None

    def weight_and_bias(self, theta: Tensor) -> tuple[Tensor, Tensor | None]:
        """The model that theta stands for. With many classes, each feature's weights sum to 0."""
        if len(theta) > 1:
            theta = F.pad(theta, (0, 0, 1, 0))
            theta = theta - theta.mean(0)
        return self.expand(theta)

    def to(self, device: torch.device | str) -> Design:
        return Design(self.width, self.columns.to(device), self.centre.to(device), self.intercept)


def against_first(by_class: Tensor) -> Tensor:
    """A model's weights or biases, as differences from class 0. Two classes already have that form."""
    return by_class if len(by_class) == 1 else by_class[1:] - by_class[0]


def class_logits(z: Tensor, theta: Tensor) -> Tensor:
    """(m, k) logits, of which class 0's is 0."""
    return F.pad(z @ theta.T, (1, 0))
