"""Cells that are dates or times, read as days since 1970-01-01."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lr_torch.data.table.numbers import MISSING_WORDS
from lr_torch.data.table.read.cells import Cells

NOT_A_DATE = "is not a date. Write it as 2024-01-31, or empty it, or name it in data.missing."
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
FIRST_YEAR = 1950  # of the hundred that two digits stand for
SECONDS_A_DAY = 86_400

_DATE = r"""(?x)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?
    (?P<a>\d{4}|\d\d?|\p{L}{3,9})(?:st|nd|rd|th)? (?P<mark>[-/.\s年])\s*
    (?P<b>\d\d?|\p{L}{3,9})(?:st|nd|rd|th)? [-/.,\s月]+
    (?P<c>\d{4}|\d\d?)日?
    (?:[t,\s]+ (?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? \s*(?P<half>[ap]m)?
       \s*(?:z|utc|gmt|(?P<zone_hours>[+-]\d\d):?(?P<zone_minutes>\d\d)?)?)?$"""


@dataclass(frozen=True)
class Dates:
    values: np.ndarray  # (n,) float64 days; NaN where the cell is missing or stray
    stray: np.ndarray  # positions of the cells that are neither a date nor missing
    order: str | None = None  # dmy, mdy or ymd, where the cells or the user settle it
    shaped: int = 0  # how many cells look like a date with its full year, whether valid or not


def read_dates(cells: Cells, order: str | None, strict: bool = False) -> Dates:
    """The column's dates, or an error that names the first cell in doubt.

    `order` settles 01/02/2024. Unless `strict`, so do the column's other cells, and they come first.
    """
    best, *others = _readings(cells, order)
    if len(best.stray):
        raise cells.error(best.stray[0], NOT_A_DATE)
    for rival in others:
        differ = np.flatnonzero(abs(best.values - rival.values) > 0)
        if best.order != order and (strict or not len(rival.stray)) and len(differ):
            one, other = (np.datetime64(int(np.floor(days.values[differ[0]])), "D") for days in (best, rival))
            remedy = f"Use one order, and set data.date_order to {best.order} or {rival.order}."
            raise cells.error(differ[0], f"may be {one} or {other}. {remedy}")
    is_settled = best.order == order or all(len(rival.stray) for rival in others)
    return best if is_settled else replace(best, order=None)


def try_dates(cells: Cells) -> Dates:
    """As many of the cells as can be read as dates."""
    return _readings(cells, None)[0]


def _readings(cells: Cells, preferred: str | None) -> list[Dates]:
    """The column under each order that people use with its spelling, the fewest stray cells first."""
    text = cells.text().replace(list(cells.missing.words), None)  # which may be dates, such as 9999-12-31
    if text.str.contains(r"^\d{4}-\d\d-").all():  # polars reads ISO dates many times faster
        with suppress(pl.exceptions.ComputeError):
            moments = text.str.to_datetime(time_unit="us", strict=False, cache=False)
            if moments.null_count() == text.null_count():
                return [Dates(moments.to_physical().to_numpy() / (SECONDS_A_DAY * 1e6), np.empty(0, int))]

    distinct, codes = cells.distinct()
    words = distinct.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    present = ~words.is_in(cells.missing.among(MISSING_WORDS)).to_numpy()
    parts = _completed(words).str.extract_groups(_DATE).struct.unnest()
    parts = parts.select(pl.when(pl.Series(present)).then(pl.all()).name.keep())
    short = parts.filter(pl.col("a").str.contains(r"^\d\d?$") & pl.col("b").str.contains(r"^\d"))
    orders: list[str | None] = ["dmy"]
    if (short["mark"] != ".").any():  # 01.02.2024 is day first wherever it is written
        orders.append("mdy")
    if ((short["mark"] == "-") & (short["c"].str.len_chars() < 4)).any():
        orders.append("ymd")
    orders = [preferred, *(order for order in orders if order != preferred)] if preferred else orders
    shaped = parts.select((pl.col("a") + " " + pl.col("c")).str.contains(r"\b(19|20)\d\d\b").fill_null(False))
    readings = []
    for order in orders if len(short) else [None]:
        days = parts.select(_days(order) + _time_of_day()).to_series().to_numpy()
        stray = np.flatnonzero((present & np.isnan(days))[codes])
        readings.append(Dates(days[codes], stray, order, int(shaped.to_series().to_numpy()[codes].sum())))
    return sorted(readings, key=lambda reading: len(reading.stray))


def _completed(words: pl.Series) -> pl.Series:
    """A month as its first day, 31jan2024 with spaces, and a time with no date as one on day 0."""
    return (
        words.str.replace(r"^((?:19|20)\d\d)[-/](\d\d)$", "${1}-${2}-01")
        .str.replace(r"^(\d\d)/((?:19|20)\d\d)$", "${2}-${1}-01")
        .str.replace(rf"^((?:{'|'.join(MONTHS)})[a-z]*)[-\s](\d{{4}})$", "1 ${1} ${2}")
        .str.replace(r"^(\d\d?)([a-z]{3})(\d{4}|\d\d)\b", "${1} ${2} ${3}")
        .str.replace(r"^(\d\d?:\d\d)", "1970-01-01 ${1}")
    )


def _days(order: str | None) -> pl.Expr:
    """The date in the parts a, b and c. A full year in front or a month's name overrules `order`."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    named_a, named_b = a.str.contains(r"^\D"), b.str.contains(r"^\D")
    year_first = ~named_a & ((a.str.len_chars() == 4) | (~named_b & pl.lit(order == "ymd")))
    month_first = named_a | (~named_b & ~year_first & pl.lit(order == "mdy"))
    year = pl.when(year_first).then(a).otherwise(c)
    month = pl.when(month_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)

    count = year.cast(pl.Int32, strict=False)
    in_century = (count - FIRST_YEAR % 100 + 100) % 100 + FIRST_YEAR
    full_year = (
        pl.when(year.str.len_chars() == 2).then(in_century).when(year.str.len_chars() == 4).then(count)
    )
    month_number = month.str.head(3).replace(MONTHS, [str(number) for number in range(1, 13)])
    date = pl.concat_str(full_year, month_number, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
    return date.to_physical().cast(pl.Float64)


def _time_of_day() -> pl.Expr:
    """The fraction of the day, in UTC where a zone is given."""

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    half = pl.col("half")
    hour = pl.when(half.is_null()).then(part("hour")).otherwise(part("hour") % 12 + 12 * (half == "pm"))
    zone = 60 * part("zone_hours") + part("zone_hours").sign() * part("zone_minutes")
    return (60 * (60 * hour + part("minute") - zone) + part("second")) / SECONDS_A_DAY
