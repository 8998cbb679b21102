"""A row of totals under the data, which is no example to learn from."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from lr_torch.data.table.cells import Cells, Table
from lr_torch.data.table.numbers import try_numbers
from lr_torch.errors import InputError

LAST_ROWS = 3
FEWEST_SUMMED = 4
SCREEN_ROWS = 200
MOST_COLUMNS = 100

_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|sum|summe|gesamt|totale|totaal|overall|average|mean|合計|合计|总计|итого)\b.{0,20}",
    re.IGNORECASE,
)


def totals_row(table: Table) -> int | None:
    """The user's number of a last row that adds up the others, or says "Total" and has gaps."""
    count = len(table.rows)
    columns = [
        Cells("", values, table.rows, "", table.habits.decimal) for values in table.columns[:MOST_COLUMNS]
    ]
    # Cheap evidence first: a sum of many rows is far larger than the rows above it.
    tail = np.arange(max(count - SCREEN_ROWS, 0), count)
    texts = [cells.take(tail).text().fill_null("").str.strip_chars() for cells in columns]
    plausible = [
        (cells, text)
        for cells, text in zip(columns, texts, strict=True)
        if text.str.contains(r"^\W*\d").mean() > 0.5
    ]  # type: ignore[operator]
    numbers = [(cells, try_numbers(replace(cells, values=text)).values) for cells, text in plausible]
    for back in range(min(LAST_ROWS, count - 1), 0, -1):
        filled = [(cells, values) for cells, values in numbers if not np.isnan(values[-back])]
        sums = sum(_adds_up(cells, values, back) for cells, values in filled)
        says_total = any(_says_total(text, back) for text in texts)
        has_gaps = any(not text[-back] and (text[:-back] != "").all() for text in texts)
        if (says_total and (sums or has_gaps)) or (2 * sums > len(filled) and (sums > 1 or has_gaps)):
            return int(table.rows[-back])
    return None


def _says_total(text: pl.Series, back: int) -> bool:
    return bool(_TOTAL.fullmatch(text[-back])) and (text == text[-back]).sum() == 1


def _adds_up(cells: Cells, tail: np.ndarray, back: int) -> bool:
    total, above = tail[-back], tail[:-back][~np.isnan(tail[:-back])]
    if len(above) < FEWEST_SUMMED or not np.isfinite(total) or abs(total) <= abs(above).max():
        return False
    if len(tail) < len(cells.rows) and abs(total) < abs(above.sum()) / 2:
        return False
    return bool(np.isclose(np.nansum(try_numbers(cells).values[:-back]), total, rtol=1e-3, atol=0))


def refuse_totals(table: Table) -> None:
    if (row := totals_row(table)) is not None:
        raise InputError(f"{table.source}, row {row} is a row of totals, not an example. Delete it.")
