"""Learn each column from the training rows: its kind, then its scale or its levels."""

from dataclasses import dataclass, replace

import numpy as np

from lr_torch.data.labels import Label
from lr_torch.data.table.columns import CategoryColumn, Column, NumberColumn
from lr_torch.data.table.dates import read_dates
from lr_torch.data.table.distinct import Distinct, read_distinct
from lr_torch.data.table.kinds import Guess, Kind, guess_kind
from lr_torch.data.table.numbers import common_unit, read_numbers
from lr_torch.data.table.read.cells import Table
from lr_torch.data.table.read.names import is_id_like
from lr_torch.data.table.roles import Roles
from lr_torch.errors import InputError

MAX_LEVELS = 50_000


@dataclass(frozen=True)
class Parsed:
    """A column's cells in all rows, read as its kind. `content` is None for a column that is left out."""

    name: str
    kind: Kind
    content: tuple[NumberColumn, np.ndarray] | Distinct | None = None

    def missing(self, rows: int) -> np.ndarray:
        """(rows,) whether each cell is missing, and would matter."""
        if isinstance(self.content, Distinct):
            return self.content.missing()
        return np.zeros(rows, bool) if self.content is None else np.isnan(self.content[1])


def parse(table: Table, name: str, train: np.ndarray, roles: Roles, date_order: str | None) -> Parsed:
    cells = table[name]
    if name in roles.categorical or (cells.is_categorical and name not in roles.numeric):
        guess = Guess("category")
    elif name in roles.numeric:
        guess = Guess("number", common_unit(cells))
    else:
        guess = guess_kind(cells, train, table.has_header and not roles.chosen and is_id_like(name))
    if guess.kind == "category":
        return Parsed(name, guess.kind, read_distinct(cells, MAX_LEVELS))
    if guess.kind == "date":
        dates = read_dates(cells, date_order)
        column = NumberColumn(name, is_date=True, date_order=dates.order or date_order)
        return Parsed(name, guess.kind, (column, dates.values))
    if guess.kind == "number":
        numbers = read_numbers(cells, guess.unit)
        column = NumberColumn(name, unit=guess.unit, percent="%" in numbers.signs, currency=numbers.currency)
        return Parsed(name, guess.kind, (column, numbers.values))
    return Parsed(name, guess.kind)


@dataclass(frozen=True)
class Learned:
    column: Column
    values: np.ndarray  # (n,) for all rows: numbers, or level codes
    filled: int  # missing cells in the training rows
    notes: list[str]


def learn(
    parsed: Parsed, train: np.ndarray, weight: np.ndarray | None, reference: Label | None
) -> Learned | None:
    """None for a column that is the same in every training row. `weight` is that of the training rows."""
    if isinstance(parsed.content, Distinct):
        seen = replace(parsed.content, codes=parsed.content.codes[train])
        category = CategoryColumn.fitted(parsed.name, seen, weight, reference)
        filled = int(seen.missing().sum()) if "" in category.levels else 0
        codes, notes = category.coded(parsed.content)
        return Learned(category, codes, filled, notes) if len(category.levels) > 1 else None
    if parsed.content is None:
        return None
    if reference is not None:
        raise InputError(
            f"data.reference: {parsed.name!r} is read as numbers. Name it in data.categorical too."
        )
    column, values = parsed.content
    seen_values = values[train]
    filled = int(np.isnan(seen_values).sum())
    if filled == len(train) or (not filled and seen_values.min() == seen_values.max()):
        return None
    return Learned(column.fitted(seen_values, weight), values, filled, [])
