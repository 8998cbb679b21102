"""What a model remembers of its table, and how that turns the next one into features."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import cached_property, reduce
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
lazy from scipy.sparse import csr_array, vstack

from lr_torch.data.dataset import Examples
from lr_torch.data.labels import LEFT_OUT, Classes, counted, listed, spelling
from lr_torch.data.options import DataOptions
from lr_torch.data.table.columns import CategoryColumn, Column, Entry, NumberColumn, Reading
from lr_torch.data.table.kinds import is_id_like
from lr_torch.data.table.read import read_table
from lr_torch.data.table.read.cells import Cells, Habits, Missing, Table, find_column, match_names, unnamed
from lr_torch.data.table.target import distinct_labels, example_rows, read_labels
from lr_torch.data.table.totals import totals_row
from lr_torch.errors import InputError, suggestion
from lr_torch.rows.features import as_features, as_tensor
from lr_torch.rows.terms import Term

BLOCK_ROWS = 8_000
SPARSE_FROM_CELLS = 2**22
SPARSE_FROM_RATIO = 8  # features for each one that is set in a row


@dataclass(frozen=True)
class TablePreparation:
    kind: ClassVar[str] = "table"
    has_names: ClassVar[bool] = True
    shape: ClassVar[None] = None

    columns: tuple[Column, ...]
    target: str
    missing_labels: Missing
    weight: str | None
    ids: tuple[str, ...]
    header: tuple[str, ...]  # every column of the training file, in order
    had_header: bool
    habits: Habits
    complete_cases: bool
    unpenalised: bool  # features are then dense and float64
    filled_cells: int  # in the training rows
    strict: bool = True  # a cell's decimal mark and date order never follow from the other rows of its file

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
        marks = missing_marks(table, options)

        def cells_of(name: str, saved: Missing) -> Cells:
            more = marks.get(found[name], Missing())
            missing = Missing(saved.words + more.words, saved.usual and more.usual)
            return replace(table[found[name]], missing=missing)

        y = weight = None
        if classes is not None:
            table, weight = example_rows(table, found[self.target], found.get(self.weight or ""))
            target = cells_of(self.target, self.missing_labels)
            y, label_notes = read_labels(target, distinct_labels(target), classes, self.complete_cases)
            kept = y != LEFT_OUT
            table, y = table.keep(kept).noting(*label_notes), y[kept]
            weight = None if weight is None else weight[kept]
        elif row := totals_row(table):
            table = table.noting(f"Row {row} looks like a row of totals. Its prediction means nothing.")

        def read_column(column: Column) -> Reading:
            return self._read_column(column, cells_of(column.name, column.missing), options, source)

        readings = in_parallel(read_column, self.columns, len(table.rows))
        rows = np.arange(len(table.rows))
        notes = [*table.notes, *(line for one in readings for line in one.notes)]
        if classes is not None and self.complete_cases:
            rows = rows[~in_any(one.missing for one in readings)]
            notes.append(f"Left out {counted(len(table.rows) - len(rows), 'row')} with a missing cell.")
        else:
            notes += _filled_notes(readings)
        if not len(rows):
            raise InputError(f"{table.source} has no row that can be scored. {' '.join(notes)}")
        ids = self._ids(table, found)
        table = replace(table, columns=())  # the text takes more memory than the features will
        return replace(
            self.examples(readings, rows, y, None if weight is None else weight[rows], ids, notes),
            doubtful=in_any(one.doubtful for one in readings)[rows],
            doubtful_columns=[one.column.name for one in readings if np.any(one.doubtful)],
            unseen=in_any(one.unseen for one in readings)[rows],
        )

    def _read_column(self, column: Column, cells: Cells, options: DataOptions, source: Any) -> Reading:
        takes_saved_mark = self.strict and not options.decimal
        if isinstance(column, NumberColumn):
            if takes_saved_mark:  # but a file in other habits leaves 1,234 open
                is_alike = self.habits.decimal in (None, cells.decimal) or cells.decimal == column.decimal
                cells = replace(cells, decimal=column.decimal if is_alike else None)
            column = replace(column, date_order=options.date_order or column.date_order)
            return column.read(cells, self.strict)
        if self.strict and hasattr(source, "iloc"):
            column.refuse_levels_lost_by_pandas(cells)
        return column.read(replace(cells, decimal=self.habits.decimal) if takes_saved_mark else cells)

    def examples(
        self,
        readings: Sequence[Reading],
        rows: np.ndarray,
        y: np.ndarray | None,
        weight: np.ndarray | None,
        ids: dict[str, pl.Series],
        notes: Iterable[str],
    ) -> Examples:
        """These `rows` of the columns' values, the labels and the ids. `weight` is that of these rows."""
        width = sum(column.width for column in self.columns)
        mostly_zeros = len(rows) * width > SPARSE_FROM_CELLS and width > SPARSE_FROM_RATIO * len(self.columns)
        dtype = "float64" if self.unpenalised else "float32"
        return Examples(
            as_features(_encode(readings, rows, dtype, mostly_zeros and not self.unpenalised)),
            None if y is None else as_tensor(y[rows]),
            None if weight is None else as_tensor(weight),
            {name: cells if len(cells) == len(rows) else cells.gather(rows) for name, cells in ids.items()},
            tuple(notes),
        )

    def _table(self, source: Any, options: DataOptions, labelled: bool) -> tuple[Table, dict[str, str]]:
        """The table, and its spelling of each of the training file's names that it has."""
        table = read_table(source, options, self.header, self.habits)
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
        used = set(map(found.get, (self.target, self.weight or "", *(one.name for one in self.columns))))
        others = [name for at, name in enumerate(table.names) if name not in used and name != unnamed(at)]
        known |= {name for name in others if is_id_like(name) and table.names.count(name) == 1}
        return {name: table[name].text() for name in table.names if name in known}

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        def fields(saved: dict[str, Any], **parts: Any) -> dict[str, Any]:
            return {key: tuple(one) if isinstance(one, list) else one for key, one in saved.items()} | parts

        def column(saved: dict[str, Any]) -> Column:
            kind = CategoryColumn if "levels" in saved else NumberColumn
            return kind(**fields(saved, missing=Missing(**fields(saved["missing"]))))

        columns, habits = tuple(map(column, saved["columns"])), Habits(**saved["habits"])
        marks = Missing(**fields(saved["missing_labels"]))
        return cls(**fields(saved, columns=columns, habits=habits, missing_labels=marks))


