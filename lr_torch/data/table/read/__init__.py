"""The first step: from a file or a data frame to a `Table` of named cells. Read `cells.py` first.

file -> Grid       text_file (with quoting), workbook: every cell, with no meaning yet
Grid -> Table      header: which rows and columns are the table
frame -> Table     frames: data frames, Parquet and ARFF, which come with names
"""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from lr_torch.data.compressed import is_parquet, open_unpacked
from lr_torch.data.labels import listed
from lr_torch.data.options import DataOptions
from lr_torch.data.table.read.cells import Habits, Table, loose, match_names
from lr_torch.data.table.read.frames import (
    ARFF_SIGNATURE,
    PARQUET_SIGNATURE,
    read_arff,
    read_frame,
    read_parquet,
)
from lr_torch.data.table.read.header import to_table
from lr_torch.data.table.read.text_file import as_utf8, read_text
from lr_torch.data.table.read.workbook import WORKBOOK_SIGNATURES, read_workbook
from lr_torch.errors import InputError
lazy from lr_torch.data.table.numbers import shown_decimal_marks

DECIMAL_MARKS = {"point": ".", "comma": ","}
OPEN_SEPARATORS = (";", "\t")  # files with these come with either decimal mark


def read_table(
    source: Any, options: DataOptions, wanted: Sequence[str] = (), usual: Habits | None = None
) -> Table:
    """Read a table whose header should hold the `wanted` names. `usual` are the training file's habits."""
    if isinstance(source, str | PathLike):
        table = _read_file(Path(source), options, wanted, usual)
    else:
        table = read_frame(source, wanted)
    if not len(table.rows):
        raise InputError(f"{table.source} has no rows of data.")
    habits = replace(table.habits, decimal=_decimal_mark(table, options, usual or Habits()))
    return replace(table, habits=habits)


def _read_file(path: Path, options: DataOptions, wanted: Sequence[str], usual: Habits | None) -> Table:
    """Its first bytes tell a file's form: many an .xls file is text."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if is_parquet(path):
        return read_parquet(path, path.name)
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a table.")
    with open_unpacked(path) as file:
        data = file.read()
    if data.startswith(PARQUET_SIGNATURE):
        return read_parquet(data, path.name)
    if data.startswith(WORKBOOK_SIGNATURES):
        grids = read_workbook(data, path.name, options.sheet)
        tables = [to_table(grid, path.name, wanted, options.header_row, usual) for grid in grids]
        return tables[0] if len(tables) == 1 else _choose_sheet(tables, wanted)
    data, source = as_utf8(data, path.name, options.encoding, usual or Habits())
    if ARFF_SIGNATURE.match(data):
        return read_arff(data.decode(), source)
    grid = read_text(data, source, options, wanted, usual or Habits())
    return to_table(grid, source, wanted, options.header_row, usual)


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
