"""CSV, TSV and space-separated text, to a grid of cells."""

import csv
import io
import logging
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
lazy from bs4.dammit import UnicodeDammit
lazy from clevercsv import Detector

from lr_torch.data.options import DataOptions
from lr_torch.data.table.read.cells import MAX_COLUMNS, Grid, Habits
from lr_torch.data.table.read.names import is_id_like, loose
from lr_torch.errors import InputError

SEPARATORS = (",", ";", "\t", "|", " ")
NO_SEPARATOR = "\x1f"
SEPARATOR_NAMES = {"tab": "\t", "space": " "}
HEAD_BYTES = 2**20
# What the search for the separator sees. Its time grows with both.
SAMPLE_LINES = 30
SAMPLE_CHARACTERS = 6_000
CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x19]")
TOP_ROWS = 100  # titles and the header are among these

# As a number is written back. A cell such as 007 has to stay text.
_WHOLE = r"^(0|-?[1-9]\d{0,17})$"
_DECIMAL = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d+)?$"


def read_text_file(path: Path, options: DataOptions, wanted: Sequence[str], usual: Habits) -> Grid:
    data = _as_utf8(path.read_bytes(), options.encoding)
    if not data or data.isspace():
        raise InputError(f"{path.name} is empty.")
    if len(CONTROL_BYTE.findall(data[:4096])) > len(data[:4096]) / 50:
        raise InputError(f"{path.name} is not a table in text. Save it as CSV, .xlsx or .parquet.")
    head = data[:HEAD_BYTES].decode(errors="ignore")
    given = SEPARATOR_NAMES.get(options.separator or "", options.separator)
    separator = given or _separator(head, wanted, usual)
    if not _is_padded(data, head, separator):
        width = max(line.count(separator) for line in _unquoted(head).split("\n")) + 1
        # The fast parser takes neither a quote inside a cell nor a row longer than those of the head.
        with suppress(pl.exceptions.PolarsError):
            return _grid(data, separator, width, path.name, options, usual)
    data, width = _rewritten(data, separator, path.name)
    return _grid(data, separator, width, path.name, options, usual)