def from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    """The settings that read a table as a model of format 1 did.

    `NA` was a level, and `none` a missing number. The range was saved as the farthest row's distance.
    """
    saved, columns = dict(saved), []
    words = saved.pop("missing")
    saved["habits"] = saved["habits"] | {"encoding": saved.pop("encoding")}
    for column in map(dict, saved["columns"]):
        if "levels" in column:
            columns.append(column | {"missing": {"words": words, "usual": False}})
        else:
            reach = column.pop("reach", 3.0) * column["scale"] * (1 + 1e-9)
            limits = {"low": column["mean"] - reach, "high": column["mean"] + reach}
            columns.append(column | limits | {"missing": {"words": [*words, "none"]}})
    return saved | {"columns": columns, "missing_labels": {"words": words}, "strict": False}


def missing_marks(table: Table, options: DataOptions) -> dict[str, Missing]:
    """What `data.missing` says of each column that it applies to."""
    if isinstance(options.missing, dict):
        given = {find_column(table, name, "data.missing"): words for name, words in options.missing.items()}
    else:
        given = {} if options.missing is None else dict.fromkeys(table.names, options.missing)
    return {name: Missing(tuple(map(spelling, words)), usual=bool(words)) for name, words in given.items()}


def in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], rows: int
) -> list[Result]:
    """`function` of each item, in threads if the table is long. NumPy and polars release the GIL."""
    if rows <= BLOCK_ROWS:
        return [function(item) for item in items]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(function, items))


def in_any(masks: Iterable[Any]) -> np.ndarray:
    return reduce(np.logical_or, masks)


def _filled_notes(readings: list[Reading]) -> list[str]:
    numbers = [one for one in readings if isinstance(one.column, NumberColumn)]
    filled = {one.column.name: count for one in numbers if (count := (one.missing & one.doubtful).sum())}
    cells = counted(sum(filled.values()), "missing cell")
    return [f"Filled {cells} with the training rows' average, in {listed([*filled])}."] if filled else []


def _encode(readings: Sequence[Reading], rows: np.ndarray, dtype: str, sparse: bool) -> Any:
    """(len(rows), features): a NumPy array or a SciPy CSR matrix of these rows of each column's values."""
    *offsets, width = np.cumsum([0, *(one.column.width for one in readings)]).tolist()
    starts = range(0, max(len(rows), 1), BLOCK_ROWS)

    def entries(start: int) -> Iterator[Entry]:
        block = rows[start : start + BLOCK_ROWS]
        for one, offset in zip(readings, offsets, strict=True):
            for at, features, entry in one.column.entries(one.values[block], sparse):
                yield at, features + offset, entry

    def sparse_block(start: int) -> Any:
        every_row = np.arange(min(BLOCK_ROWS, len(rows) - start))
        triples = [
            np.broadcast_arrays(every_row[at], features, entry) for at, features, entry in entries(start)
        ]
        at, features, entry = (np.concatenate(parts, axis=None) for parts in zip(*triples, strict=True))
        where = at.astype(np.int32), features.astype(np.int32)
        return csr_array((entry.astype(dtype), where), (len(every_row), width))

    def fill(start: int) -> None:
        block = x[start : start + BLOCK_ROWS]
        for at, features, entry in entries(start):
            block[at, features] = entry

    if sparse:
        return vstack(in_parallel(sparse_block, starts, len(rows)), format="csr")
    x = np.zeros((len(rows), width), dtype)
    in_parallel(fill, starts, len(rows))
    return x
