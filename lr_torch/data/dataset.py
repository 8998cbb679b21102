"""The types that every source of data gives."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, Protocol, Self

from numpy.typing import NDArray
from torch import Tensor

from lr_torch.data.labels import Classes
from lr_torch.data.options import DataOptions
from lr_torch.rows.features import Features
from lr_torch.rows.processes import Group
from lr_torch.rows.terms import Term

type Shape = tuple[int, int, int]  # of a picture: channels (1 or 3), height, width


@dataclass(frozen=True)
class Examples:
    """Prepared rows, on the CPU or mapped from disk."""

    x: Features  # (n, d)
    y: Tensor | None = None  # (n,) class indices, of any integer type; None where no labels came
    weight: Tensor | None = None  # (n,); a row of weight 0 (or False) does not belong to this set
    ids: dict[str, Any] = field(default_factory=dict)  # header -> n values that name the rows to the user
    notes: Sequence[str] = ()  # what the user should hear about how these rows were read
    doubtful: NDArray | None = None  # (n,) bool: a cell was filled in, unseen, or outside the training range
    doubtful_columns: Sequence[str] = ()  # that hold such a cell
    unseen: NDArray | None = None  # (n,) bool: a level that training never saw, so no interval is known


class Preparation(Protocol):
    """How raw input becomes features. It is learned from the training rows and saved with the model."""

    kind: ClassVar[str]  # names the implementation in a model file
    has_names: ClassVar[bool]  # whether the terms are the user's own columns, and not just numbered

    @property
    def terms(self) -> Sequence[Term]:
        """What each feature means. Without names there may be 100 million, so look up only those needed."""

    @property
    def shape(self) -> Shape | None:
        """How the features lie as a picture, if they are pixels."""

    @property
    def target(self) -> str | None:
        """What the labels are called, if they have a name."""

    @property
    def filled_cells(self) -> int:
        """How many missing cells of the training rows were filled in."""

    def read(
        self, source: Any, classes: Classes | None = None, options: DataOptions | None = None
    ) -> Examples:
        """Prepare a file, a folder or their in-memory equal. With `classes`, read the labels too.

        `options` settle what a table's file leaves open, such as `decimal` and `sheet`.
        """

    def to_json(self) -> dict[str, Any]: ...

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self: ...


class Unnamed:
    """The part of a `Preparation` that is the same for each dataclass whose input has no named columns."""

    has_names: ClassVar[bool] = False
    shape: Shape | None = None
    target: str | None = None
    filled_cells = 0

    def to_json(self: Any) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class NumberedTerms(Sequence[Term]):
    """x1, x2 and so on, each made when it is asked for."""

    width: int
    first: int = 1

    def __len__(self) -> int:
        return self.width

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[one] for one in range(self.width)[position]]
        name = f"x{self.first + range(self.width)[position]}"
        return Term(name, name)


@dataclass(frozen=True)
class Dataset:
    train: Examples
    test: Examples | None
    classes: Classes
    preparation: Preparation

    def share(self, group: Group) -> Dataset:
        """This process's share of both sets."""
        if group is None:
            return self
        return replace(
            self, train=_share_of(self.train, group), test=self.test and _share_of(self.test, group)
        )


def share(rows: int, group: Group) -> slice:
    """This process's rows. Shares differ by at most one row, none is padded, and some may be empty."""
    rank, size = (0, 1) if group is None else (group.rank(), group.size())
    return slice(rows * rank // size, rows * (rank + 1) // size)


def _share_of(examples: Examples, group: Group) -> Examples:
    mine = share(len(examples.x), group)
    return replace(
        examples,
        x=examples.x[mine],
        y=None if examples.y is None else examples.y[mine],
        weight=None if examples.weight is None else examples.weight[mine],
        ids={header: values[mine] for header, values in examples.ids.items()},
    )
