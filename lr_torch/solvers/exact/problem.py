"""J as the exact solver sees it: a function of one float64 matrix, theta = [W | b]."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lr_torch import closed_form
from lr_torch.objective import Block, Objective
from lr_torch.rows.features import Features, dense, exceeds_float32, spans
from lr_torch.rows.labelled import Rows
from lr_torch.rows.products import linear, weighted_sums
from lr_torch.rows.sparse import SparseRows
from lr_torch.solvers.progress import Parameters, joined, parted

_SMALL = 2**17  # up to this many multiplications a pass, time goes to calling torch, not to arithmetic
_MOST_ANCHORED = 2**13  # entries of theta. Sorting more would slow each pass
_MOST_KEPT = 2**22  # logits, and only where they are few beside the features
_FAR = 30  # a column that is this many times as far from 0 as it is wide gets centred
_ENTRIES_PER_COLUMN = 16  # sparse rows with fewer than this probably leave many columns unused


class Point(NamedTuple):
    theta: Tensor  # (k, d + 1), or (k, d) with no intercept
    value: float  # J
    gradient: Tensor  # of J without its L1 term


@dataclass(frozen=True)
class Problem:
    rows: Rows
    objective: Objective
    intercept: bool
    dtype: torch.dtype  # of the products with x. Sums over blocks are always float64
    height: int  # stored rows, over all processes
    entries: int  # stored entries of x, over all processes
    centre: Tensor | None = None  # (d,) taken off each row. theta's intercept is that of the centred rows
    used: Tensor | None = None  # a mask of the model's features that `rows` holds. The others are always 0

    @classmethod
    def of(cls, rows: Rows, objective: Objective, intercept: bool) -> Problem:
        problem, used = cls._sized(rows, objective, intercept), None
        if isinstance(rows.x, SparseRows) and 0 < problem.entries < _ENTRIES_PER_COLUMN * rows.width:
            present = rows.gather(rows.x.columns.unique().long())
            used = torch.zeros(rows.width, dtype=torch.bool, device=present.device).index_fill_(0, present, 1)
            rows, used = replace(rows, x=rows.x.only(used.nonzero()[:, 0])), used.to(rows.device)
        return replace(problem, rows=rows, used=used, centre=far_offsets(rows) if intercept else None)

    @classmethod
    def _sized(cls, rows: Rows, objective: Objective, intercept: bool) -> Problem:
        height, entries = rows.sum(torch.tensor([len(rows.x), rows.x.numel()])).tolist()
        needs_float64 = (
            exceeds_float32(rows.x) or not (objective.l2 or objective.l1) or entries * rows.outputs <= _SMALL
        )
        return cls(
            rows, objective, intercept, torch.float64 if needs_float64 else torch.float32, height, entries
        )

    def on(self, rows: Rows) -> Problem:
        """The same problem, in the same coordinates, on some of its rows."""
        return replace(self._sized(rows, self.objective, self.intercept), centre=self.centre, used=self.used)

    def in_float64(self) -> Problem:
        return self if self.dtype == torch.float64 else replace(self, dtype=torch.float64)

    @property
    def is_small(self) -> bool:
        return self.entries * self.rows.outputs <= _SMALL

    @property
    def entry_work(self) -> int:
        """What a pass spends on each entry of x: floating-point operations, or the time they would take."""
        k = self.rows.outputs
        return 40 + 4 * k if isinstance(self.rows.x, Tensor) else 120 + 80 * k

    @property
    def tiny(self) -> float:
        """Curvature below this counts as none, since denormal numbers would slow the products."""
        return float(torch.finfo(self.dtype).tiny ** 0.5)

    def theta(self, weight: Tensor, bias: Tensor | None) -> Tensor:
        weight = (weight if self.used is None else weight[:, self.used]).double()
        if bias is not None:
            bias = bias.double() if self.centre is None else bias.double() + weight @ self.centre
        return joined(weight, bias)

    def parameters(self, theta: Tensor, dtype: torch.dtype = torch.float64) -> Parameters:
        """The model that theta stands for, on the features as given."""
        weight, bias = parted(theta, self.intercept)
        weight = weight.to(dtype)  # first, so that the intercept can make up for the rounding
        if bias is not None:
            bias = (bias if self.centre is None else bias - weight.double() @ self.centre).to(dtype)
        if self.used is not None:
            weight = weight.new_zeros(len(weight), len(self.used)).masked_scatter_(self.used, weight)
        return weight, bias

    def value(self, theta: Tensor) -> float:
        """J alone, for half the work."""
        (loss,) = self.rows.add_up((self._loss(*pair),) for pair in self.logits(theta))
        return self.objective.value(loss, theta[:, : self.rows.width])

    def at(self, theta: Tensor) -> Point:
        """J and its gradient, in one pass, at the nearest theta that the products can tell from this one."""
        theta = theta if self.dtype == torch.float64 else theta.to(self.dtype).double()

        def share(block: Block, logits: Tensor) -> tuple[Tensor, Tensor]:
            errors = closed_form.errors(self.objective.likelihood, logits, block.target)
            loss = self._loss(block, logits, errors)
            return loss, self.pulled(errors.mul_(block.weight.to(self.dtype)[:, None]), block.x)

        loss, gradient = self.rows.add_up(share(*pair) for pair in self.logits(theta))
        gradient = self.balanced(gradient).addcmul_(self.l2s, theta)
        return Point(theta, self.objective.value(loss, theta[:, : self.rows.width]), gradient)

    def pulled(self, by_row: Tensor, x: Features) -> Tensor:
        """The sum of each row's features and intercept, times its (m, k) factors, in theta's shape."""
        return joined(weighted_sums(by_row, x), by_row.sum(0) if self.intercept else None).double()

    def logits(self, theta: Tensor, share: float = 1.0) -> Iterator[tuple[Block, Tensor]]:
        """Each block with its logits. With a `share`, each is cut to that part of its rows."""
        blocks = self._kept_blocks if self.is_small else self._blocks(share)
        if self._latest and self._latest[0] is theta:
            for block, logits in zip(blocks, self._latest[1], strict=True):
                yield block, logits if share == 1 else logits[: len(block.target)]
            return
        (weight, bias), kept = self.operands(theta), []
        keeps = share == 1 and (
            self.is_small or self.height * len(theta) <= min(self.entries / 40, _MOST_KEPT)
        )
        for block in blocks:
            logits = linear(block.x, weight, bias)
            if block.offset is not None:
                logits += block.offset
            kept += [logits] * keeps
            yield block, logits
        self._latest[:] = (theta, kept) if keeps else ()

    def operands(self, theta: Tensor) -> Parameters:
        """A weight and a bias that give theta's probabilities, ready for the products."""
        if len(theta) > 1 and self.dtype == torch.float64 and theta.numel() <= _MOST_ANCHORED:
            # A huge cell can tie two classes' weights together. Measured from one of them, the
            # difference between their logits keeps its digits.
            ordered = theta.sort(dim=0).values
            theta = theta - ordered.gather(0, ordered.diff(dim=0).argmin(0, keepdim=True))
        weight, bias = parted(theta.to(self.dtype), self.intercept)
        return weight.contiguous(), bias

    def features(self, rows: slice | Tensor) -> Features:
        x = self.rows.features(rows, self.dtype)
        return x if self.centre is None else x - self.centre.to(self.dtype)

    def curvatures(self, theta: Tensor) -> Iterator[tuple[Block, Tensor, Tensor]]:
        """Each block with its logits, and s p (1 - p): the loss's curvature in each of them."""
        for block, logits in self.logits(theta):
            h = self.objective.likelihood.variance(logits) * block.weight.to(self.dtype)[:, None]
            yield block, logits, torch.threshold_(h, self.tiny, 0.0)

    def balanced(self, loss_gradient: Tensor) -> Tensor:
        """The classes' gradients of the loss sum to 0. This takes off what rounding has left."""
        return loss_gradient if len(loss_gradient) == 1 else loss_gradient - loss_gradient.mean(0)

    def centre_classes(self, theta: Tensor) -> Tensor:
        """Remove what all classes share, which changes no softmax. L1 decides the weights' share itself."""
        if len(theta) == 1:
            return theta
        shared = theta.mean(0)
        if self.objective.l1:
            shared[: self.rows.width] = 0
        return theta - shared

    def subgradient(self, theta: Tensor, gradient: Tensor) -> Tensor:
        """J's least steep gradient with its L1 term, which is 0 at the optimum."""
        if not self.objective.l1:
            return gradient
        l1 = self.l1s
        return (gradient + l1 * theta.sign()).where(theta != 0, gradient - gradient.clamp(-l1, l1))

    @cached_property
    def l2s(self) -> Tensor:
        """The penalty on each of theta's columns: the intercept has none."""
        return self._by_column(self.objective.l2)

    @cached_property
    def l1s(self) -> Tensor:
        return self._by_column(self.objective.l1)

    def _by_column(self, strength: float) -> Tensor:
        strengths = torch.full((self.rows.width,), strength, dtype=torch.float64, device=self.rows.device)
        return torch.nn.functional.pad(strengths, (0, int(self.intercept)))

    def _loss(self, block: Block, logits: Tensor, errors: Tensor | None = None) -> Tensor:
        likelihood = self.objective.likelihood
        losses = likelihood.loss(logits, block.target)
        if logits.ndim > 1:  # a softmax near 1 has lost the digits of a small loss, and its error has not
            errors = closed_form.errors(likelihood, logits, block.target) if errors is None else errors
            missing = errors.gather(1, block.target[:, None])[:, 0]
            losses = losses.where(missing < -0.5, -missing.log1p())
        return block.weight.dot(losses.double())

    def _blocks(self, share: float = 1.0) -> Iterator[Block]:
        """The rows, centred, with float64 weights that sum to 1."""
        rows, total = self.rows, self.rows.total_weight
        for whole in spans(len(rows.x), rows.block_rows(self.dtype)):
            length = min(whole.stop, len(rows.x)) - whole.start
            span = slice(whole.start, whole.start + round(share * length))
            y, weight = rows.labels_and_weights(span, torch.float64)
            y = y.to(self.dtype) if rows.outputs == 1 else y  # once, not in each formula
            yield Block(self.features(span), y, weight / total, rows.offsets(span))

    @cached_property
    def _latest(self) -> list[Any]:
        """The last theta and its logits, which the Hessian and the proof ask for again."""
        return []

    @cached_property
    def _kept_blocks(self) -> list[Block]:
        return list(self._blocks())


def far_offsets(rows: Rows) -> Tensor | None:
    """A typical value of each column that lies far from 0 for its spread, such as a year or a timestamp.

    Left in, such an offset cancels against the intercept and takes the logits' digits with it.
    """
    x, stride = rows.x, max(len(rows.x) // 32, 1)
    sample: Features
    if isinstance(x, SparseRows):  # such a column is in every row, and so in the first
        columns = rows.gather(x[:1].columns.long()).unique()
        sample = x.index_select(0, torch.arange(0, len(x), stride, device=x.device)).only(columns)
    else:
        columns, sample = None, x[::stride]
    low, high = rows.gather(dense(sample).to(rows.device).double()).aminmax(dim=0)
    far = low.abs() > _FAR * (high - low) + 1
    if not far.any():
        return None
    offsets = low * far
    return (
        offsets
        if columns is None
        else low.new_zeros(rows.width).index_copy_(0, columns.to(low.device), offsets)
    )
