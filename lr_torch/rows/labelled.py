"""Labelled rows, handed out in blocks. This is all that a solver sees of the data.

The rows may be dense or sparse, on the device, in the host's memory or mapped from disk, and all of the
data or one process's share of it. A row of weight 0 counts nowhere, which splits data without a copy.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.objective import Block, Likelihood, Objective, likelihood_of
from lr_torch.rows import processes
from lr_torch.rows.devices import device_for, supported_dtype, with_float64
from lr_torch.rows.features import Features, as_features, as_tensor, block_rows, spans, to_device
from lr_torch.rows.processes import Group

_LABELS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Rows:
    x: Features  # this process's rows, in their stored type
    y: Tensor
    weight: Tensor | None
    class_weight: Tensor | None
    device: torch.device  # where blocks are delivered
    group: Group
    class_totals: Tensor  # (k,) the sum of s_i in each class, over all processes; float64 on the CPU
    count: int  # rows whose weight is not 0, over all processes
    offset: Tensor | None = None  # added to each row's logits

    @classmethod
    def of(
        cls,
        x: Any,
        y: Any,
        weight: Any = None,
        *,
        num_classes: int,
        device: torch.device | str,
        group: Group = None,
    ) -> Rows:
        """Check the labels and weights, and move everything to the device if it fits there."""
        x = as_features(x)
        device = device_for(x, torch.device(device))
        y = _column("y", y, len(x))
        weight = None if weight is None else _column("sample_weight", weight, len(x))
        totals, count = _tally(y, weight, num_classes, group)
        exact = x.dtype != torch.float64 and (weight is None or weight.dtype != torch.float64)
        if not exact and with_float64(device) != device:
            x = x.to(with_float64(device))
        elif _fits(x, device):
            x = x.to(device)
        y = y.to(x.device, supported_dtype(y.dtype, x.device))
        weight = None if weight is None else weight.to(x.device)
        return cls(x, y, weight, None, device, group, totals, count)

    @property
    def num_classes(self) -> int:
        return len(self.class_totals)

    @property
    def likelihood(self) -> Likelihood:
        return likelihood_of(self.num_classes)

    @property
    def outputs(self) -> int:
        """Logits for each row."""
        return 1 if self.num_classes == 2 else self.num_classes

    @property
    def width(self) -> int:
        return self.x.shape[1]

    @property
    def total_weight(self) -> float:
        return float(self.class_totals.sum())

    def with_class_weight(self, class_weight: Tensor) -> Rows:
        """These rows, with each one's weight multiplied by its class's."""
        on_device = class_weight.to(self.device, supported_dtype(class_weight.dtype, self.device))
        return replace(self, class_weight=on_device, class_totals=self.class_totals * class_weight)

    def weighted(self, weight: Tensor) -> Rows:
        """These rows with other row weights, without a copy of x."""
        totals, count = _tally(self.y, weight, self.num_classes, self.group)
        if self.class_weight is not None:
            totals = totals * self.class_weight.cpu()
        return replace(self, weight=weight, class_totals=totals, count=count)

    def split(self, held: Tensor) -> tuple[Rows, Rows]:
        """What is left when this much of each row's weight is held out, and what is held out."""
        if self.weight is None:
            rest = ~held
        else:
            rest = self.weight & ~held if held.dtype == torch.bool else self.weight - held
        return self.weighted(rest), self.weighted(held)

    def picked(self, index: Tensor, x: Features) -> Rows:
        """The rows at these positions, with `x` as their features."""
        weight = torch.ones_like(index, dtype=torch.bool) if self.weight is None else self.weight[index]
        offset = None if self.offset is None else self.offset[index]
        return replace(self, x=x, y=self.y[index], offset=offset).weighted(weight)

    def evenly_spaced(self, count: int) -> Rows:
        """A copy of about `count` of the rows, at even steps through each process's share."""
        step = max(self.count // count, 1)
        index = torch.cat(
            [
                self.present(span)[::step].clone()
                for span in spans(len(self.x), max(_LABELS_AT_ONCE // step, 1) * step)
            ]
        )
        return self.picked(index, self.x.index_select(0, index))

    def on(self, device: torch.device) -> Rows:
        """These rows, delivered to another device."""
        return replace(self, device=device)

    def present(self, span: slice) -> Tensor:
        """The positions in a span of the rows whose weight is not 0."""
        first, last, _ = span.indices(len(self.x))
        if self.weight is None:
            return torch.arange(first, last, device=self.x.device)
        return self.weight[span].nonzero()[:, 0] + first

    def present_labels(self, span: slice = slice(None)) -> Tensor:
        """The labels, with -1 for the rows of weight 0."""
        labels = self.y[span].to(torch.int16 if self.num_classes < 2**15 else torch.int64)
        return labels if self.weight is None else labels.where(self.weight[span].bool(), -1)

    def block_rows(self, dtype: torch.dtype) -> int:
        return block_rows(self.x, self.outputs, self.device, dtype)

    def blocks(self, dtype: torch.dtype, size: int | None = None) -> Iterator[Block]:
        """This process's rows that have weight, in order. There is always a block, if an empty one."""
        for span in spans(len(self.x), size or self.block_rows(dtype)):
            yield self.take(span if self.weight is None else self.present(span), dtype)

    def take(self, rows: slice | Tensor, dtype: torch.dtype) -> Block:
        """The rows that a slice or an index picks, on the device, as `dtype`."""
        return Block(self.features(rows, dtype), *self.labels_and_weights(rows, dtype), self.offsets(rows))

    def features(self, rows: slice | Tensor, dtype: torch.dtype) -> Features:
        x = self.x[rows] if isinstance(rows, slice) else self.x.index_select(0, rows)
        return x if x.dtype == dtype and x.device == self.device else to_device(x, self.device, dtype)

    def offsets(self, rows: slice | Tensor) -> Tensor | None:
        return None if self.offset is None else self.offset[rows].to(self.device)

    def labels_and_weights(self, rows: slice | Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        y = to_device(self.y[rows], self.device, torch.int64)
        if self.weight is None:
            weight = torch.ones(len(y), dtype=dtype, device=self.device)
        else:
            weight = to_device(self.weight[rows], self.device, dtype)
        return y, weight if self.class_weight is None else weight * self.class_weight.to(dtype)[y]

    @torch.no_grad()
    def mean_loss(self, logits_of: Callable[[Any], Tensor], dtype: torch.dtype) -> Tensor:
        """J's first term over all processes, as float64 on the CPU."""
        loss = Objective(self.likelihood).loss
        (total,) = self.add_up((loss(logits_of(b.x), b).cpu().double(),) for b in self.blocks(dtype))
        return total / self.total_weight

    def sum(self, tensor: Tensor) -> Tensor:
        """The sum over all processes."""
        return processes.add_up(tensor, self.group)

    def add_up(self, shares: Iterable[Sequence[Tensor]]) -> Sequence[Tensor]:
        """Sum the tensors that each block gives, over the blocks and, in one message, over the processes."""
        totals = reduce(lambda left, right: [a + b for a, b in zip(left, right, strict=True)], shares)
        if self.group is None:
            return totals
        parts = self.sum(torch.cat([total.flatten() for total in totals])).split([t.numel() for t in totals])
        return [part.view(total.shape).to(total.dtype) for part, total in zip(parts, totals, strict=True)]

    def gather(self, tensor: Tensor) -> Tensor:
        """All processes' tensors, joined along the first dimension."""
        return tensor if self.group is None else torch.cat(processes.from_each(tensor, self.group))

    def require_finite(self) -> None:
        """Name the first NaN or infinity in x. This costs a pass, so it runs once a result is not finite."""
        bad = torch.zeros(0, 2, dtype=torch.int64)
        for span in spans(len(self.x), self.block_rows(torch.float64)):
            block = self.x[span]
            if isinstance(block, Tensor):
                bad = (~block.isfinite()).nonzero()[:1].cpu()
            else:
                entry = (~block.values.isfinite()).nonzero()[:1, 0]
                row = torch.searchsorted(block.starts.long(), entry, right=True) - 1
                bad = torch.stack([row, block.columns[entry].long()], dim=1).cpu()
            if len(bad):
                bad[0, 0] += span.start
                break
        bad[:, 0] += int(self.gather(torch.tensor([len(self.x)]))[: processes.rank(self.group)].sum())
        for row, column in self.gather(bad)[:1].tolist():
            raise InputError(f"x holds NaN or an infinity in row {row}, column {column} (counted from 0).")


def _column(name: str, values: Any, length: int) -> Tensor:
    column = as_tensor(values)
    if column.shape not in ((length,), (length, 1)):
        shape = tuple(column.shape)
        raise InputError(f"{name} must hold one value for each of the {length} rows, but has shape {shape}.")
    return column.reshape(length)


def _tally(y: Tensor, weight: Tensor | None, num_classes: int, group: Group) -> tuple[Tensor, int]:
    """Each class's total weight, and the number of rows that have any. Refuses bad labels and weights."""
    tally = torch.zeros(num_classes + 3, dtype=torch.float64)  # the totals, rows, bad labels, bad weights
    array = tally.numpy()
    for span in spans(len(y), _LABELS_AT_ONCE):
        given = y[span].cpu()
        labels = given.long().clamp(0, num_classes - 1)
        weights = None if weight is None else weight[span].cpu().double()
        array[:-3] += torch.bincount(labels, weights, num_classes).numpy()
        array[-3] += len(labels) if weights is None else int(weights.count_nonzero())
        array[-2] += not torch.equal(labels.to(given.dtype), given)
        array[-1] += weights is not None and not bool((weights.isfinite() & (weights >= 0)).all())
    tally = processes.add_up(tally, group)  # before refusing, so that all processes refuse together
    count, bad_labels, bad_weights = tally[-3:].tolist()
    if bad_labels:
        found = ", ".join(f"{label:g}" for label in y.cpu().double().unique()[:12].tolist())
        raise InputError(f"y must hold class indices from 0 to {num_classes - 1}, but it holds {found}.")
    if bad_weights:
        raise InputError("Row weights must be finite, and none may be negative.")
    return tally[:-3], int(count)


def _fits(x: Features, device: torch.device) -> bool:
    """Whether x can live on the device and leave it room to work. If not, its blocks stream from the host."""
    if device.type != "cuda" or x.device.type == "cuda":
        return True
    free, _ = torch.cuda.mem_get_info(device)
    return x.nbytes < 0.6 * free
