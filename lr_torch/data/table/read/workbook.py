"""Excel and OpenDocument workbooks, to a grid of cells for each sheet.

A small workbook can unpack to gigabytes, or span billions of cells with one stray far-off cell.

The reader would allocate them all, so a zipped workbook is measured before it is opened.
"""

import io
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from lr_torch.data.compressed import MAX_UNPACKED_BYTES
from lr_torch.data.labels import Label, require_label
from lr_torch.data.table.read.cells import MAX_CELLS, Grid, Habits, cell_text
from lr_torch.errors import InputError

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip file, or the older binary form

_REMEDY = "Save the table as CSV or Parquet, which have no such limit."

_EXCEL_CELL = re.compile(rb'\br="([A-Z]{1,3})(\d{1,9})"[^>/]*>')  # the address of a cell that is not empty
_OPEN_DOCUMENT_TAG = re.compile(rb"<table:(?:covered-)?(table|table-row|table-cell)([\s/][^>]*)?>")
_COUNTS = re.compile(rb'number-([a-z-]+)="(\d{1,18})"')


Merge = tuple[tuple[int, int], tuple[int, int]]  # the row and column of the first cell, and of the last


def read_workbook(data: bytes, source: str, sheet: Label | None) -> list[Grid]:
    """The sheet of this name, or else every visible sheet that has cells."""
    try:
        merges = _measure(data, source)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            every = book.sheet_names
            if sheet is not None:
                names = [sheet if sheet in every else require_label(sheet, every, "data.sheet")]
            else:
                shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
                names = [about.name for about in book.sheets_metadata if (about.typ, about.visible) == shown]
            grids = [
                _grid(book, name, source, None if merges is None else merges[every.index(name)])
                for name in map(str, names)
            ]
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{source} cannot be opened as a workbook: {error}.") from None
    grids = [grid for grid in grids if grid.cells.height]
    if not grids:
        raise InputError(f"{source} is empty.")
    return grids


def _grid(book: CalamineWorkbook, name: str, source: str, merges: list[Merge] | None) -> Grid:
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges is None)
    last_row, last_column = sheet.end or (0, 0)
    _refuse_wide_span(last_row + 1, last_column + 1, source)  # the binary formats are measured only here
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for merge in sheet.merged_cell_ranges if merges is None else merges:
        _fill(rows, merge)
    columns = {str(at): [_text(cell) for cell in column] for at, column in enumerate(zip(*rows, strict=True))}
    return Grid(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), Habits(sheet=name))


def _fill(rows: list[list[Any]], merge: Merge) -> None:
    """A merged cell holds in each of its rows. In a row with numbers, unlike a title, in each column too."""
    (top, left), (bottom, right) = merge
    for row in rows[top : bottom + 1]:
        width = len(row[left : right + 1])
        if width > 1 and not any(isinstance(cell, int | float) for cell in row):
            width = 1
        row[left : left + width] = rows[top][left : left + 1] * width


def _text(cell: Any) -> str | None:
    return cell.value if isinstance(cell, CellError) else cell_text(cell) or None


def _measure(data: bytes, source: str) -> dict[int, list[Merge]] | None:
    """Refuses a workbook past the limits. Gives an OpenDocument's merged cells, which calamine does not."""
    if not data.startswith(b"PK"):
        return None
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            limit = f"The limit is {MAX_UNPACKED_BYTES >> 20:,} MB."
            raise InputError(f"{source} unpacks to {size >> 20:,} MB. {limit} {_REMEDY}")
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                _measure_excel(_chunks(archive, member), source)
        if "content.xml" in archive.namelist():
            return _measure_open_document(_chunks(archive, "content.xml"), source)
    return None


def _refuse_wide_span(height: int, width: int, source: str) -> None:
    if height * width > MAX_CELLS:
        raise InputError(
            f"{source} has a sheet that reaches column {_letters(width)} and row {height:,}. "
            f"The limit is {MAX_CELLS:,} cells. Delete any stray cell out there. {_REMEDY}"
        )


def _chunks(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """Pieces that cut no tag in two. Of a long stretch without tags, only the end is carried over."""
    rest = b""
    with archive.open(member) as xml:
        while piece := xml.read(2**22):
            whole, end, rest = (rest[-(2**16) :] + piece).rpartition(b">")
            yield whole + end


def _measure_excel(chunks: Iterable[bytes], source: str) -> None:
    """By the cells' addresses, as a sheet's declared size may be wrong."""
    height = width = 0
    for addresses in filter(None, map(_EXCEL_CELL.findall, chunks)):
        columns, rows = map(set, zip(*addresses, strict=True))
        height, width = max(height, *map(int, rows)), max(width, *map(_number, columns))
        _refuse_wide_span(height, width, source)


def _measure_open_document(chunks: Iterable[bytes], source: str) -> dict[int, list[Merge]]:
    """This format has no addresses, but says how often each row and cell repeats."""
    merges: dict[int, list[Merge]] = defaultdict(list)
    sheet, row, column, width = -1, 0, 0, 0
    for chunk in chunks:
        for tag, attributes in _OPEN_DOCUMENT_TAG.findall(chunk):
            counts = {name: int(count) for name, count in _COUNTS.findall(attributes)}
            if tag == b"table":
                sheet, row, width = sheet + 1, 0, 0
            elif tag == b"table-row":
                row, column = row + counts.get(b"rows-repeated", 1), 0
            else:
                column += counts.get(b"columns-repeated", 1)
                if b"value-type" in attributes:
                    width = max(width, column)
                    _refuse_wide_span(row, width, source)
                    if b"-spanned" in attributes:
                        down, across = counts.get(b"rows-spanned", 1), counts.get(b"columns-spanned", 1)
                        merges[sheet].append(((row - 1, column - 1), (row + down - 2, column + across - 2)))
    return merges


def _number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))


def _letters(number: int) -> str:
    return _letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""
