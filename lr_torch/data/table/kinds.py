"""What kind of column this is, judged by its name and its training rows."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl

from lr_torch.data.labels import label_key
from lr_torch.data.table.dates import try_dates
from lr_torch.data.table.levels import MISSING_TEXT
from lr_torch.data.table.numbers import common_unit, try_numbers
from lr_torch.data.table.read.cells import Cells, sample_of, share

SAMPLE_ROWS = 2_000
FEW = 10  # distinct values, which may be categories or counts in a table of any length
MANY = 100

type Unused = Literal["id", "repeated id", "text", "unknown date", "empty"]
type Kind = Literal["number", "number with unit", "date", "category", "code"] | Unused

_OWNER = "customer|client|account|patient|member|employee|subject|participant|respondent|person|user"
_NO_NAME = r"unnamed \d+|column \d+|index level \d+|row ?(names?|num|no|index)?"
_ID_NAME = re.compile(
    rf"{_NO_NAME}|index|idx|{_OWNER}|id .*|(.* )?(id|identifier)"
    rf"|.*({_OWNER}|row|order|record|case|serial|invoice|ticket|phone|id) ?(id|number|num|no|code)"
)
# `custid` and `policy_number`, but also `humid` and `visit_number`, so the cells have to show it.
_MAYBE_ID_NAME = re.compile(
    r"obs|record|serial|case|mrn|ssn|n°|.*(id|identifier|number|#|\b(num|no|nr|ref|key))"
)
_WORD_ENDING_IN_ID = re.compile(
    r".*(paid|valid|acid|lipid|fluid|liquid|solid|hybrid|roid|\b(bid|aid|grid|mid))"
)

_PADDED = r"^\s*0(\d\d+(\.\d+)?|\d\.\d+)\s*$"  # 01 to 09 are numbers
_YEAR_AND_DAY = r"(19|20)\d\d\D+\d|\d\D+(19|20)\d\d"
_SENTENCE = r"\S+(\s+\S+){3}"
# 1.5k, $12M, <0.5 or 3 lb, but not a seat such as 12A.
_QUANTITY = (
    r"(?i)^\s*[<>~≈≤≥]?\s*[+-]?\p{Sc}?"
    r"(\d+([.,]\d+)+\s*[^\d\s]{0,12}|\d+(k|m|b|bn|mm|\s+[^\d\s]{1,12})?)\s*$"
)


@dataclass(frozen=True)
class CountedRows:
    """Some of a table's rows. In a frequency table, each stands for several."""

    index: np.ndarray
    counts: np.ndarray | None = None

    @cached_property
    def total(self) -> int:
        return len(self.index) if self.counts is None else int(self.counts.sum())

    @cached_property
    def sample(self) -> np.ndarray:
        """The positions of at most `SAMPLE_ROWS` rows, drawn as from the expanded table, in order."""
        drawn = sample_of(min(self.total, 2**62), SAMPLE_ROWS)
        return self.index[drawn if self.counts is None else self.counts.cumsum().searchsorted(drawn, "right")]

    def where(self, mask: np.ndarray) -> Self:
        """`mask` has an entry for each row of the table."""
        kept = mask[self.index]
        return type(self)(self.index[kept], None if self.counts is None else self.counts[kept])


def is_id_like(name: str) -> bool:
    """Whether a header is blank or like `id`, `CustomerID`, `subject` or `order no`, in any letter case."""
    words = _words(name)
    is_maybe = _MAYBE_ID_NAME.fullmatch(words) and not _WORD_ENDING_IN_ID.fullmatch(words)
    return bool(is_maybe or _ID_NAME.fullmatch(words))


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.split(r"[\s_.:-]+", label_key(spaced))).strip()


def guess_kind(cells: Cells, train: CountedRows, may_be_id: bool) -> Kind:
    """A column is numbers or dates if most of its cells are. The rest are then errors, not categories."""
    id_like = may_be_id and is_id_like(cells.name)
    sample = cells.take(train.sample)
    is_text = sample.values.dtype == pl.String
    padded = is_text and sample.values.str.contains(_PADDED).any()
    plain = sample.values.cast(pl.Float64, strict=False)
    if not (id_like or padded) and plain.null_count() == sample.values.null_count() < len(plain):
        return "number"  # most columns of a wide table, for which the rest of this would add up
    filled = _is_filled(sample)
    sample = sample.take(np.flatnonzero(filled))
    if filled.mean() < 0.1:  # a sample of all rows shows too little of such a column
        sample = cells.take(train.where(_is_filled(cells)).sample)
    if not len(sample.values):
        return "empty"
    if is_text and not sample.values.str.contains(r"\d|^\W*inf").any():
        return _kind_of_text(cells, sample, train, id_like)
    numbers = try_numbers(sample)
    known, words = numbers.values[~np.isnan(numbers.values)], sample.values.gather(numbers.stray)
    # The second test is for a column that mostly says "unknown", and holds numbers otherwise.
    if len(known) >= max(len(words), 1) or np.unique(known).size > max(FEW, 2 * words.n_unique()):
        if len(words) and _may_be_tickets(known, words, id_like):
            kind = _kind_of_text(cells, sample, train, id_like)
            return "number" if kind == "category" else kind
        if id_like and (id_kind := _kind_of_id(cells, train)):
            return id_kind
        return _kind_of_padded(cells, sample, train) if padded else "number"
    if _are_dates(sample):
        return "date"
    if not id_like and sample.values.n_unique() > FEW and common_unit(sample):
        return "number with unit"
    kind = _kind_of_text(cells, sample, train, id_like)
    distinct = sample.text().unique()
    if kind == "category" and len(distinct) > FEW and share(distinct.str.contains(_QUANTITY)) > 0.8:
        return "number"  # reading them then names the first cell that is not plain
    return kind


