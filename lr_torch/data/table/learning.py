"""Learn each column from the training rows: its kind, then its scale or its levels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lr_torch.data.labels import Label
from lr_torch.data.options import DataOptions
from lr_torch.data.table.cells import Cells, Table
from lr_torch.data.table.columns import CategoryColumn, Column, NumberColumn
from lr_torch.data.table.dates import read_dates
from lr_torch.data.table.distinct import Distinct, read_distinct
from lr_torch.data.table.kinds import Guess, guess_kind
from lr_torch.data.table.names import find_column, find_columns, is_id_like
from lr_torch.data.table.numbers import common_unit, read_numbers
from lr_torch.errors import InputError

MAX_LEVELS = 50_000


@dataclass(frozen=True)
class Roles:
    """What the options say about columns, in the table's own spelling of their names."""

    target: str
    weight: str | None
    candidates: list[str]  # may become features
    chosen: bool  # the candidates were listed one by one, so none is taken for a number id
    ids: list[str]
    categorical: list[str]
    numeric: list[str]
    reference: dict[str, Label]

    @classmethod
    def of(cls, table: Table, options: DataOptions) -> Self:
        assert options.target is not None
        target = find_column(table, options.target, "data.target")
        weight = None if options.weight is None else find_column(table, options.weight, "data.weight")
        features, drop, ids, categorical, numeric = (
            find_columns(table, getattr(options, key), f"data.{key}")
            for key in ("features", "drop", "ids", "categorical", "numeric")
        )
        if target in (*features, weight):
            raise InputError(f"The target {target!r} cannot also be in data.features or data.weight.")
        if both := set(categorical) & set(numeric):
            raise InputError(f"{min(both)!r} is in both data.categorical and data.numeric.")
        others = {target, *drop, *ids, *([] if weight in features else [weight])}
        candidates = [name for name in dict.fromkeys(features or table.names) if name not in others]
        given = (options.reference or {}).items()
        reference = {find_column(table, name, "data.reference"): level for name, level in given}
        return cls(target, weight, candidates, bool(features), ids, categorical, numeric, reference)


@dataclass(frozen=True)
class Parsed:
    """A column's cells in all rows, read as its kind. `content` is None for a column that is left out."""

    name: str
    kind: str
    content: tuple[NumberColumn, np.ndarray] | Distinct | None = None

    def missing(self) -> np.ndarray:
        """(n,) whether each cell is missing."""
        assert self.content is not None
        if isinstance(self.content, Distinct):
            return np.array([not name for name in self.content.names])[self.content.codes]
        return np.isnan(self.content[1])


def parse(table: Table, name: str, train: np.ndarray, roles: Roles, date_order: str | None) -> Parsed:
    cells = table[name]
    if name in roles.categorical:
        guess = Guess("category")
    elif name in roles.numeric:
        guess = Guess("number", common_unit(cells))
    else:
        guess = guess_kind(cells, train, table.has_header and not roles.chosen and is_id_like(name))
    if guess.kind == "category":
        return Parsed(name, guess.kind, _categories(cells))
    if guess.kind == "date":
        dates = read_dates(cells, date_order)
        column = NumberColumn(name, is_date=True, date_order=dates.order or date_order)
        return Parsed(name, guess.kind, (column, dates.values))
    if guess.kind == "number":
        numbers = read_numbers(cells, guess.unit)
        return Parsed(
            name,
            guess.kind,
            (NumberColumn(name, unit=guess.unit, percent="%" in numbers.signs), numbers.values),
        )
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
        filled = int(parsed.missing()[train].sum()) if "" in category.levels else 0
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
    filled = np.count_nonzero(np.isnan(seen_values))
    if filled == len(train) or (not filled and seen_values.min() == seen_values.max()):
        return None
    return Learned(column.fitted(seen_values, weight), values, int(filled), [])


def _categories(cells: Cells) -> Distinct:
    if cells.values.approx_n_unique() < 2 * MAX_LEVELS if len(cells.rows) > 2 * MAX_LEVELS else True:  # type: ignore[operator]
        distinct = read_distinct(cells)
        if len(distinct.names) <= MAX_LEVELS:
            return distinct
    raise InputError(
        f"The column {cells.name!r} has over {MAX_LEVELS:,} categories, which is the limit. "
        "Name it in data.drop, or group its values."
    )
