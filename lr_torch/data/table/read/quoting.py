"""Text with any habit of quoting, to strict CSV (RFC 4180), which is all that polars reads reliably.

The danger is a stray quotation mark that pairs with a later one, so that the rows between become one cell.
"""

import csv
import io
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from lr_torch.errors import InputError

SCAN_BYTES = 2**20  # at a time, so that the scan needs little memory
SAMPLE_ROWS = 200
CELLS_PER_CHANCE = 10  # among this many cells with line breaks, one line may look like a row by chance

Row = list[str]


class _Scan(NamedTuple):
    ends: np.ndarray  # the position of each row's last line feed
    broken: np.ndarray  # the rows with a line break in a cell
    is_strict: bool  # marks stand only around whole cells, or doubled inside them


@dataclass(frozen=True)
class Csv:
    """UTF-8 in which every line ends with a line feed. Rows count from 0."""

    data: bytes
    separator: str
    notes: tuple[str, ...] = ()

    def row(self, index: int) -> str:
        """A row as it is written."""
        ends = self._scan.ends
        return self.data[ends[index - 1] + 1 if index else 0 : ends[index]].decode()

    def count_cells(self, rows: Iterable[int]) -> np.ndarray:
        """How many cells each row has, and 0 for an empty line. polars pads a short row without a word."""
        texts = (self.row(row).strip(" ") for row in rows)
        return np.array([unquoted(text).count(self.separator) + 1 if text else 0 for text in texts], int)

    def is_strict(self) -> bool:
        """Whether polars would split every line as it is meant."""
        paddings = (b"  ", b"\n ", b" \n", b"\t")
        if self.separator == " " and (self.data[:1] == b" " or any(one in self.data for one in paddings)):
            return False
        if _quotation_mark(self.data, self.separator) != '"':
            return False
        return b'"' not in self.data or (self._scan.is_strict and self.swallowing_row() is None)

    def swallowing_row(self) -> int | None:
        """The first row with a quoted cell whose lines look like rows of the table."""
        ends, broken, _ = self._scan
        if not len(broken):
            return None
        plain = [text for text in map(self.row, range(len(ends))[:SAMPLE_ROWS]) if "\n" not in text]
        others, broken = self._split(plain), broken[:SAMPLE_ROWS]
        suspects = [
            int(row)
            for row, cells in zip(broken, self.count_cells(broken), strict=True)
            if _are_rows(self._split(self.row(row).split("\n")), others, cells)
        ]
        hidden = sum(self.row(row).count("\n") for row in suspects)
        return suspects[0] if hidden * CELLS_PER_CHANCE >= len(broken) else None

    def _split(self, lines: list[str]) -> list[Row]:
        return [row for line in lines[:SAMPLE_ROWS] if (row := _split_line(line, self.separator, '"'))]

    @cached_property
    def _scan(self) -> _Scan:
        raw = np.frombuffer(self.data, np.uint8)
        may_adjoin = np.isin(np.arange(256), list(f'{self.separator}\n"'.encode()))
        ends, breaks, is_open, is_strict = [], [], 0, True
        for start in range(0, len(raw), SCAN_BYTES):
            part = raw[start : start + SCAN_BYTES]
            quotes, feeds = (start + np.flatnonzero(part == ord(mark)) for mark in '"\n')
            opening, closing = quotes[is_open::2], quotes[1 - is_open :: 2]
            is_strict &= bool(may_adjoin[raw[opening - 1]].all() and may_adjoin[raw[closing + 1]].all())
            inside = (np.searchsorted(quotes, feeds) + is_open) % 2 == 1
            ends.append(feeds[~inside])
            breaks.append(feeds[inside])
            is_open = (is_open + len(quotes)) % 2
        row_ends = np.concatenate(ends)
        broken = np.unique(np.searchsorted(row_ends, np.concatenate(breaks)))
        return _Scan(row_ends, broken, is_strict and not is_open)


def unquoted(text: str) -> str:
    return re.sub(r'"[^"]*(?:"|$)', "", text)


