"""Excel and OpenDocument workbooks, to a grid of cells for each sheet.

A small workbook can unpack to gigabytes, or span billions of cells with one stray far-off cell.

The reader would allocate them all, so a zipped workbook is measured before it is opened.
"""

import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from lr_torch.data.labels import Label, require_label
from lr_torch.data.table.read.cells import Grid, Habits
from lr_torch.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_THREE_DECIMALS = re.compile(r"-?\d{1,3}\.\d{3}")

MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 25_000_000  # in the rectangle from A1 to a sheet's last row and column
_REMEDY = "Save the table as CSV or Parquet, which have no such limit."

_EXCEL_CELL = re.compile(rb'\br="([A-Z]{1,3})(\d{1,9})"[^>/]*>')  # the address of a cell that is not empty
_OPEN_DOCUMENT_TAG = re.compile(rb"<table:(?:covered-)?(table|table-row|table-cell)([\s/][^>]*)?>")
_REPEATS = re.compile(rb'-repeated="(\d{1,18})"')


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


def refuse_huge(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            limit = f"The limit is {MAX_UNPACKED_BYTES >> 20:,} MB."
            raise InputError(f"{path.name} unpacks to {size >> 20:,} MB. {limit} {_REMEDY}")
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml|content\.xml", member):
                reaches = _open_document_reaches if member == "content.xml" else _excel_reaches
                with archive.open(member) as sheet:
                    for height, width in reaches(_chunks(sheet)):
                        refuse_wide_span(height, width, path.name)


def refuse_wide_span(height: int, width: int, source: str) -> None:
    if height * width > MAX_CELLS:
        raise InputError(
            f"{source} has a sheet that reaches column {_letters(width)} and row {height:,}. "
            f"The limit is {MAX_CELLS:,} cells. Delete any stray cell out there. {_REMEDY}"
        )


def _chunks(xml: IO[bytes]) -> Iterator[bytes]:
    """Pieces that cut no tag in two. Of a long stretch without tags, only the end is carried over."""
    rest = b""
    while piece := xml.read(2**22):
        whole, end, rest = (rest[-(2**16) :] + piece).rpartition(b">")
        yield whole + end


def _excel_reaches(chunks: Iterable[bytes]) -> Iterator[tuple[int, int]]:
    """The rows and columns spanned so far, by the cells' addresses: a sheet's declared size may be wrong."""
    height = width = 0
    for addresses in filter(None, map(_EXCEL_CELL.findall, chunks)):
        columns, rows = map(set, zip(*addresses, strict=True))
        height, width = max(height, *map(int, rows)), max(width, *map(_number, columns))
        yield height, width


def _open_document_reaches(chunks: Iterable[bytes]) -> Iterator[tuple[int, int]]:
    """The same for a format that has no addresses, but says how often each row and cell repeats."""
    row = column = width = 0
    for chunk in chunks:
        for tag, attributes in _OPEN_DOCUMENT_TAG.findall(chunk):
            count = int(repeats[1]) if (repeats := _REPEATS.search(attributes)) else 1
            if tag == b"table":
                row = width = 0
            elif tag == b"table-row":
                row, column = row + count, 0
            else:
                column += count
                if b"value-type" in attributes:
                    width = max(width, column)
                    yield row, width


def _number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))


def _letters(number: int) -> str:
    return _letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""
