"""What a model remembers of its table, and how it reads the next one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from lr_torch.data.dataset import Examples
from lr_torch.data.labels import LEFT_OUT, Classes, listed
from lr_torch.data.options import DataOptions
from lr_torch.data.table.columns import FAR, UNSEEN, CategoryColumn, Column, NumberColumn
from lr_torch.data.table.distinct import read_distinct
from lr_torch.data.table.encoding import encode, in_parallel, is_mostly_zeros
from lr_torch.data.table.read import read_table
from lr_torch.data.table.read.cells import Cells, Habits, Table, counted, unnamed
from lr_torch.data.table.read.names import is_id_like, match_names
from lr_torch.data.table.read.totals import refuse_totals, totals_row
from lr_torch.data.table.target import rare_label_rows, read_labels, read_weights
from lr_torch.errors import InputError, suggestion
from lr_torch.rows.terms import Term
lazy from lr_torch.rows.features import as_features, as_tensor


@dataclass(frozen=True)
class TablePreparation:
    kind: ClassVar[str] = "table"
    has_names: ClassVar[bool] = True
    shape: ClassVar[None] = None

    columns: tuple[Column, ...]
    target: str
    weight: str | None
    ids: tuple[str, ...]
    header: tuple[str, ...]  # every column of the training file, in order
    had_header: bool
    habits: Habits
    missing: tuple[str, ...]  # this and the next two are the `data` options of these names
    encoding: str | None
    complete_cases: bool
    unpenalised: bool  # features are then dense and float64
    filled_cells: int  # in the training rows

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """What each feature means."""
        return tuple(term for column in self.columns for term in column.terms)

    def read(
        self, source: Any, classes: Classes | None = None, options: DataOptions | None = None
    ) -> Examples:
        """Prepare a file or a data frame: every row in order, or with `classes` the rows that can be scored.

        Of `options`, those that say how to read a file are used, such as `decimal` and `sheet`.
        """
        options = options or DataOptions()
        table, found = self._table(source, options, labelled=classes is not None)
        notes = list(table.notes)
        y = weight = None
        if classes is not None:
            target = table[found[self.target]]
            labels = read_distinct(target)
            refuse_totals(table, rare_label_rows(labels))
            y, label_notes = read_labels(target, labels, classes, self.complete_cases)
            table, y = table.keep(y != LEFT_OUT), y[y != LEFT_OUT]
            weight = read_weights(table[found[self.weight]]) if self.weight in found else None
            notes += label_notes
        elif row := totals_row(table):
            notes.append(f"Row {row} looks like a row of totals. Its prediction means nothing.")

        def parse(column: Column) -> tuple[np.ndarray, list[str], np.ndarray]:
            return _parse(column, table[found[column.name]], options.date_order, self.complete_cases)

        values, its_notes, missing = zip(*in_parallel(parse, self.columns, len(table.rows)), strict=True)
        notes += [note for column_notes in its_notes for note in column_notes]
        rows = np.arange(len(table.rows))
        if classes is not None and self.complete_cases:
            rows = np.setdiff1d(rows, np.concatenate(missing))
            notes.append(f"Left out {counted(len(table.rows) - len(rows), 'row')} with a missing cell.")
        else:
            notes += _filled_notes(self.columns, missing)
        if not len(rows):
            raise InputError(f"{table.source} has no row that can be scored. {' '.join(notes)}")
        ids = self._ids(table, found)
        table = replace(table, columns=())  # the text takes more memory than the features will
        unseen, doubtful = np.zeros((2, len(table.rows)), bool)
        for column, its_values in zip(self.columns, values, strict=True):
            if isinstance(column, NumberColumn):
                doubtful |= ~(abs(its_values - column.mean) <= FAR * max(column.reach, 1) * column.scale)
            else:
                unseen |= its_values == UNSEEN
        examples = self.examples(values, rows, y, weight, ids, notes)
        return replace(examples, doubtful=(doubtful | unseen)[rows], unseen=unseen[rows])

    def examples(
        self,
        values: Sequence[np.ndarray],
        rows: np.ndarray,
        y: np.ndarray | None,
        weight: np.ndarray | None,
        ids: dict[str, pl.Series],
        notes: Sequence[str],
    ) -> Examples:
        """These `rows` of parsed columns, labels, weights and ids."""
        sparse = not self.unpenalised and is_mostly_zeros(self.columns, len(rows))
        x = encode(self.columns, values, rows, "float64" if self.unpenalised else "float32", sparse)

        return Examples(
            as_features(x),
            None if y is None else as_tensor(y[rows]),
            None if weight is None else as_tensor(weight[rows]),
            {name: cells if len(cells) == len(rows) else cells.gather(rows) for name, cells in ids.items()},
            tuple(notes),
        )

    def _table(self, source: Any, options: DataOptions, labelled: bool) -> tuple[Table, dict[str, str]]:
        """The table, and its spelling of each of the training file's names that it has."""
        options = replace(
            options,
            missing=[*self.missing, *(options.missing or ())],
            ids=list(self.ids),
        )
        table = read_table(source, options, self.header, replace(self.habits, encoding=self.encoding))
        table = table.without_empty_rows() if labelled else table
        needed = [column.name for column in self.columns] + ([self.target] if labelled else [])
        if not table.has_header or not (self.had_header or match_names(needed, table.names)):
            table = self._named_by_position(table, labelled)
        found = match_names(self.header, table.names)
        if absent := [name for name in needed if name not in found]:
            hint = suggestion(absent[0], [name for name in table.names if name not in found.values()])
            raise InputError(f"{table.source} has no column {listed(absent)}, which the model needs.{hint}")
        return table, found

    def _named_by_position(self, table: Table, labelled: bool) -> Table:
        """Columns with no names are the training file's: all, or all but the target, or just those in use."""
        used = {column.name for column in self.columns}
        layouts = [self.header, tuple(name for name in self.header if name in used or name == self.target)]
        if not labelled:
            layouts[1:] = [tuple(name for name in layout if name != self.target) for layout in layouts]
        names = next((layout for layout in layouts if len(layout) == len(table.names)), None)
        if names is None:
            raise InputError(
                f"{table.source} has {counted(len(table.names), 'column')} and no header that names them. "
                f"The model needs {listed(layouts[-1], 30)}, by name or in this order."
            )
        note = [f"{table.source} has no header. Its columns were taken as {listed(names)}."] * self.had_header
        return replace(table, names=names, notes=(*table.notes, *note))

    def _ids(self, table: Table, found: dict[str, str]) -> dict[str, pl.Series]:
        """The training file's id columns, and any other unused column with an id's name."""
        known = {found.get(name) for name in self.ids}
        used = {
            found.get(name)
            for name in (self.target, self.weight or "", *(column.name for column in self.columns))
        }
        return {
            name: table[name].text()
            for position, name in enumerate(table.names)
            if name in known
            or (
                name not in used
                and is_id_like(name)
                and table.names.count(name) == 1
                and name != unnamed(position)
            )
        }

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        columns = tuple(
            (CategoryColumn if "levels" in one else NumberColumn)(**_tuples(one)) for one in saved["columns"]
        )
        return cls(**{**_tuples(saved), "columns": columns, "habits": Habits(**saved["habits"])})


def _tuples(saved: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in saved.items()}


def _parse(
    column: Column, cells: Cells, date_order: str | None, complete_cases: bool
) -> tuple[np.ndarray, list[str], np.ndarray]:
    """A column's values, what the user should hear, and the positions of the cells that count as missing."""
    if isinstance(column, NumberColumn):
        values, notes = replace(column, date_order=date_order or column.date_order).values(cells)
        return values, notes, np.flatnonzero(np.isnan(values))
    distinct = read_distinct(cells)
    return *column.coded(distinct), np.flatnonzero(complete_cases and distinct.missing())


def _filled_notes(columns: Sequence[Column], missing: Sequence[np.ndarray]) -> list[str]:
    names = [column.name for column, at in zip(columns, missing, strict=True) if len(at)]
    cells = counted(sum(map(len, missing)), "missing cell")
    return [f"Filled {cells} with the training rows' average, in {listed(names)}."] if names else []
