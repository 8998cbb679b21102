"""The objective as the exact solver sees it: a function of one float64 matrix, theta = [W | b]."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from lr_torch.objective import Penalty, weighted_loss
from lr_torch.rows import processes
from lr_torch.rows.features import Features, delivered, dense, spans
from lr_torch.rows.labelled import Block, Rows
from lr_torch.rows.products import linear
from lr_torch.solvers.hessian import mean_and_variance

# Up to this many multiplications a pass, time goes to calling torch, not to arithmetic.
_SMALL = 2**17


class Point(NamedTuple):
    theta: Tensor  # (k, d + 1), or (k, d) with no intercept
    value: float  # J
    gradient: Tensor  # of J without its L1 term


@dataclass(frozen=True)
class Problem:
    rows: Rows
    penalty: Penalty
    intercept: bool
    dtype: torch.dtype  # of the products with x. Sums over blocks are always float64
    centre: Tensor | None  # (d,) taken off each row. theta's intercept is that of the centred rows
    height: int  # stored rows, over all processes
    entries: int  # stored entries of x, over all processes

    @classmethod
    def of(cls, rows: Rows, penalty: Penalty, intercept: bool) -> Problem:
        height, entries = rows.sum(torch.tensor([len(rows.x), rows.x.numel()])).tolist()
        needs_float64 = rows.x.dtype in (torch.float64, torch.int32, torch.int64) or penalty == Penalty(0, 0)
        dtype = torch.float64 if needs_float64 or entries * rows.outputs <= _SMALL else torch.float32
        centre = _offsets(rows) if intercept and isinstance(rows.x, Tensor) else None
        return cls(rows, penalty, intercept, dtype, centre, height, entries)

    @property
    def is_small(self) -> bool:
        return self.entries * self.rows.outputs <= _SMALL

    @property
    def entry_work(self) -> int:
        """What a pass spends on each entry of x: floating-point operations, or the time they would take."""
        k = self.rows.outputs
        return 40 + 4 * k if isinstance(self.rows.x, Tensor) else 120 + 80 * k

    @property
    def noise(self) -> float:
        """The relative rounding error of J."""
        return 1e-13 if self.dtype == torch.float64 else 2e-8

    def in_float64(self) -> Problem:
        return replace(self, dtype=torch.float64)

    def on(self, rows: Rows) -> Problem:
        """The same problem, in the same coordinates, on other rows."""
        return replace(Problem.of(rows, self.penalty, self.intercept), centre=self.centre)

    def theta(self, weight: Tensor, bias: Tensor | None) -> Tensor:
        weight = weight.double()
        if bias is None:
            return weight
        bias = bias.double() if self.centre is None else bias.double() + weight @ self.centre
        return torch.cat([weight, bias[:, None]], dim=1)

    def weight_and_bias(self, theta: Tensor) -> tuple[Tensor, Tensor | None]:
        """The model that theta stands for, on the features as given."""
        weight, bias = self._parts(theta)
        return weight, bias if bias is None or self.centre is None else bias - weight @ self.centre

    def value(self, theta: Tensor) -> float:
        """J alone, for half the work."""
        weight, bias = self._parts(theta)
        (loss,) = self.rows.add_up((weighted_loss(self._logits(b, weight, bias), b),) for b in self.blocks())
        return float(self.penalty.add_both(loss, weight))

    def at(self, theta: Tensor) -> Point:
        """J and its gradient, in one pass over the rows."""
        weight, bias = self._parts(theta)
        weight = weight.squeeze(0).contiguous().detach().requires_grad_()
        bias = None if bias is None else bias.detach().requires_grad_()
        parameters = [weight] if bias is None else [weight, bias]

        def share(block: Block, carries_penalty: bool) -> tuple[Tensor, ...]:
            value = weighted_loss(self._logits(block, weight, bias), block)
            if carries_penalty:
                value = self.penalty.add_l2(value, weight)
            return value.detach(), *torch.autograd.grad(value, parameters)

        leads = processes.rank(self.rows.group) == 0
        shares = (share(block, leads and number == 0) for number, block in enumerate(self.blocks()))
        value, *gradients = self.rows.add_up(shares)
        if self.penalty.l1:
            value = value + self.penalty.l1 * weight.detach().abs().sum()
        return Point(theta, float(value), torch.cat([part.view(len(theta), -1) for part in gradients], dim=1))

    def blocks(self) -> Iterator[Block]:
        """The rows, centred, with float64 weights that sum to 1."""
        return iter(self._kept_blocks) if self.is_small else self._read_blocks()

    def features(self, rows: slice | Tensor) -> Features:
        x = self.rows.x[rows] if isinstance(rows, slice) else self.rows.x.index_select(0, rows)
        x = delivered(x, self.rows.device, self.dtype)
        return x if self.centre is None or not isinstance(x, Tensor) else x - self.centre.to(self.dtype)

    def curvatures(self, theta: Tensor) -> Iterator[tuple[Block, Tensor, Tensor]]:
        """Each block with its probabilities p, and s * p * (1 - p): the loss's curvature in each logit."""
        weight, bias = self._parts(theta)
        for block in self.blocks():
            p, variance = mean_and_variance(self._logits(block, weight, bias))
            variance = torch.threshold(variance, 1e-20, 0.0)  # denormal numbers would slow the products
            yield block, p, variance.to(self.dtype) * block.weight.to(self.dtype)[:, None]

    def without_gauge(self, theta: Tensor) -> Tensor:
        """Remove what all classes share, which changes no softmax. L1 decides the weights' share itself."""
        if len(theta) == 1:
            return theta
        shared = theta.mean(0)
        if self.penalty.l1:
            shared[: self.rows.width] = 0
        return theta - shared

    def _parts(self, theta: Tensor) -> tuple[Tensor, Tensor | None]:
        return (theta.narrow(1, 0, self.rows.width), theta.select(1, -1)) if self.intercept else (theta, None)

    def _logits(self, block: Block, weight: Tensor, bias: Tensor | None) -> Tensor:
        if self.dtype != torch.float64:
            weight, bias = weight.to(self.dtype), None if bias is None else bias.to(self.dtype)
        logits = linear(block.x, weight.contiguous(), bias)
        # In float32, a softmax near 1 would lose the small loss and gradient of a well-fitted row.
        return logits if logits.ndim == 1 else logits.double()

    def _read_blocks(self) -> Iterator[Block]:
        total = self.rows.total_weight
        for span in spans(len(self.rows.x), self.rows.block_rows(self.dtype)):
            y, weight = self.rows.labels_and_weights(span, torch.float64)
            yield Block(self.features(span), y, weight / total)

    @cached_property
    def design(self) -> tuple[Tensor, Tensor, Tensor]:
        """A small problem's rows with 1s for the intercept, their weights, and each column's l2."""
        x, weight = map(torch.cat, zip(*((dense(b.x), b.weight) for b in self.blocks()), strict=True))
        ridge = x.new_full([x.shape[1] + self.intercept], 1e-30)
        ridge[: x.shape[1]] += self.penalty.l2
        return torch.nn.functional.pad(x, (0, int(self.intercept)), value=1.0), weight, ridge

    @cached_property
    def _kept_blocks(self) -> list[Block]:
        return list(self._read_blocks())


def _offsets(rows: Rows) -> Tensor | None:
    """A typical value of each column that lies far from 0 for its spread, such as a year or a timestamp.

    Left in, such an offset cancels against the intercept and takes the logits' digits with it.
    """
    sample = rows.gather(dense(rows.x[:: max(len(rows.x) // 32, 1)].to(rows.device)).double())
    low, high = sample.amin(0), sample.amax(0)
    far = low.abs() > 30 * (high - low) + 1
    return low * far if far.any() else None
