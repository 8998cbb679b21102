"""Which row is the header, and which of a grid's cells are the table."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from lr_torch.data.labels import label_key
from lr_torch.data.table.read.cells import Grid, Table, counted, is_blank, unnamed
from lr_torch.data.table.read.names import loose
from lr_torch.data.table.read.text_file import joined
from lr_torch.errors import InputError
lazy from lr_torch.data.table.numbers import MISSING_WORDS

HEAD_ROWS = 100  # the header is in the first half of these, and the second half shows what data looks like
VOTING_COLUMNS = 200

_VALUE = re.compile(r"\W{0,3}\d[\d\W]*(e[+-]?\d+|t[\d\W]+z?)?|[+-]?inf", re.IGNORECASE)  # a number or a date

Row = list[str]


def to_table(grid: Grid, source: str, wanted: Sequence[str], header_row: int | None) -> Table:
    """The table in a grid. `wanted` are names that the header is expected to hold."""
    skipped, top, has_header = _locate(grid.cells, source, wanted, header_row)
    header = grid.cells.row(top) if has_header else [None] * grid.cells.width
    names = [" ".join((cell or "").split()) for cell in header]

    body = grid.cells.slice(top + has_header)
    if grid.rest is not None:
        body = pl.DataFrame(list(map(joined, body, grid.rest, strict=False)))
    filled = ~_blank_rows(body)
    rows = top + has_header + np.flatnonzero(filled)
    columns = (body.head(len(rows)) if filled[: len(rows)].all() else body.filter(filled)).get_columns()

    used = [at for at, column in enumerate(columns) if names[at] or not _is_empty(column)]
    if used and not has_header:  # with no names, an empty column has to keep its place
        used = list(range(0 if grid.count_cells else used[0], used[-1] + 1))
    if grid.count_cells and used and len(rows):
        names = _checked_names(grid, source, names, columns, rows, used[-1], top if has_header else None)
    table = Table(
        source,
        tuple(names[at] or unnamed(position) for position, at in enumerate(used)),
        tuple(columns[at] for at in used),
        rows + 1,
        has_header,
        grid.habits,
    )
    note = f"Skipped {counted(skipped, 'row')} above the table. data.header_row overrules."
    return table.noting(note) if skipped else table


def _locate(
    cells: pl.DataFrame, source: str, wanted: Sequence[str], header_row: int | None
) -> tuple[int, int, bool]:
    """How many filled rows are above the table, its first row, and whether that is a header."""
    filled = np.flatnonzero(~_blank_rows(cells))
    if header_row:
        if header_row - 1 not in filled:
            raise InputError(f"data.header_row: row {header_row} of {source} is empty.")
        return int(np.searchsorted(filled, header_row - 1)), header_row - 1, True
    if header_row == 0 or not len(filled):
        return 0, 0, False
    head = [[(cell or "").strip() for cell in row] for row in cells[filled[:HEAD_ROWS]].rows()]
    start, has_header = find_header(head, wanted)
    return start, int(filled[start]), has_header


def find_header(head: list[Row], wanted: Sequence[str]) -> tuple[int, bool]:
    """Where the table starts among these rows, and whether that row is a header."""
    body = head[len(head) // 2 :]
    width = sum(any(column) for column in zip(*body, strict=True))
    top = head[: HEAD_ROWS // 2]
    wide = [at for at, row in enumerate(top) if 2 * sum(map(bool, row)) > width] or [0]

    known = {loose(name) for name in wanted if not _VALUE.fullmatch(name)}
    votes = _votes_for_data(top, body)
    first_data = next((at for at in wide if votes[at] > 0), len(top))
    above = [at for at in wide if at < first_data]

    def likeness(at: int) -> tuple[int, int]:
        cells = {loose(cell) for cell in top[at] if cell}
        return len(cells & known), len(cells)

    # Years as column names look like data, so a wanted name outranks the votes.
    best = max([*above, *(at for at in wide if at == first_data)], key=likeness)
    if likeness(best)[0] and (best in above or _is_unique(top[best], head, known)):
        return best, True
    if above:
        return max(above, key=likeness), True
    if _is_numbered_header(top[first_data]):
        return first_data, True
    return next(at for at, vote in enumerate(votes) if vote > 0), False


def _votes_for_data(rows: list[Row], body: list[Row]) -> list[int]:
    """For each row, the cells that are like those further down, less the words that stand above numbers."""
    votes = [0] * len(rows)
    for at in range(min(len(body[0]), VOTING_COLUMNS)):
        below = [row[at] for row in body if row[at].casefold() not in MISSING_WORDS]
        numbers = 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in below) > len(below)
        seen = Counter(label_key(row[at]) for row in (*rows, *(row for row in body if row not in rows)))
        for position, cell in enumerate(row[at] for row in rows):
            if cell.casefold() in MISSING_WORDS:
                continue
            repeats = seen[label_key(cell)]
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


def _is_unique(row: Row, head: list[Row], known: set[str]) -> bool:
    """Whether a wanted name in this row is not merely a value of its column."""
    named = (at for at, cell in enumerate(row) if loose(cell) in known)
    return any(sum(other[at] == row[at] for other in head) == 1 for at in named)


def _is_empty(column: pl.Series) -> bool:
    return bool(is_blank(column.head(1)).all() and is_blank(column).all())


def _blank_rows(cells: pl.DataFrame) -> np.ndarray:
    """(n,) whether a row has no filled cell. Only rows that are blank so far are looked at again."""
    first, *others = sorted(cells.get_columns(), key=pl.Series.null_count)
    blank = is_blank(first).copy()
    for column in others:
        if not blank.any():
            break
        blank[blank] = is_blank(column.filter(pl.Series(blank)))
    return blank


def _checked_names(
    grid: Grid,
    source: str,
    names: Row,
    columns: list[pl.Series],
    rows: np.ndarray,
    last: int,
    header: int | None,
) -> Row:
    """The names, once each row of a text file is known to have a cell for each of them and no more."""
    assert grid.count_cells is not None
    blank = is_blank(columns[last]) if not names[last] else columns[last].is_null().to_numpy()
    if not names[last] and blank.mean() > 0.5 and min(grid.count_cells(rows[blank])) <= last:
        row = rows[blank.argmin()] + 1
        raise InputError(f"{source}, row {row} has more cells than the others. Is a separator inside a cell?")
    if blank.any():
        for row, count in zip(rows[blank], grid.count_cells(rows[blank]), strict=True):
            if count <= last:
                raise InputError(
                    f"{source}, row {row + 1} has {counted(count, 'cell')}, and others have {last + 1}. "
                    "Complete the row, or delete it if it is a note."
                )
    if header is not None and not names[last] and grid.count_cells(np.array([header]))[0] <= last:
        by_r = grid.habits.separator in (" ", "\t") and columns[0].n_unique() == len(rows)
        if by_r and names[last - 1]:  # R gives its column of row names no name
            return ["", *names[:-1]]
        raise InputError(f"{source}: the header in row {header + 1} has fewer cells than row {rows[0] + 1}.")
    return names
