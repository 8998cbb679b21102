"""A row of totals among the data, which is no example to learn from."""

import re

import numpy as np
import polars as pl

from lr_torch.data.table.numbers import LARGEST, try_numbers
from lr_torch.data.table.read.cells import Cells, Table, blank_rows, share
from lr_torch.errors import InputError

LAST_ROWS = 3
TAIL_ROWS = 200  # a sum of all rows stands out among these, so most columns are never added up
FEWEST_SUMMED = 4
MOST_COLUMNS = 100

_TOTAL = r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt|合計|合计|总计|итого)"
_SUBTOTAL = rf"(?i)^\s*{_TOTAL}\b|\b{_TOTAL}\s*$"
_LAST_ROW_WORD = re.compile(rf"({_TOTAL}|overall|average|mean)\b.{{0,20}}", re.IGNORECASE)


def refuse_totals(table: Table, suspects: np.ndarray) -> None:
    """`suspects` are the positions of rows with a rare label or none, as a subtotal has."""
    row, columns = totals_row(table), table.columns[:MOST_COLUMNS]
    suspects = suspects[np.any([column.gather(suspects).is_null() for column in columns], axis=0)]
    for column in (column for column in columns if column.dtype == pl.String and len(suspects)):
        said = suspects[column.gather(suspects).str.contains(_SUBTOTAL).arg_true()]
        if len(said) and column.str.contains(_SUBTOTAL).sum() <= 2 * len(said):  # or else it is a category
            row = row or table.rows[said[0]]
    if row is not None:
        raise InputError(f"{table.source}, row {row} is a row of totals, not an example. Delete it.")


def totals_row(table: Table) -> int | None:
    """The user's number of one of the last rows, if it adds up the others, or says Total and has gaps."""
    table = table.keep(~blank_rows(table.columns))
    tail = np.arange(max(len(table.rows) - TAIL_ROWS, 0), len(table.rows))
    if len(tail) < 2:
        return None
    columns = [Cells("", one, table.rows, "", table.habits.decimal) for one in table.columns[:MOST_COLUMNS]]
    texts = [cells.take(tail).text().fill_null("").str.strip_chars() for cells in columns]
    numbers = [
        (cells, try_numbers(cells.take(tail)).values)
        for cells, text in zip(columns, texts, strict=True)
        if share(text.str.contains(r"^\W*\d")) > 0.5
    ]
    for back in range(min(LAST_ROWS, len(tail) - 1), 0, -1):
        adds_up = [_adds_up(cells, values, back) for cells, values in numbers if abs(values[-back]) < LARGEST]
        sums = sum(adds_up)
        says_total = any(_LAST_ROW_WORD.fullmatch(one[-back]) and one.is_unique()[-back] for one in texts)
        has_gaps = any(not text[-back] and (text[:-back] != "").all() for text in texts)
        if (says_total and (sums or has_gaps)) or (2 * sums > len(adds_up) and (sums > 1 or has_gaps)):
            return int(table.rows[-back])
    return None


def _adds_up(cells: Cells, tail: np.ndarray, back: int) -> bool:
    total, above = tail[-back], tail[:-back][abs(tail[:-back]) < LARGEST]
    if len(above) < FEWEST_SUMMED or abs(total) <= max(abs(above).max(), abs(above.sum()) / 2):
        return False
    return bool(np.isclose(np.nansum(try_numbers(cells).values[:-back]), total, rtol=1e-3, atol=0))
