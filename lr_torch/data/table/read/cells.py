"""Cells on their way from a file to named columns, and which column a name means."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from lr_torch.data.labels import Label, counted, find_label, label_key, listed, numbered, spelling
from lr_torch.data.table.read.quoting import Csv
from lr_torch.errors import InputError, suggestion

MAX_COLUMNS = 16_384  # as in Excel
MAX_CELLS = 25_000_000  # in the forms where a small file can span many empty cells

_THREE_DECIMALS = re.compile(r"-?\d{1,3}\.\d{3}")


@dataclass(frozen=True)
class Habits:
    """How a file was saved. The training file's habits settle what a later file leaves open."""

    separator: str | None = None
    decimal: str | None = None  # "." or ","; None where nothing shows which
    sheet: str | None = None
    encoding: str | None = None  # as the user named it
    letters: str = ""  # those beyond ASCII that this encoding gave, by which it is known again
    subheadings: str = ""  # the cells of the rows of units or questions under the header, one on each line


@dataclass(frozen=True)
class Grid:
    """Every cell of a text file or a sheet, as text or null. Row i is the user's row i + 1."""

    cells: pl.DataFrame
    habits: Habits = Habits()
    text: Csv | None = None  # of a text file


@dataclass(frozen=True)
class Missing:
    """What stands for a missing cell in a column, besides an empty one."""

    words: tuple[str, ...] = ()  # the user's own
    usual: bool = True  # NA and the like

    def among(self, usual: frozenset[str]) -> list[str]:
        """All of them in lower case, given the usual ones for this kind of column."""
        return ["", *(usual if self.usual else ()), *(word.lower() for word in self.words)]


@dataclass(frozen=True)
class Cells:
    """One column: text, or the numbers of a typed file."""

    name: str
    values: pl.Series
    rows: np.ndarray  # the row number that the user sees, for each value
    source: str
    decimal: str | None = "."
    missing: Missing = Missing()
    is_categorical: bool = False  # the frame or file says so, whatever the cells look like

    def take(self, index: np.ndarray) -> Self:
        return replace(self, values=self.values.gather(index), rows=self.rows[index])

    def text(self) -> pl.Series:
        """The cells as text, a whole number without its `.0`."""
        if self.values.dtype.is_float():
            return self.values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return self.values.cast(pl.String)

    def distinct(self) -> tuple[pl.Series, np.ndarray]:
        """The distinct texts in order, with "" for an empty cell, and (n,) which of them each cell has."""
        text = self.text().fill_null("")
        texts = text.unique(maintain_order=True)
        return texts, text.cast(pl.Enum(texts)).to_physical().to_numpy()

    def error(self, index: int | np.integer, problem: str) -> InputError:
        """An error that names a cell and goes on with `problem`."""
        value = (self.text()[int(index)] or "").strip()
        shown = repr(value[:60]) if value else "the empty cell"
        return InputError(f"{self.source}, row {self.rows[index]}, column {self.name!r}: {shown} {problem}")


@dataclass(frozen=True)
class Table:
    """Named columns of equal length."""

    source: str  # names the table in messages
    names: tuple[str, ...]  # as in the header, which may repeat one; `unnamed(position)` where it has none
    columns: tuple[pl.Series, ...]
    rows: np.ndarray
    has_header: bool = True
    habits: Habits = Habits(decimal=".")
    notes: tuple[str, ...] = ()
    categorical: frozenset[int] = frozenset()  # positions of the columns that the frame or file calls so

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
        values, is_categorical = self.columns[position], position in self.categorical
        return Cells(name, values, self.rows, self.source, self.habits.decimal, is_categorical=is_categorical)

    @contextmanager
    def naming_encoding(self) -> Iterator[None]:
        """If an encoding was assumed, it may be the cause of any error about names or labels."""
        try:
            yield
        except InputError as error:
            if "data.encoding" not in self.source or self.source in str(error):
                raise
            raise InputError(f"{self.source}: {error}") from None

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def keep(self, mask: np.ndarray) -> Self:
        if mask.all():
            return self
        kept = pl.Series(mask)
        return replace(
            self, columns=tuple(column.filter(kept) for column in self.columns), rows=self.rows[mask]
        )

    def without_empty_rows(self) -> Self:
        """Such a row gets a prediction, so that they line up with the file, but it is no example."""
        empty = blank_rows(self.columns)
        if empty.all():
            raise InputError(f"{self.source} has no rows of data.")
        if not empty.any():
            return self
        note = f"Left out {counted(empty.sum(), 'empty row')}: {numbered(self.rows[empty])}."
        return self.keep(~empty).noting(note)


def loose(name: str) -> str:
    """The same for `TotalCharges`, `total charges` and `total_charges`."""
    return re.sub(r"[\s_]+", "", label_key(name))


def match_names(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Each wanted name that is among `names`, with its spelling there: the same, or the only loose match."""
    exact = set(names).intersection(wanted)
    spellings: dict[str, set[str]] = {}
    for name in set(names) - exact:
        spellings.setdefault(loose(name), set()).add(name)
    options = {name: {name} if name in exact else spellings.get(loose(name), set()) for name in wanted}
    return {name: min(found) for name, found in options.items() if len(found) == 1}


def find_column(table: Table, wanted: Label, option: str) -> str:
    """The column that the config key `option` gives by name, or else by position."""
    name = spelling(wanted)
    if found := match_names([name], table.names):
        return found[name]
    if isinstance(wanted, bool):
        if (position := find_label(wanted, table.names)) is not None:
            return table.names[position]
    elif re.fullmatch(r"-?\d{1,9}", name, re.ASCII) and -len(table.names) <= int(name) < len(table.names):
        return table.names[int(name)]
    if not table.has_header:
        hint = (
            f" It has no header, so give a position from 0 to {len(table.names) - 1}, or set data.header_row."
        )
    else:
        hint = suggestion(name, table.names) or f" Its columns are {listed(table.names)}."
    raise InputError(f"{option}: {table.source} has no column {name!r}.{hint}")


def find_columns(table: Table, wanted: Sequence[Label] | None, option: str) -> list[str]:
    return [find_column(table, one, option) for one in wanted or ()]


def cell_text(value: Any) -> str:
    """A value of a sheet or a frame, as a clean CSV file would hold it. A number loses no digit."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if not isinstance(value, float | Decimal):
        return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
    text = str(value).removesuffix(".0")
    return f"{text}0" if _THREE_DECIMALS.fullmatch(text) else text  # 1.2340 cannot be taken for 1234


def unnamed(position: int) -> str:
    return f"column_{position}"


def is_blank(values: pl.Series) -> np.ndarray:
    """(n,) whether each cell is empty or holds only spaces."""
    if values.dtype == pl.String:
        return (values.str.strip_chars() == "").fill_null(True).to_numpy()
    return values.is_null().to_numpy()


def blank_rows(columns: Iterable[pl.Series]) -> np.ndarray:
    """(n,) whether a row has no filled cell. Only rows that are blank so far are looked at again."""
    first, *others = sorted(columns, key=lambda column: (column.null_count(), column.dtype == pl.String))
    blank = is_blank(first).copy()
    for column in others:
        if not blank.any():
            break
        blank[blank] = is_blank(column.filter(pl.Series(blank)))
    return blank


def share(mask: pl.Series) -> float:
    return int(mask.sum()) / max(len(mask), 1)


def sample_of(rows: int, most: int) -> np.ndarray:
    """At most `most` positions among so many rows, drawn from all of them and in order."""
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, most), replace=False))
