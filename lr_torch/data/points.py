"""The `points` source: two round Gaussian clouds, blue and red, to watch the model learn on.

Each has a standard deviation of 1, and their means are `gap` apart. So they overlap, and no boundary
gets fewer than Phi(-gap / 2) of new points wrong.
"""

import math
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import torch

from lr_torch.data.arrays import ArraysPreparation
from lr_torch.data.dataset import Dataset, Examples
from lr_torch.data.labels import Classes
from lr_torch.data.options import DataOptions
from lr_torch.errors import InputError
from lr_torch.features import dense
from lr_torch.splits import held_out

LABELS = ("blue", "red")
_ORIGIN = 0.3  # of the way from blue to red. Off the middle, so that the bias has something to learn too


@dataclass(frozen=True)
class PointsPreparation:
    kind: ClassVar[str] = "points"

    dimensions: int

    def read(self, source: Any, classes: Classes | None = None) -> Examples:
        """A table with the columns x1, x2 and, for scores, label. Or arrays."""
        is_file = (
            isinstance(source, str | PathLike) and Path(source).suffix != ".npy" and Path(source).is_file()
        )
        if not (is_file or hasattr(source, "columns") or isinstance(source, dict)):
            return ArraysPreparation(self.dimensions).read(source, classes)
        from lr_torch.data.table import TablePreparation  # training needs no table reader
        from lr_torch.data.table.cells import Habits
        from lr_torch.data.table.columns import NumberColumn

        names = ("x1", "x2")[: self.dimensions]
        examples = TablePreparation(
            columns=tuple(NumberColumn(name, flagged=True) for name in names),
            target="label",
            weight=None,
            ids=(),
            header=(*names, "label"),
            had_header=True,
            habits=Habits(),
            missing=(),
            separator=None,
            encoding=None,
            complete_cases=False,
            unpenalised=True,
            filled_cells=0,
        ).read(source, classes)
        x, is_missing = dense(examples.x).unflatten(1, (-1, 2)).unbind(2)
        for row, column in is_missing.nonzero()[:1].tolist():
            raise InputError(f"Point {row + 1} has no {names[column]}.")
        return replace(examples, x=x)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return cls(int(saved["dimensions"]))


def load(options: DataOptions, seed: int) -> Dataset:
    classes = Classes.choose(LABELS, options.classes, options.positive)
    generator = torch.Generator().manual_seed(seed % 2**64)
    is_red = torch.randperm(options.rows, generator=generator) % 2
    x = torch.randn(options.rows, options.dimensions, generator=generator)
    direction = torch.tensor([1.0, -1.0][: options.dimensions]) / math.sqrt(options.dimensions)
    x += (is_red[:, None] - _ORIGIN) * options.gap * direction
    y = torch.tensor(classes.indices(LABELS))[is_red]
    held = held_out(y, options.held_out_fraction(), seed)
    test = Examples(x[held], y[held]) if held.any() else None
    return Dataset(Examples(x[~held], y[~held]), test, classes, PointsPreparation(options.dimensions))
