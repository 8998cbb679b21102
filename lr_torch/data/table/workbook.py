"""Excel and OpenDocument workbooks, to a grid of cells for each sheet."""

import re
import zipfile
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from lr_torch.data.labels import Label, require_label
from lr_torch.data.table.cells import Grid, Habits
from lr_torch.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 25_000_000  # in the rectangle from A1 to a sheet's last row and column
TOO_LARGE = "Save the table as CSV or Parquet, which have no such limit."

_CELL_ADDRESS = re.compile(rb'\br="([A-Z]{1,3})(\d{1,9})"[^>/]*>')  # of a cell that is not empty
_THREE_DECIMALS = re.compile(r"-?\d{1,3}\.\d{3}")


def read_workbook(path: Path, sheet: Label | None) -> list[Grid]:
    """The sheet of this name, or else every visible sheet that has cells."""
    try:
        _refuse_huge(path)
        with CalamineWorkbook.from_path(path) as book:
            if sheet is not None:
                names = [require_label(sheet, book.sheet_names, "data.sheet")]
            else:
                shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
                names = [about.name for about in book.sheets_metadata if (about.typ, about.visible) == shown]
            grids = [_grid(book, name) for name in names]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name} cannot be opened as a workbook: {error}.") from None
    grids = [grid for grid in grids if grid.cells.height]
    if not grids:
        raise InputError(f"{path.name} is empty.")
    return grids


def _grid(book: CalamineWorkbook, name: str) -> Grid:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    columns = {str(at): [_text(cell) for cell in column] for at, column in enumerate(zip(*rows, strict=True))}
    return Grid(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), Habits(sheet=name))


def _text(cell: Any) -> str | None:
    """A cell as a clean CSV file would hold it. A number loses no digit."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return f"{text}0" if _THREE_DECIMALS.fullmatch(text) else text  # 1.2340 cannot be taken for 1234
    return cell.value if isinstance(cell, CellError) else str(cell) or None


def _refuse_huge(path: Path) -> None:
    """A small workbook can unpack to gigabytes, or span billions of cells with one stray far-off cell."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            limit = f"The limit is {MAX_UNPACKED_BYTES >> 20:,} MB."
            raise InputError(f"{path.name} unpacks to {size >> 20:,} MB. {limit} {TOO_LARGE}")
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                _refuse_wide_span(archive, member, path.name)


def _refuse_wide_span(archive: zipfile.ZipFile, member: str, source: str) -> None:
    """Go by the cells' own addresses: the size that a sheet declares may be wrong."""
    height, last_column = 0, b"A"
    with archive.open(member) as sheet:
        while chunk := sheet.read(2**22) + sheet.readline(2**10):
            if addresses := _CELL_ADDRESS.findall(chunk):
                letters, numbers = zip(*addresses, strict=True)
                height = max(height, *map(int, set(numbers)))
                last_column = max(last_column, *set(letters), key=lambda name: (len(name), name))
            width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(last_column[::-1]))
            if height * width > MAX_CELLS:
                raise InputError(
                    f"{source} has a sheet that reaches column {last_column.decode()} and row {height:,}. "
                    f"The limit is {MAX_CELLS:,} cells. Delete any stray cell out there. {TOO_LARGE}"
                )