def _grid(data: bytes, separator: str, width: int, source: str, options: DataOptions, usual: Habits) -> Grid:
    if width > MAX_COLUMNS:
        raise InputError(f"{source} has {width:,} columns. The limit is {MAX_COLUMNS:,}.")

    def parse(part: bytes, schema: pl.Schema, skip_lines: int = 0) -> pl.DataFrame:
        layout: dict[str, Any] = {"has_header": False, "separator": separator, "missing_columns": "insert"}
        return pl.read_csv(part, schema=schema, skip_lines=skip_lines, **layout)

    text = pl.Schema({str(position): pl.String for position in range(width)})
    habits, count_cells = Habits(separator), partial(_count_cells, data, separator)
    head = data[: data.rfind(b"\n", 0, HEAD_BYTES) + 1]
    lines = head.count(b"\n")
    is_long = len(data) > 4 * HEAD_BYTES and lines > 2 * TOP_ROWS + (options.header_row or 0)
    takes_point = separator == "," and options.decimal != "comma" and usual.decimal != ","
    if not (is_long and takes_point and head.count(b'"') % 2 == 0):
        return Grid(parse(data, text), habits, count_cells)
    cells, ids = parse(head, text), {loose(str(name)) for name in options.ids or ()}
    return Grid(cells, habits, count_cells, read_rest(cells, ids, partial(parse, data, skip_lines=lines)))


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    """UTF-8 with no byte-order mark, no NUL padding, and a line feed at the end of each line."""
    if not data.isascii():
        logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of any file that is not text
        decoded = UnicodeDammit(data, user_encodings=["utf-8", encoding or "windows-1252"])
        data = (decoded.unicode_markup or "").encode()
    if b"\0" in data:
        data = data.replace(b"\0", b"")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def _separator(head: str, wanted: Sequence[str], usual: Habits) -> str:
    """The separator that a first line of wanted names shows, or else the one that fits the rows best."""
    lines = [line.strip(" ") for line in head.split("\n") if line.strip()][:SAMPLE_LINES]
    known = {loose(name) for name in wanted}
    if _is_one_column(lines, known):
        return NO_SEPARATOR
    first = lines[0].replace('"', "").split(usual.separator) if lines and usual.separator else []
    if usual.separator and len(first) > 1 and known.issuperset(map(loose, first)):
        return usual.separator

    sample = "\n".join(line[: SAMPLE_CHARACTERS // 2] for line in lines)[:SAMPLE_CHARACTERS]
    dialect = Detector().detect(sample, delimiters=dict.fromkeys([*SEPARATORS, usual.separator or ","]))
    return (dialect and dialect.delimiter) or ","


def _is_padded(data: bytes, head: str, separator: str) -> bool:
    """Whether there are spaces that would change how the fast parser splits a line."""
    if separator != " ":
        return f'{separator} "' in head
    return data[:1] == b" " or any(padding in data for padding in (b"  ", b"\n ", b" \n", b"\t"))


def _is_one_column(lines: list[str], wanted: set[str]) -> bool:
    """Whether the first line is a wanted name, and is no title above a header that holds more of them."""
    below = (cell for line in lines[1:] for cell in re.split(r'[,;|\t"]', line) + line.split())
    return bool(lines) and loose(lines[0].strip('"')) in wanted and wanted.isdisjoint(map(loose, below))


def _unquoted(text: str) -> str:
    return re.sub(r'"[^"]*(?:"|$)', "", text)


def _rewritten(data: bytes, separator: str, source: str) -> tuple[bytes, int]:
    """The same rows in strict CSV, and the length of the longest."""
    text = (
        re.sub(rf'" +(?=[{re.escape(separator)}\n])', '"', data.decode())
        if separator != " "
        else data.decode()
    )
    lines = (line.strip(" \t\n") + "\n" if separator == " " else line for line in io.StringIO(text))
    strict = io.StringIO()
    writer = csv.writer(strict, delimiter=separator, lineterminator="\n")
    count, width = 0, 1
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            writer.writerow(row)
            count, width = count + 1, max(width, len(row))
    except csv.Error as error:
        raise InputError(f"{source}, row {count + 1}: a quotation mark is out of place ({error}).") from None
    return strict.getvalue().encode(), width


def _count_cells(data: bytes, separator: str, rows: np.ndarray) -> list[int]:
    """How many cells each of these rows has. The parser pads a short row without a word."""
    raw = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(raw == ord("\n"))
    if b'"' in data:
        ends = ends[np.searchsorted(np.flatnonzero(raw == ord('"')), ends) % 2 == 0]
    bounds = np.concatenate([[-1], ends, [len(data)]])
    spans = zip(bounds[rows].tolist(), bounds[rows + 1].tolist(), strict=True)
    return [_unquoted(data[start + 1 : end].decode()).count(separator) + 1 for start, end in spans]


def read_rest(
    head: pl.DataFrame, ids: Collection[str], parse: Callable[[pl.Schema], pl.DataFrame]
) -> pl.DataFrame:
    """The rows below `head`, with its plain number columns as numbers if they go on so, or else as text."""
    try:
        return parse(pl.Schema({column.name: _type(column, ids) for column in head}))
    except pl.exceptions.ComputeError:
        return parse(head.schema)


def _type(column: pl.Series, ids: Collection[str]) -> type[pl.DataType]:
    below = column[TOP_ROWS:].drop_nulls()
    if not len(below) or not below.str.contains(_DECIMAL).all():
        return pl.String
    words = column[:TOP_ROWS].filter(~column[:TOP_ROWS].str.contains(_DECIMAL))
    if any(is_id_like(word) or loose(word) in ids for word in words):
        return pl.String
    return pl.Int64 if below.str.contains(_WHOLE).all() else pl.Float64


def joined(head: pl.Series, rest: pl.Series) -> pl.Series:
    """One column from its cells below the header and its further rows: numbers only if both are plain."""
    if rest.dtype != pl.String and head.str.contains(_WHOLE if rest.dtype.is_integer() else _DECIMAL).all():
        return pl.concat([head.cast(rest.dtype), rest])
    return pl.concat([head, rest.cast(pl.String)])
