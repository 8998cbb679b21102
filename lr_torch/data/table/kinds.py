"""What kind of column this is, judged by its training rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from lr_torch.data.table.dates import try_dates
from lr_torch.data.table.numbers import common_unit, try_numbers
from lr_torch.data.table.read.cells import Cells, is_blank, share, spread

SAMPLE_ROWS = 2_000
FEW = 10  # distinct values, which may be categories in a table of any length
MANY = 100

Kind = Literal["number", "date", "category", "id", "text", "unknown date", "empty"]

_YEAR_AND_DAY = r"(19|20)\d\d\D+\d|\d\D+(19|20)\d\d"
_SENTENCE = r"\S+(\s+\S+){3}"
# 1.5k, $12M, <0.5 or 3 lb, but not a seat such as 12A.
_QUANTITY = (
    r"(?i)^\s*[<>~≈≤≥]?\s*[+-]?\p{Sc}?"
    r"(\d+([.,]\d+)+\s*[^\d\s]{0,12}|\d+(k|m|b|bn|mm|\s+[^\d\s]{1,12})?)\s*$"
)


@dataclass(frozen=True)
class Guess:
    kind: Kind
    unit: str = ""


def guess_kind(cells: Cells, train: np.ndarray, id_like: bool) -> Guess:
    """A column is numbers or dates if most of its cells are. The rest are then errors, not categories."""
    sample = cells.take(spread(train, SAMPLE_ROWS))
    if not id_like and len(padded := _padded_codes(sample)):
        if _kind_of_text(cells, _filled(sample, cells, train), train, id_like) == "category":
            return Guess("category")
        raise sample.error(
            padded[0],
            "has a leading zero, like a code, but the column hardly repeats. "
            "Name it in data.numeric, data.categorical, data.ids or data.drop.",
        )
    plain = sample.values.cast(pl.Float64, strict=False)
    if not id_like and plain.null_count() == sample.values.null_count() < len(plain):
        return Guess("number")  # most columns of a wide table, for which the rest of this would add up
    sample = _filled(sample, cells, train)
    if not len(sample.values):
        return Guess("empty")
    if sample.values.dtype == pl.String and not sample.values.str.contains(r"\d|^\W*inf").any():
        return Guess(_kind_of_text(cells, sample, train, id_like))
    numbers = try_numbers(sample)
    known, words = numbers.values[~np.isnan(numbers.values)], sample.values.gather(numbers.stray)
    # The second test is for a column that mostly says "unknown", and holds numbers otherwise.
    is_number = len(known) >= max(len(words), 1) or np.unique(known).size > max(FEW, 2 * words.n_unique())
    if is_number and len(words) and _may_be_codes(known, words, id_like):
        kind = _kind_of_text(cells, sample, train, id_like)
        return Guess("number" if kind == "category" else kind)
    if is_number:
        return Guess("id" if id_like and _are_unique_integers(cells.take(train)) else "number")
    if _are_dates(sample):
        return Guess("date")
    if not id_like and sample.values.n_unique() > FEW and (unit := common_unit(sample)):
        return Guess("number", unit)
    kind = _kind_of_text(cells, sample, train, id_like)
    if kind == "category" and _are_quantities(sample):
        return Guess("number")  # reading them then names the first cell that is not plain
    return Guess(kind)


def _padded_codes(sample: Cells) -> np.ndarray:
    """The positions of cells such as 01234, if the column is digits of one length. 01 to 99 are numbers."""
    none = np.empty(0, int)
    if sample.values.dtype != pl.String or not sample.values.str.contains(r"^\s*0\d\d").any():
        return none
    text = sample.values.str.strip_chars()
    with_digit = text.filter(text.str.contains(r"\d"))
    if with_digit.str.contains(r"\D").any() or with_digit.str.len_chars().n_unique() > 1:
        return none
    return text.str.starts_with("0").arg_true().to_numpy()


def _are_quantities(sample: Cells) -> bool:
    distinct = sample.text().unique()
    return len(distinct) > FEW and share(distinct.str.contains(_QUANTITY)) > 0.8


def _filled(sample: Cells, cells: Cells, train: np.ndarray) -> Cells:
    blank = is_blank(sample.values)
    if blank.mean() > 0.9:  # a sample of all rows shows too little of such a column
        return cells.take(spread(train[~is_blank(cells.values)[train]], SAMPLE_ROWS))
    return sample.take(np.flatnonzero(~blank))


def _may_be_codes(known: np.ndarray, words: pl.Series, id_like: bool) -> bool:
    """Whether these are like ticket numbers: whole, and many of them with a letter."""
    many_words = words.n_unique() > FEW and len(words) > len(known) / 9
    return (id_like or many_words) and bool((known == np.round(known)).all())


def _are_dates(sample: Cells) -> bool:
    if not sample.text().str.contains(r"\d\D+\d|\D\d{4}").any():
        return False
    dates = try_dates(sample)
    valid = int(np.count_nonzero(~np.isnan(dates.values)))
    return 2 * max(valid, dates.shaped) > valid + len(dates.stray)


def _are_unique_integers(cells: Cells) -> bool:
    values = try_numbers(cells).values
    known = ~np.isnan(values)
    # As written, because long ids differ in digits that a float64 does not hold.
    unique = cells.values.filter(pl.Series(known)).n_unique() == np.count_nonzero(known)
    return unique and bool((values[known] == np.round(values[known])).all())


def _kind_of_text(cells: Cells, sample: Cells, train: np.ndarray, id_like: bool) -> Kind:
    """Text that repeats is categories. Text that names each row in one word is an id."""
    text = sample.text().str.strip_chars()
    if len(train) > SAMPLE_ROWS and len(text) / 2 < text.n_unique() < len(text):
        text = cells.take(train).text().str.strip_chars()  # a sample hides the repeats of many levels
        text = text.filter(text != "")
    distinct = text.unique()
    unique = len(distinct) == len(text) and (id_like or len(text) > FEW / 2)
    if unique or len(distinct) > max(FEW, len(text) / 2):
        in_most_rows = len(text) > 0.9 * min(len(train), SAMPLE_ROWS)
        return "id" if id_like or (unique and in_most_rows and not text.str.contains(" ").any()) else "text"
    if len(distinct) > MANY and share(distinct.str.contains(_YEAR_AND_DAY)) > 0.9:
        return "unknown date"
    once = text.filter(text.is_unique())
    if len(once) > max(FEW, 0.9 * len(distinct)) and share(once.str.contains(_SENTENCE)) > 0.5:
        return "text"  # comments, of which most say only "none"
    return "category"
