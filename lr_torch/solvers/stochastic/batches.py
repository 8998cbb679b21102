"""An epoch's mini-batches. They depend on the seed alone, not on the device or the number of processes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lr_torch.rows import processes
from lr_torch.rows.features import Features, delivered, spans
from lr_torch.rows.labelled import Block, Rows

# Labels and weights are looked up, and CUDA graphs captured, for this many batches at a time.
_STRETCH = 64


class Batch(NamedTuple):
    """This process's rows of one batch."""

    rows: Tensor  # their positions in x
    y: Tensor
    weight: Tensor  # scaled, so that a full batch's weighted loss is an unbiased estimate of the mean loss


class Stretch(NamedTuple):
    """Consecutive batches, end to end."""

    tensors: tuple[Tensor, ...]  # rows, y and weight
    lengths: tuple[int, ...]

    def batches(self) -> Iterator[Batch]:
        return map(Batch, *(tensor.split(list(self.lengths)) for tensor in self.tensors), strict=False)


class Batches:
    def __init__(self, rows: Rows, size: int, seed: int, dtype: torch.dtype) -> None:
        self.rows, self.size, self.seed, self.dtype = rows, min(size, rows.count), seed, dtype
        self.block_rows = rows.block_rows(dtype)
        self.is_ready = (rows.x.device, rows.x.dtype) == (rows.device, dtype)
        self.positions = None if rows.weight is None else rows.present(slice(None))
        self.count = len(rows.x if self.positions is None else self.positions)
        self.first = int(rows.gather(torch.tensor([self.count]))[: processes.rank(rows.group)].sum())

    def epoch(self, number: int) -> Iterator[Stretch]:
        """Every row once. The order is one shuffle of all processes' rows, from which each takes its own."""
        order = np.arange(self.rows.count, dtype=np.int32 if self.rows.count < 2**31 else np.int64)
        if self.size < self.rows.count:
            np.random.default_rng([self.seed, number]).shuffle(order)
        # One process sends the whole order to its device at once. Several first pick their rows on the host.
        shuffled = torch.from_numpy(order).to(self.rows.x.device if self.rows.group is None else "cpu")
        for span in spans(len(order), self.size * _STRETCH):
            yield self.stretch(shuffled[span])

    def stretch(self, numbers: Tensor) -> Stretch:
        """The batches made of the rows with these numbers, which count through all processes' rows.

        Each row counts the same in any batch. So a short last batch takes a short step, where the mean over
        its few rows would be a full step in a noisy direction.
        """
        whole, rest = divmod(len(numbers), self.size)
        lengths = (self.size,) * whole + (rest,) * (rest > 0)
        if self.rows.group is not None:
            mine = (numbers >= self.first) & (numbers < self.first + self.count)
            lengths = tuple(int(part.sum()) for part in mine.split(self.size))
            numbers = numbers[mine] - self.first
        numbers = numbers.to(self.rows.x.device, non_blocking=True)
        index = numbers.long() if self.positions is None else self.positions[numbers]
        y, weight = self.rows.labels_and_weights(index, self.dtype)
        weight = weight * (self.rows.count / self.rows.total_weight / self.size)
        return Stretch((index, y.to(self.dtype) if self.rows.outputs == 1 else y, weight), lengths)

    def mean_losses(self, losses: Tensor) -> Tensor:
        """An epoch's batch losses, with the short last one scaled to a mean like the others."""
        losses[-1] *= self.size / (self.rows.count % self.size or self.size)
        return losses

    def blocks(self, batch: Batch) -> Iterable[Block]:
        """A batch's rows on the device: one block, unless the batch is very large."""
        index, y, weight = batch
        if self.size <= self.block_rows:
            return (Block(self.features(index), y, weight),)
        return (Block(self.features(index[s]), y[s], weight[s]) for s in spans(len(index), self.block_rows))

    def features(self, index: Tensor) -> Features:
        x = self.rows.x.index_select(0, index)
        return x if self.is_ready else delivered(x, self.rows.device, self.dtype)
