"""The `points` source: two round Gaussian clouds, blue and red, to watch the model learn on.

Each has a standard deviation of 1, and their means are `gap` apart. So they overlap, and no boundary
gets fewer than Phi(-gap / 2) of new points wrong.
"""

import math
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch

from lr_torch.data.arrays import ArraysPreparation
from lr_torch.data.dataset import Dataset, Examples, NumberedTerms, Unnamed
from lr_torch.data.labels import Classes
from lr_torch.data.options import DataOptions
from lr_torch.rows.splits import held_out
lazy from lr_torch.data.table.levels import read_levels
lazy from lr_torch.data.table.numbers import read_numbers
lazy from lr_torch.data.table.read import read_table
lazy from lr_torch.data.table.read.cells import find_column
lazy from lr_torch.data.table.target import read_labels

LABELS = ("blue", "red")
_ORIGIN = 0.3  # of the way from blue to red. Off the middle, so that the bias has something to learn too


@dataclass(frozen=True)
class PointsPreparation(Unnamed):
    kind: ClassVar[str] = "points"

    dimensions: int

    @property
    def terms(self) -> NumberedTerms:
        return NumberedTerms(self.dimensions)

    def read(
        self, source: Any, classes: Classes | None = None, options: DataOptions | None = None
    ) -> Examples:
        """A table with the columns x1, x2 and, for scores, label. Or arrays."""
        is_file = (
            isinstance(source, str | PathLike) and Path(source).suffix != ".npy" and Path(source).is_file()
        )
        if not (is_file or hasattr(source, "columns") or isinstance(source, dict)):
            return ArraysPreparation(self.dimensions).read(source, classes)
        names = ["x1", "x2"][: self.dimensions] + ["label"] * (classes is not None)
        table = read_table(source, options or DataOptions(), names)
        wanted = names if table.has_header else range(len(names))
        columns = [table[find_column(table, name, "Points")] for name in wanted]
        x = np.column_stack([read_numbers(cells).values for cells in columns[: self.dimensions]])
        for row, column in np.argwhere(np.isnan(x))[:1]:
            raise columns[column].error(row, "is missing.")
        if classes is None:
            return Examples(torch.from_numpy(x))
        y, _ = read_labels(columns[-1], read_levels(columns[-1]), classes, False)
        return Examples(torch.from_numpy(x), torch.from_numpy(y))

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
