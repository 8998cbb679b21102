"""Which row is the header, and which of a grid's cells are the table."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np
import polars as pl

from lr_torch.data.labels import counted, label_key, numbered
from lr_torch.data.table.read.cells import Grid, Habits, Table, blank_rows, is_blank, loose, unnamed
from lr_torch.data.table.read.quoting import Csv, Row
from lr_torch.errors import InputError
lazy from lr_torch.data.table.numbers import MISSING_WORDS

HEAD_ROWS = 100  # the header is in the first half of these, and the second half shows what data looks like
VOTING_COLUMNS = 200
MOST_SUBHEADINGS = 3

_VALUE = re.compile(r"\W{0,3}\d[\d\W]*(e[+-]?\d+|t[\d\W]+z?)?|[+-]?inf", re.IGNORECASE)  # a number or a date


def to_table(
    grid: Grid, source: str, wanted: Sequence[str], header_row: int | None, usual: Habits | None
) -> Table:
    """The table in a grid. `wanted` are names that the header is expected to hold."""
    filled = np.flatnonzero(~blank_rows(grid.cells))
    if header_row and header_row - 1 not in filled:
        raise InputError(f"data.header_row: row {header_row} of {source} is empty.")
    places = filled[filled + 1 >= (header_row or 0)][:HEAD_ROWS]
    if not len(places):
        return Table(source, (), (), places)
    head = _rows(grid.cells[places])
    first_row, has_header = _first_row(head, wanted) if header_row is None else (head[0], header_row > 0)
    first, names = head.index(first_row), first_row if has_header else [""] * grid.cells.width
    # At the top of a text file with no header, `,,` is a row like any other.
    top = 0 if grid.text and not (first or has_header) else int(places[first])
    notes = list(grid.text.notes if grid.text else ())
    if skipped := np.count_nonzero(filled < top):
        notes.append(f"Skipped {counted(skipped, 'row')} above the table. data.header_row overrules.")

    start, habits = top + has_header, grid.habits
    subheadings = _subheadings(head[first + 1 :], names, usual) if has_header else []
    if subheadings:
        below = places[first + 1 :][: len(subheadings)]
        start = int(below[-1]) + 1
        habits = replace(habits, subheadings="\n".join(cell for row in subheadings for cell in row if cell))
        notes.append(f"Skipped {numbered(below + 1)}: units or a second header.")
    columns, rows, row_notes = _body(grid, start, [names, *subheadings], source)

    used = [at for at, column in enumerate(columns) if names[at] or not _is_empty(column)]
    if used and not has_header:  # with no names, an empty column has to keep its place
        used = list(range(0 if grid.text else used[0], used[-1] + 1))
    if grid.text and used and len(rows):
        last = used[-1]
        _check_lengths(grid.text, source, columns[: last + 1], rows, bool(names[last]))
        if has_header and not names[last] and grid.text.count_cells([top])[0] <= last:
            if not (names[last - 1] and _are_row_names(grid.text, columns[0], rows)):
                raise InputError(
                    f"{source}: the header in row {top + 1} has fewer cells than row {rows[0] + 1}."
                )
            names = ["", *names[:-1]]
    named = tuple(names[at] or unnamed(position) for position, at in enumerate(used))
    table = Table(source, named, tuple(columns[at] for at in used), rows + 1, has_header, habits)
    return table.noting(*notes, *row_notes)


def _body(
    grid: Grid, start: int, headings: list[Row], source: str
) -> tuple[list[pl.Series], np.ndarray, list[str]]:
    """The columns from row `start` on, the positions of their rows, and what the user should hear.

    Empty lines, empty rows at the end, and copies of the `headings` are not rows.
    """
    body, notes = grid.cells.slice(start), []
    blank = blank_rows(body)
    is_row = np.logical_or.accumulate(~blank[::-1])[::-1].copy()
    if grid.text and len(gaps := np.flatnonzero(is_row & blank)):
        is_row[gaps] = grid.text.count_cells(start + gaps) > 0
        if body.width == 1 and (lines := np.count_nonzero(~is_row[gaps])):
            notes.append(f'Skipped {counted(lines, "empty line")}. Write "" for a row whose cell is missing.')
    if len(repeats := _header_repeats(body, headings[0], start, source)):
        for first in repeats:
            again = _rows(body.slice(first, len(headings)))
            is_row[first : first + (len(headings) if again[1:] == headings[1:] else 1)] = False
        where = numbered(start + repeats + 1)
        notes.append(f"Skipped {counted(len(repeats), 'repeat')} of the header, at {where}.")
    rows = start + np.flatnonzero(is_row)
    body = body.head(len(rows)) if is_row[: len(rows)].all() else body.filter(is_row)
    return body.get_columns(), rows, notes


def _rows(cells: pl.DataFrame) -> list[Row]:
    return [[" ".join(cell.split()) if cell else "" for cell in row] for row in cells.rows()]


def _first_row(rows: list[Row], wanted: Sequence[str]) -> tuple[Row, bool]:
    """The row with which the table starts, and whether it is a header."""
    known = {loose(name) for name in wanted if not _VALUE.fullmatch(name)}
    head = [row for at, row in enumerate(rows) if rows.index(row) == at or not _is_header(row, rows, known)]
    top, body = head[: HEAD_ROWS // 2], head[len(head) // 2 :]
    width = sum(any(column) for column in zip(*body, strict=True))
    wide = [row for row in top if 2 * sum(map(bool, row)) > width] or top[:1]  # unlike a title
    data = [row for row, votes in zip(top, _votes_for_data(top, body), strict=True) if votes > 0]
    above = list(takewhile(lambda row: row not in data, wide))

    def likeness(row: Row) -> tuple[int, int]:
        cells = {loose(cell) for cell in row if cell}
        return len(cells & known), len(cells)

    # Years as names look like data, so a wanted name outranks the votes, unless it is a value of its column.
    best = max(wide[: len(above) + 1], key=likeness)
    named = (at for at, cell in enumerate(best) if loose(cell) in known)
    if any(sum(row[at] == best[at] for row in head) == 1 for at in named):
        return best, True
    if above:
        return max(above, key=likeness), True
    return (wide[0], True) if _is_numbered_header(wide[0]) else (data[0], False)


def _is_header(repeated: Row, rows: list[Row], known: set[str]) -> bool:
    """Whether a row that repeats is of words that stand in no other row, as the header of joined exports."""
    cells = [(column, cell) for column, cell in enumerate(repeated) if cell]
    if len(cells) < 2 or any(_VALUE.fullmatch(cell) for _, cell in cells):
        return False
    others = {tuple(other) for other in rows if other != repeated}
    is_apart = not any(other[column] == cell for other in others for column, cell in cells)
    return is_apart and (len(others) > 2 or not known.isdisjoint(map(loose, repeated)))


def _votes_for_data(rows: list[Row], body: list[Row]) -> list[int]:
    """For each row, the cells that are like those further down, less the words that stand above numbers."""
    votes, every = [0] * len(rows), [*rows, *(row for row in body if row not in rows)]
    for at in range(min(len(body[0]), VOTING_COLUMNS)):
        numbers = _are_values([row[at] for row in body if _is_filled(row[at])])
        seen = Counter(row[at].casefold() for row in every)
        for position, cell in enumerate(row[at] for row in rows):
            if not _is_filled(cell):
                continue
            repeats = seen[cell.casefold()]
            if not numbers:
                votes[position] += repeats > 2
            else:
                votes[position] += min(repeats, 2) if _VALUE.fullmatch(cell) else -1
    return votes


def _is_numbered_header(row: Row) -> bool:
    """Whether these are pandas' default names 0, 1, 2, 3, or words and a run of years."""
    numbers = [cell for cell in row if _VALUE.fullmatch(cell)]
    if not all(re.fullmatch(r"[0-9]{1,5}", cell) for cell in numbers) or len(numbers) < 2:
        return False
    first = int(numbers[0])
    counts_up = [int(cell) for cell in numbers] == list(range(first, first + len(numbers)))
    return counts_up and (len(numbers) > 3 if first == 0 else 1900 < first < 2100 and len(numbers) < len(row))


