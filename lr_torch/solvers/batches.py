"""An epoch's mini-batches. They depend on the seed alone, not on the device or the number of processes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lr_torch import processes
from lr_torch.features import Features, spans
from lr_torch.rows import Block, Rows

# Labels and weights are looked up, and CUDA graphs captured, for this many batches at a time.
_STRETCH = 64


class Batch(NamedTuple):
    """This process's rows of one batch."""

    rows: Tensor  # their positions in x
    y: Tensor
    weight: Tensor  # scaled, so that the batch's weighted loss is an unbiased estimate of the mean loss
    size: int  # rows over all processes


class Stretch(NamedTuple):
    """Consecutive batches, end to end."""

    tensors: tuple[Tensor, ...]  # rows, y and weight
    lengths: tuple[int, ...]
    sizes: tuple[int, ...]

    def batches(self) -> Iterator[Batch]:
        return map(Batch, *(tensor.split(list(self.lengths)) for tensor in self.tensors), self.sizes)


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
        shuffled = torch.from_numpy(order).to(self.rows.x.device)
        for span in spans(len(order), self.size * _STRETCH):
            yield self.stretch(shuffled[span])

    def stretch(self, numbers: Tensor) -> Stretch:
        """The batches made of the rows with these numbers, which count through all processes' rows."""
        whole, rest = divmod(len(numbers), self.size)
        lengths = sizes = (self.size,) * whole + (rest,) * (rest > 0)
        if self.rows.group is not None:
            mine = (numbers >= self.first) & (numbers < self.first + self.count)
            lengths = tuple(torch.stack([part.sum() for part in mine.split(self.size)]).tolist())
            numbers = numbers[mine] - self.first
        index = numbers.long() if self.positions is None else self.positions[numbers]
        y, weight = self.rows.labels_and_weights(index, self.dtype)
        weight = weight * (self.rows.count / self.rows.total_weight / self.size)
        weight[len(weight) - lengths[-1] :] *= self.size / sizes[-1]
        return Stretch((index, y.to(self.dtype) if self.rows.outputs == 1 else y, weight), lengths, sizes)

    def blocks(self, batch: Batch) -> Iterable[Block]:
        """A batch's rows on the device: one block, unless the batch is very large."""
        index, y, weight, size = batch
        if size <= self.block_rows:
            return (Block(self.features(index), y, weight),)
        return (Block(self.features(index[s]), y[s], weight[s]) for s in spans(len(index), self.block_rows))

    def features(self, index: Tensor) -> Features:
        x = self.rows.x.index_select(0, index)
        return x if self.is_ready else x.to(self.rows.device, self.dtype)
