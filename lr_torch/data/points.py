"""The `points` source: two round Gaussian clouds, blue and red, to watch the model learn on.

Each has a standard deviation of 1, and their means are `gap` apart. So they overlap, and no boundary
gets fewer than Phi(-gap / 2) of new points wrong.
"""

import math
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import torch

from lr_torch.data.dataset import Dataset, Examples
from lr_torch.data.labels import Classes
from lr_torch.data.options import DataOptions
from lr_torch.errors import InputError
from lr_torch.splits import held_out

LABELS = ("blue", "red")


@dataclass(frozen=True)
class PointsPreparation:
    kind: ClassVar[str] = "points"

    dimensions: int

    def read(self, source: Any, classes: Classes | None = None) -> Examples:
        raise NotImplementedError

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return cls(saved["dimensions"])


def load(options: DataOptions, seed: int) -> Dataset:
    classes = Classes.choose(LABELS, options.classes, options.positive)
    generator = torch.Generator().manual_seed(seed % 2**64)
    is_red = torch.randperm(options.rows, generator=generator) % 2
    x = torch.randn(options.rows, options.dimensions, generator=generator)
    # Blue is centred on the origin and red is not, so the bias has something to learn too.
    x += is_red[:, None] * options.gap / math.sqrt(options.dimensions)
    y = torch.tensor(classes.indices(LABELS))[is_red]
    held = held_out(y, options.held_out_fraction(), seed)
    test = Examples(x[held], y[held]) if held.any() else None
    return Dataset(Examples(x[~held], y[~held]), test, classes, PointsPreparation(options.dimensions))
