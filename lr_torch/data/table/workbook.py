"""Excel and OpenDocument workbooks, to a grid of cells for each sheet."""

import re
import zipfile
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from lr_torch.data.labels import Label, require_label
from lr_torch.data.table.cells import Grid, Habits
from lr_torch.data.table.workbook_size import refuse_huge, refuse_wide_span
from lr_torch.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_THREE_DECIMALS = re.compile(r"-?\d{1,3}\.\d{3}")


def read_workbook(path: Path, sheet: Label | None) -> list[Grid]:
    """The sheet of this name, or else every visible sheet that has cells."""
    try:
        refuse_huge(path)
        with CalamineWorkbook.from_path(path) as book:
            if sheet is not None:
                names = [require_label(sheet, book.sheet_names, "data.sheet")]
            else:
                shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
                names = [about.name for about in book.sheets_metadata if (about.typ, about.visible) == shown]
            grids = [_grid(book, name, path.name) for name in names]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name} cannot be opened as a workbook: {error}.") from None
    grids = [grid for grid in grids if grid.cells.height]
    if not grids:
        raise InputError(f"{path.name} is empty.")
    return grids


def _grid(book: CalamineWorkbook, name: str, source: str) -> Grid:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    last_row, last_column = sheet.end or (0, 0)
    refuse_wide_span(last_row + 1, last_column + 1, source)  # the binary formats are measured only here
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    columns = {str(at): [_text(cell) for cell in column] for at, column in enumerate(zip(*rows, strict=True))}
    return Grid(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), Habits(sheet=name))


def _text(cell: Any) -> str | None:
    """A cell as a clean CSV file would hold it. A number loses no digit."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return f"{text}0" if _THREE_DECIMALS.fullmatch(text) else text  # 1.2340 cannot be taken for 1234
    return cell.value if isinstance(cell, CellError) else str(cell) or None
