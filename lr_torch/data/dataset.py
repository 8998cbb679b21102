"""The types that every source of data gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self

from numpy.typing import NDArray
lazy from torch import Tensor

lazy from lr_torch.data.labels import Classes
lazy from lr_torch.rows.features import Features


@dataclass(frozen=True)
class Examples:
    """Prepared rows, on the CPU or mapped from disk."""

    x: Features  # (n, d)
    y: Tensor | None = None  # (n,) class indices, of any integer type; None where no labels came
    weight: Tensor | None = None  # (n,); a row of weight 0 (or False) does not belong to this set
    ids: dict[str, Any] = field(default_factory=dict)  # header -> n values that name the rows to the user
    notes: Sequence[str] = ()  # what the user should hear about how these rows were read
    doubtful: NDArray | None = None  # (n,) bool: a cell was filled in, unseen, or outside the training range
    unseen: NDArray | None = None  # (n,) bool: a level that training never saw, so no interval is known


class Preparation(Protocol):
    """How raw input becomes features. It is learned from the training rows and saved with the model."""

    kind: ClassVar[str]  # names the implementation in a model file

    def read(self, source: Any, classes: Classes | None = None) -> Examples:
        """Prepare a file, a folder or their in-memory equal. With `classes`, read the labels too."""

    def to_json(self) -> dict[str, Any]: ...

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self: ...


@dataclass(frozen=True)
class Dataset:
    train: Examples
    test: Examples | None
    classes: Classes
    preparation: Preparation
