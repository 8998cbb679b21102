"""An epoch's mini-batches. They depend on the seed alone, not on the device or the number of processes."""

from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lr_torch.objective import Block
from lr_torch.rows import processes
from lr_torch.rows.features import spans
from lr_torch.rows.labelled import Rows

# Labels and weights are looked up, and CUDA graphs captured, for this many batches at a time.
_GROUP_SIZE = 64


class BatchGroup(NamedTuple):
    """This process's rows of some consecutive batches, end to end."""

    positions: Tensor  # in x
    target: Tensor
    weight: Tensor  # scaled, so that a full batch's weighted loss is an unbiased estimate of the mean loss
    lengths: tuple[int, ...]


class Batches:
    def __init__(self, rows: Rows, size: int, seed: int, dtype: torch.dtype) -> None:
        self.rows, self.size, self.seed, self.dtype = rows, min(size, rows.count), seed, dtype
        self.block_rows = rows.block_rows(dtype)
        self.positions = None if rows.weight is None else rows.present(slice(None))
        self.count = len(rows.x if self.positions is None else self.positions)
        self.first = int(rows.gather(torch.tensor([self.count]))[: processes.rank(rows.group)].sum())

    def epoch(self, number: int) -> Iterator[BatchGroup]:
        """Every row once. The order is one shuffle of all processes' rows, from which each takes its own."""
        order = np.arange(self.rows.count, dtype=np.int32 if self.rows.count < 2**31 else np.int64)
        if self.size < self.rows.count:
            np.random.default_rng([self.seed, number]).shuffle(order)
        # One process sends the whole order to its device at once. Several first pick their rows on the host.
        shuffled = torch.from_numpy(order).to(self.rows.x.device if self.rows.group is None else "cpu")
        for span in spans(len(order), self.size * _GROUP_SIZE):
            yield self.group(shuffled[span])

    def group(self, numbers: Tensor) -> BatchGroup:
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
        return BatchGroup(index, y.to(self.dtype) if self.rows.outputs == 1 else y, weight, lengths)

    def mean_losses(self, losses: Tensor) -> Tensor:
        """An epoch's batch losses, with the short last one scaled to a mean like the others."""
        losses[-1] *= self.size / (self.rows.count % self.size or self.size)
        return losses

    def of(self, group: BatchGroup) -> Iterator[Iterable[Block]]:
        """Each batch's rows on the device: one block, unless the batch is very large."""
        for batch in zip(*(part.split(list(group.lengths)) for part in group[:-1]), strict=True):
            if self.size <= self.block_rows:
                yield (self._block(*batch),)
            else:
                yield starmap(self._block, zip(*(part.split(self.block_rows) for part in batch), strict=True))

    def _block(self, positions: Tensor, target: Tensor, weight: Tensor) -> Block:
        x = self.rows.features(positions, self.dtype)
        return Block(x, target, weight, None, target.shape[0] / self.size)