def _is_empty(column: pl.Series) -> bool:
    return bool(is_blank(column.head(1)).all() and is_blank(column).all())


def _subheadings(rows: list[Row], names: Row, usual: Habits | None) -> list[Row]:
    """The first of these rows, if they hold units, questions or codes for the columns.

    In a later file they are those of the training file, so that a row with odd cells is never lost.
    """
    if usual is not None:
        known = {"", *usual.subheadings.split("\n")}
        return list(takewhile(known.issuperset, rows[:MOST_SUBHEADINGS]))
    rows = list(takewhile(names.__ne__, rows))  # up to the next of several joined exports
    below = [row[:VOTING_COLUMNS] for row in rows[MOST_SUBHEADINGS:] or rows[-1:]]
    columns = [[cell for cell in column if _is_filled(cell)] for column in zip(*below, strict=True)]

    def is_subheading(row: Row) -> bool:
        odd = empty = 0
        for cell, column in zip(row, columns, strict=False):
            if not _is_filled(cell) and cell != "-":  # which is how units say that there is none
                empty += bool(column)
            elif _VALUE.fullmatch(cell) or label_key(cell) in map(label_key, column):
                return False
            else:
                is_closed = len(column) >= 5 * len(set(column)) > 0 and min(Counter(column).values()) > 1
                odd += _are_values(column) or is_closed
        return odd > 0 and odd + empty > 1

    return list(takewhile(is_subheading, rows[:MOST_SUBHEADINGS]))