def to_strict(data: bytes, separator: str, source: str) -> Csv:
    """The first of these readings that gives rows of one length, and hides no row in a cell.

    1. A backslash escapes a quotation mark.
    2. A doubled mark stands for one.
    3. Each line is a row, and marks that do not pair up in it are ordinary characters.
    """
    mark = _quotation_mark(data, separator)
    text = _unpadded(data.decode(), separator, mark)
    escapes = ["\\", None] if f"\\{mark}" in text and separator != "\\" else [None]
    ragged, stray = None, 0
    for escape in escapes:
        lengths: list[int] = []
        try:
            rows = _reader(io.StringIO(text), separator, mark, escape)
            strict = Csv(_written(rows, separator, lengths), separator)
        except csv.Error:
            stray = max(stray, len(lengths) + 1)
            continue
        if (swallowing := strict.swallowing_row()) is not None:
            stray = max(stray, swallowing + 1)
        elif _are_even(lengths):
            return strict
        else:
            ragged = ragged or strict
    if ragged:  # which is no fault of the quoting, so the caller names the row
        return ragged
    lengths = []
    data = _written((_split_line(line, separator, mark) for line in io.StringIO(text)), separator, lengths)
    problem = f"{source}, row {stray}: a quotation mark is out of place"
    if not _are_even(lengths):
        raise InputError(f"{problem}. Delete it, or double it and put the whole cell in quotation marks.")
    return Csv(data, separator, (f"{problem}. It was kept as a character, and each line was read as a row.",))


def _quotation_mark(data: bytes, separator: str) -> str:
    """The apostrophe, if whole cells near the top stand in it, and none in double quotation marks."""
    if separator == "'" or b"'" not in data[:SCAN_BYTES]:
        return '"'
    edge, top = re.escape(separator.encode()) + b"\n", b"\n" + data[: SCAN_BYTES // 16]
    has_single = re.search(rb"[%b] ?'[^'\n]*' ?[%b]" % (edge, edge), top)
    return "'" if has_single and not re.search(rb'[%b] ?"' % edge, top) else '"'


def _unpadded(text: str, separator: str, mark: str) -> str:
    """The csv module allows spaces only before a cell."""
    text = re.sub(r"(?m)^[ \t]+|(?<![ \t])[ \t]+$" if separator == " " else r"(?m)^ +$", "", text)
    return re.sub(rf"{mark} +(?=[{re.escape(separator)}\n])", mark, text)


def _reader(lines: Iterable[str], separator: str, mark: str, escape: str | None = None) -> Iterator[Row]:
    if escape:  # a backslash before anything else, as in a Windows path, is an ordinary character
        lines = map(partial(re.compile(rf"(\\[\\{mark}])|\\").sub, lambda found: found[1] or "\\\\"), lines)
    return csv.reader(
        lines, delimiter=separator, quotechar=mark, escapechar=escape, skipinitialspace=True, strict=True
    )


def _split_line(line: str, separator: str, mark: str) -> Row:
    try:
        return next(_reader([line], separator, mark))
    except csv.Error:
        cells = re.split(" +" if separator == " " else re.escape(separator), line.rstrip("\n"))
        return [re.sub(rf"^ *{mark}(.*){mark}$", r"\1", cell) for cell in cells]


def _written(rows: Iterable[Row], separator: str, lengths: list[int]) -> bytes:
    """The rows as strict CSV. Each one's length is added to `lengths`, which so shows where an error came."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n", skipinitialspace=True)
    for row in rows:
        writer.writerow(row)
        lengths.append(len(row))
    return text.getvalue().encode()


def _are_even(lengths: list[int]) -> bool:
    """Whether every row has the commonest length, from the first that has it. Above that may be a title."""
    filled = [length for length in lengths if length]
    return not filled or len(set(filled[filled.index(statistics.mode(filled)) :])) == 1


def _are_rows(lines: list[Row], others: list[Row], cells: int) -> bool:
    """Whether these lines, which make one row of so many `cells`, are more likely rows like the `others`."""
    width = statistics.mode(map(len, others or lines or [[]]))
    full = [line for line in lines if len(line) == width]
    if len(full) < 2 or 2 * len(full) <= len(lines):
        return False
    if cells != width:
        return True
    # An address can have the table's length by chance, but seldom a number or a label in its place too.
    shapes = [
        [re.sub(r"[-+]?\d[\d.,]*", "0", cell.strip('"')) for cell in row]
        for row in full + others
        if len(row) == width
    ]
    seen = Counter(cell for row in shapes for cell in enumerate(row))
    repeats = np.array([[seen[cell] > 1 for cell in enumerate(row)] for row in shapes])
    telling = repeats[: len(full), repeats.mean(0) > 0.5]
    return bool(2 * telling.any(1).sum() > len(lines))
