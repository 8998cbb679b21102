"""Cells on their way from a file to named columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from lr_torch.errors import InputError

MAX_COLUMNS = 16_384  # as in Excel


@dataclass(frozen=True)
class Habits:
    """How a file was saved. The training file's habits settle what a later file leaves open."""

    separator: str | None = None
    decimal: str | None = None  # "." or ","; None where nothing shows which
    sheet: str | None = None


@dataclass(frozen=True)
class Grid:
    """Every cell of a text file or a sheet, as text or null. Row i is the user's row i + 1."""

    cells: pl.DataFrame
    habits: Habits
    count_cells: Callable[[np.ndarray], list[int]] | None = None  # in a text file's rows, as written
    rest: pl.DataFrame | None = None  # a long file's further rows, in which a column may be numbers


@dataclass(frozen=True)
class Cells:
    """One column: text, or the numbers of a typed file."""

    name: str
    values: pl.Series
    rows: np.ndarray  # the row number that the user sees, for each value
    source: str
    decimal: str | None = "."
    missing: tuple[str, ...] = ()  # the user's own words for a missing cell
    is_categorical: bool = False  # the frame or file says so, whatever the cells look like

    def take(self, index: np.ndarray) -> Self:
        return replace(self, values=self.values.gather(index), rows=self.rows[index])

    def text(self) -> pl.Series:
        """The cells as text, a whole number without its `.0`."""
        if self.values.dtype.is_float():
            return self.values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return self.values.cast(pl.String)

    def error(self, index: int | np.integer, problem: str) -> InputError:
        """An error that names a cell and goes on with `problem`."""
        value = (self.text()[int(index)] or "").strip()
        shown = repr(value[:60]) if value else "the empty cell"
        return InputError(f"{self.source}, row {self.rows[index]}, column {self.name!r}: {shown} {problem}")


@dataclass(frozen=True)
class Table:
    """Named columns of equal length, with no blank row."""

    source: str  # names the table in messages
    names: tuple[str, ...]  # as in the header, which may repeat one; `unnamed(position)` where it has none
    columns: tuple[pl.Series, ...]
    rows: np.ndarray
    has_header: bool = True
    habits: Habits = Habits(decimal=".")
    missing: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name, []).append(position)
        return positions

    def __getitem__(self, name: str) -> Cells:
        position, *others = self._positions[name]
        if others:
            raise InputError(f"{self.source} has more than one column named {name!r}. Rename all but one.")
        values = self.columns[position]
        return Cells(name, values, self.rows, self.source, self.habits.decimal, self.missing)

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def keep(self, mask: np.ndarray) -> Self:
        if mask.all():
            return self
        kept = pl.Series(mask)
        return replace(
            self, columns=tuple(column.filter(kept) for column in self.columns), rows=self.rows[mask]
        )


def unnamed(position: int) -> str:
    return f"column_{position}"


def is_blank(values: pl.Series) -> np.ndarray:
    """(n,) whether each cell is empty or holds only spaces."""
    if values.dtype == pl.String:
        return (values.str.strip_chars() == "").fill_null(True).to_numpy()
    return values.is_null().to_numpy()


def share(mask: pl.Series) -> float:
    return int(mask.sum()) / max(len(mask), 1)


def spread(index: np.ndarray, most: int) -> np.ndarray:
    """At most `most` members of `index`, drawn from all of it and in their order."""
    if len(index) <= most:
        return index
    return index[np.sort(np.random.default_rng(0).choice(len(index), most, replace=False))]


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
