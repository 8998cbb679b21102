"""The first step: from a file or a data frame to a `Table` of named cells. Read `cells.py` first.

file -> Grid       text_file, workbook: every cell, with no meaning yet
Grid -> Table      header: which rows and columns are the table
frame -> Table     frames: data frames and Parquet, which come with names
"""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from lr_torch.data.labels import listed, spelling
from lr_torch.data.options import DataOptions
from lr_torch.data.table.read.cells import Cells, Habits, Table
from lr_torch.data.table.read.frames import PARQUET_SUFFIXES, read_frame, read_parquet
from lr_torch.data.table.read.header import to_table
from lr_torch.data.table.read.names import loose, match_names
from lr_torch.data.table.read.text_file import read_text_file
from lr_torch.data.table.read.workbook import WORKBOOK_SUFFIXES, read_workbook
from lr_torch.errors import InputError
lazy from lr_torch.data.table.numbers import shown_decimal_marks

__all__ = ["Cells", "Habits", "Table", "read_table"]

DECIMAL_MARKS = {"point": ".", "comma": ","}
OPEN_SEPARATORS = (";", "\t")  # files with these come with either decimal mark


def read_table(
    source: Any, options: DataOptions, wanted: Sequence[str] = (), usual: Habits | None = None
) -> Table:
    """Read a table whose header should hold the `wanted` names. `usual` are the training file's habits."""
    usual = usual or Habits()
    if isinstance(source, str | PathLike):
        table = _read_file(Path(source), options, wanted, usual)
    else:
        table = read_frame(source)
    if not len(table.rows):
        raise InputError(f"{table.source} has no rows of data.")
    habits = replace(table.habits, decimal=_decimal_mark(table, options, usual))
    return replace(table, habits=habits, missing=tuple(map(spelling, options.missing or ())))


def _read_file(path: Path, options: DataOptions, wanted: Sequence[str], usual: Habits) -> Table:
    if not path.exists() or path.is_dir():
        raise InputError(f"{path} is a folder, not a table." if path.is_dir() else f"{path} does not exist.")
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return read_parquet(path)
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return to_table(read_text_file(path, options, wanted, usual), path.name, wanted, options.header_row)
    tables = [
        to_table(grid, path.name, wanted, options.header_row) for grid in read_workbook(path, options.sheet)
    ]
    return tables[0] if len(tables) == 1 else _choose_sheet(tables, wanted)


def _choose_sheet(tables: list[Table], wanted: Sequence[str]) -> Table:
    """The largest of the sheets that have the most wanted columns, unless another has the same header."""
    best = max(tables, key=lambda one: (len(match_names(wanted, one.names)), len(one.rows) * len(one.names)))
    header = {loose(name) for name in best.names}
    alike = [one for one in tables if len(one.rows) and {loose(name) for name in one.names} == header]
    if len(alike) > 1:
        sheets = [str(one.habits.sheet) for one in alike]
        raise InputError(f"{best.source} has such a table on the sheets {listed(sheets)}. Set data.sheet.")
    return best.noting(f"Read the sheet {best.habits.sheet!r}. data.sheet overrules.")


def _decimal_mark(table: Table, options: DataOptions, usual: Habits) -> str | None:
    """The mark that settles a column such as 1,234 and 5,678, which reads well with either."""
    if options.decimal:
        return DECIMAL_MARKS[options.decimal]
    shown = shown_decimal_marks(table)
    if len(shown) == 1:
        return shown[0]
    if usual.decimal and usual.separator == table.habits.separator:
        return usual.decimal
    return None if table.habits.separator in OPEN_SEPARATORS else "."
