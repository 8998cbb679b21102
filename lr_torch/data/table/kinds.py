"""What kind of column this is, judged by its training rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from lr_torch.data.table.cells import Cells, is_blank, spread
from lr_torch.data.table.dates import try_dates
from lr_torch.data.table.numbers import Numbers, common_unit, try_numbers

SAMPLE_ROWS = 2_000
FEW = 10  # distinct values that may be categories in a table of any length

Kind = Literal["number", "date", "category", "id", "text", "empty"]


@dataclass(frozen=True)
class Guess:
    kind: Kind
    unit: str = ""


def guess_kind(cells: Cells, train: np.ndarray, id_like: bool) -> Guess:
    """A column is numbers or dates if most of its cells are: the rest is then named, not made categories."""
    sample = cells.take(spread(train, SAMPLE_ROWS))
    if is_blank(sample.values).mean() > 0.9:  # a sample of all rows shows too little of such a column
        sample = cells.take(spread(train[~is_blank(cells.values)[train]], SAMPLE_ROWS))
    sample = sample.take(np.flatnonzero(~is_blank(sample.values)))
    if not len(sample.values):
        return Guess("empty")
    numbers = try_numbers(sample)
    if _are_numbers(sample, numbers) and not (id_like and len(numbers.stray)):
        return Guess("id" if id_like and _are_unique_integers(cells, train) else "number")
    if _are_dates(sample):
        return Guess("date")
    unit = common_unit(sample)
    if unit and not id_like and sample.values.n_unique() > FEW:
        return Guess("number", unit)
    return Guess(_kind_of_text(cells, sample, train, id_like))


def _are_numbers(sample: Cells, numbers: Numbers) -> bool:
    known = numbers.values[~np.isnan(numbers.values)]
    words = sample.values.gather(numbers.stray)
    if words.n_unique() > FEW and len(words) > len(known) / 9:
        return False  # codes, some of which happen to have no letter
    return len(known) >= max(len(words), 1) or len(np.unique(known)) > max(FEW, 2 * words.n_unique())


def _are_dates(sample: Cells) -> bool:
    if 2 * sample.text().str.contains(r"\d").sum() < len(sample.values) / 10:
        return False
    dates = try_dates(sample)
    valid = np.count_nonzero(~np.isnan(dates.values))
    return 2 * max(valid, dates.shaped) > valid + len(dates.stray)


def _are_unique_integers(cells: Cells, train: np.ndarray) -> bool:
    cells = cells.take(train)
    values = try_numbers(cells).values
    known = ~np.isnan(values)
    # Long ids differ in digits that a float64 does not hold.
    unique = cells.values.filter(pl.Series(known)).n_unique() == np.count_nonzero(known)
    return unique and bool((values[known] == np.round(values[known])).all())


def _kind_of_text(cells: Cells, sample: Cells, train: np.ndarray, id_like: bool) -> Kind:
    """Text is categories if it repeats. Otherwise it is an id if it names each row in one word."""
    text = sample.text().str.strip_chars()
    if len(text) > 2 * FEW and 2 * text.n_unique() <= len(text):
        return "category"
    if len(train) > SAMPLE_ROWS and text.n_unique() < len(text):  # a sample hides the repeats of many levels
        text = cells.take(train).text().str.strip_chars()
        text = text.filter(text != "")
    distinct = text.n_unique()
    if distinct == len(text) and (id_like or distinct > FEW / 2):
        return (
            "id"
            if id_like
            or (len(text) > 0.9 * min(len(train), SAMPLE_ROWS) and not text.str.contains(" ").any())
            else "text"
        )
    if distinct > max(FEW, len(text) / 2):
        return "id" if id_like else "text"
    return "category"