def _is_filled(cells: Cells) -> np.ndarray:
    marks = ["", *cells.missing.words, *(MISSING_TEXT if cells.missing.usual else ())]
    if cells.values.dtype != pl.String:
        return cells.values.is_not_null().to_numpy()
    return ~cells.values.fill_null("").str.strip_chars().is_in(marks).to_numpy()


def _kind_of_id(cells: Cells, train: CountedRows) -> Kind | None:
    """Whole numbers under an id-like name are an id, unless they look like counts."""
    values = try_numbers(cells).values
    rows = train.where(~np.isnan(values))
    known = values[rows.index]
    if (known != known.round()).any():
        return None
    distinct = cells.values.gather(rows.index).n_unique()  # long ids differ in digits that a float64 lacks
    name, low, high = _words(cells.name), known.min(), known.max()
    if distinct == rows.total and not name.endswith(("number", "num")):
        return "id"
    if _ID_NAME.fullmatch(name):
        is_index = distinct > 2 and re.fullmatch(_NO_NAME, name)
        is_id = distinct == rows.total or distinct > FEW or low > MANY or is_index
    else:  # counts are mostly far below their largest. Serial numbers are spread evenly, or of one length
        is_even = distinct >= 0.9 * rows.total and np.median(known) >= high / 4
        is_id = is_even or (low >= 10_000 and len(f"{low:.0f}") == len(f"{high:.0f}"))
    return None if not is_id else "id" if distinct == rows.total else "repeated id"


def _kind_of_padded(cells: Cells, sample: Cells, train: CountedRows) -> Kind:
    """Numbers with leading zeros are codes if they repeat and are padded to one length of three or more."""
    lengths = sample.values.str.extract(r"^\s*(\d+)").str.len_chars().drop_nulls().unique()
    if len(lengths) == 1 and lengths[0] > 2 and _kind_of_text(cells, sample, train, False) == "category":
        return "code"
    raise sample.error(
        sample.values.str.contains(_PADDED).arg_true()[0],
        "has a leading zero, so it may be a code and not a quantity. "
        "Name the column in data.numeric, data.categorical, data.ids or data.drop.",
    )


def _may_be_tickets(known: np.ndarray, words: pl.Series, id_like: bool) -> bool:
    """Whether these are like ticket numbers: whole, and many of them with a letter."""
    many_words = words.n_unique() > FEW and len(words) > len(known) / 9
    return (id_like or many_words) and bool((known == np.round(known)).all())


def _are_dates(sample: Cells) -> bool:
    text = sample.text()
    if not text.str.contains(r"\d\D+\d|\D\d{4}").any():
        return False
    first, second = (text.str.extract(r"^\s*\d\d(\d\d) ?\W ?(?:\d\d)?(\d\d)\s*$", at) for at in (1, 2))
    if share((first.cast(int, strict=False) + 1) % 100 == second.cast(int, strict=False)) > 0.9:
        return False  # school or tax years, such as 2011-12
    dates = try_dates(sample)
    valid = int(np.count_nonzero(~np.isnan(dates.values)))
    return 2 * max(valid, dates.shaped) > valid + len(dates.stray)


def _kind_of_text(cells: Cells, sample: Cells, train: CountedRows, id_like: bool) -> Kind:
    """Text that repeats is categories. Text that names each row in one word is an id."""
    text = sample.text().str.strip_chars()
    rows = len(text)
    if train.total > SAMPLE_ROWS and rows / 2 < text.n_unique() < rows:  # a sample hides many repeats
        filled = train.where(_is_filled(cells))
        text, rows = cells.take(filled.index).text().str.strip_chars(), filled.total
    distinct = text.unique()
    unique = len(distinct) == rows and (id_like or rows > FEW / 2)
    if unique or len(distinct) > max(FEW, rows / 2):
        in_most_rows = rows > 0.9 * min(train.total, SAMPLE_ROWS)
        if id_like:
            return "id" if unique else "repeated id"
        return "id" if unique and in_most_rows and not text.str.contains(" ").any() else "text"
    names_an_id = id_like and _ID_NAME.fullmatch(_words(cells.name))
    if names_an_id and len(distinct) > FEW and distinct.str.contains(r"\d").all():
        return "repeated id"
    if len(distinct) > MANY and share(distinct.str.contains(_YEAR_AND_DAY)) > 0.9:
        return "unknown date"
    text = sample.text().str.strip_chars()
    once = text.filter(text.is_unique())
    if len(once) > max(FEW, 0.9 * text.n_unique()) and share(once.str.contains(_SENTENCE)) > 0.5:
        return "text"  # comments, of which most say only "none"
    return "category"