def _header_repeats(body: pl.DataFrame, names: Row, start: int, source: str) -> np.ndarray:
    """The positions of the rows that hold the header again."""
    words = [at for at, name in enumerate(names) if name and not _VALUE.fullmatch(name)]
    if len(words) < 2:
        return np.empty(0, int)
    # One quick pass over one column finds the few rows to look at.
    any_name = "|".join(r"\s+".join(map(pl.escape_regex, names[at].split())) for at in words[:VOTING_COLUMNS])
    index = body[:, words[0]].str.contains(rf"(?i)^\s*({any_name})\s*$").arg_true().to_numpy()
    header, *found = ([loose(row[at] or "") for at in words] for row in [names, *body[index].rows()])
    for row, cells in zip(index, found, strict=True):
        if cells != header and sorted(cells) == sorted(header):
            raise InputError(
                f"{source}, row {start + row + 1} repeats the header in another order. "
                "Put the columns of each part in the same order."
            )
    return index[np.array([cells == header for cells in found], bool)].astype(int)


def _check_lengths(
    text: Csv, source: str, columns: list[pl.Series], rows: np.ndarray, is_named: bool
) -> None:
    """Each filled row of a text file must reach the last column, which may be named in the header."""
    width, filled = len(columns), ~blank_rows(columns)
    blank = filled & (columns[-1].is_null().to_numpy() if is_named else is_blank(columns[-1]))
    counts = text.count_cells(rows[blank])
    if (short := counts < width).any():
        if not is_named and 2 * blank.sum() > filled.sum():
            row = rows[(filled & ~blank).argmax()] + 1
            raise InputError(
                f"{source}, row {row} has more cells than the others. Is a separator inside a cell?"
            )
        raise InputError(
            f"{source}, row {rows[blank][short][0] + 1} has {counted(counts[short][0], 'cell')}, "
            f"and others have {width}. Complete the row, or delete it if it is a note."
        )


def _are_row_names(text: Csv, column: pl.Series, rows: np.ndarray) -> bool:
    """Whether the first column is R's row names, which have no cell in the header."""
    counts_up = (column.cast(pl.Int64, strict=False) == np.arange(1, len(rows) + 1)).all(ignore_nulls=False)
    as_by_r = text.separator in (" ", "\t") or text.row(rows[0]).startswith('"') or counts_up
    return bool(as_by_r) and column.n_unique() == len(rows)


def _is_filled(cell: str) -> bool:
    return cell.casefold() not in MISSING_WORDS


def _are_values(cells: list[str]) -> bool:
    return 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in cells) > len(cells)
