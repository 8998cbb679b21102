"""Cells that are numbers, however they are written: 1234.5, "1,234.50", 1.234,5 €, (12), 15%."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lr_torch.data.table.read.cells import Cells, Table, sample_of

# In lower case. `none` shows that a cell is no number, but not whether it is missing or 0.
MISSING_WORDS = frozenset(
    ["", *"na n/a n.a n.a. #n/a #na <na> nan -nan nat null none \\n ? . - -- \u2013 \u2014".split()]  # noqa: SIM905
)
LARGEST = 1e150  # its square is still a float64
NOT_A_NUMBER = "is not a number. Correct or empty it, or name it in data.missing."
NONE_AMONG_NUMBERS = "may mean 0 or a missing number. Write 0, or name it in data.missing."

_CURRENCY = r"(?:[a-z]{1,2}\$|\p{Sc}|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|kr\.?|zł|rs\.?)"
_SYMBOLS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹", "pln": "zł"}
_SIGN = rf"{_CURRENCY}|%"
_UNIT = r"^[+-]?\d[\d.,]*(\s+[^\d\s]{1,12}|[^\d\s.,]{2,6})$"
# Thousands come in threes, or in twos before the last three as in India.
_GROUPED = r"^[+-]?[1-9]\d{0,2}(?:[GROUP]\d{2,3})*[GROUP]\d{3}(?:[MARK]\d*)?$"


@dataclass(frozen=True)
class Numbers:
    values: np.ndarray  # (n,) float64; NaN where the cell is missing or stray
    stray: np.ndarray  # positions of the cells that are neither a number nor missing
    signs: dict[str, int]  # each currency or percent sign, and the position where it first stands
    unsigned: int | None = None  # the position of a number other than 0 without a sign, if others have one
    mark: str | None = None  # the decimal mark, where the cells or their file settle it

    @property
    def currency(self) -> str:
        """The first currency, by its symbol if it has one, or nothing."""
        sign = next((sign.rstrip(".") for sign in self.signs if sign != "%"), "")
        return _SYMBOLS.get(sign, sign)


def read_numbers(cells: Cells, unit: str = "", strict: bool = False) -> Numbers:
    """The column's numbers, or an error that names the first cell in doubt. `unit` may follow each.

    `cells.decimal` settles 1,234. Unless `strict`, so do the column's other cells, and they come first.
    """
    numbers, rival = _best_reading(cells, unit, cells.missing.among(MISSING_WORDS - {"none"}), strict)
    if len(numbers.stray):
        is_none = cells.values[int(numbers.stray[0])].strip().lower() == "none"
        raise cells.error(numbers.stray[0], NONE_AMONG_NUMBERS if is_none else NOT_A_NUMBER)
    if (huge := abs(numbers.values) > LARGEST).any():
        raise cells.error(int(huge.argmax()), "is infinite or too large. Correct or empty it.")
    if rival is not None and len(differ := np.flatnonzero(abs(numbers.values - rival.values) > 0)):
        one, other = numbers.values[differ[0]], rival.values[differ[0]]
        remedy = "Use one decimal mark, and set data.decimal to point or comma."
        raise cells.error(differ[0], f"may be {one:g} or {other:g}. {remedy}")
    if len(numbers.signs) > 1:
        first, second, *_ = numbers.signs
        raise cells.error(numbers.signs[second], f"is in {second!r}, and others in {first!r}. Use one unit.")
    if "%" in numbers.signs and numbers.unsigned is not None:
        raise cells.error(numbers.unsigned, "has no percent sign, and others do. Write all alike.")
    return numbers if rival is None else replace(numbers, mark=None)


def try_numbers(cells: Cells) -> Numbers:
    """As many of the cells as can be read as numbers."""
    return _best_reading(cells, "", cells.missing.among(MISSING_WORDS), strict=False)[0]


def common_unit(cells: Cells) -> str:
    """The word that follows the number in most filled cells, as in `12 kg`, or nothing."""
    words = cells.text().drop_nulls().str.strip_chars().str.to_lowercase()
    words = words.filter(~words.is_in(cells.missing.among(MISSING_WORDS)))
    units = words.str.extract(_UNIT).drop_nulls().str.strip_chars()
    return units[0] if 2 * len(units) > len(words) and units.n_unique() == 1 else ""


def shown_decimal_marks(table: Table) -> list[str]:
    """The marks that some cell of a sample of rows proves, as 2.5 proves the point and 1.234 nothing."""
    sample = sample_of(len(table.rows), max(20_000 // len(table.columns), 20))
    texts = {str(at): column for at, column in enumerate(table.columns) if column.dtype == pl.String}
    if not texts:
        return []
    text = pl.concat(pl.DataFrame(texts)[sample].get_columns(), rechunk=True).drop_nulls()
    text = text.filter(text.str.contains(r"[.,]\d"))
    point, comma = (~np.isnan(_read(text, mark, "", []).values) for mark in ".,")
    return [mark for mark, proved in ((".", point & ~comma), (",", comma & ~point)) if proved.any()]


def _best_reading(
    cells: Cells, unit: str, missing: list[str], strict: bool
) -> tuple[Numbers, Numbers | None]:
    """The reading with the fewest stray cells, and the other mark's if that is not ruled out."""
    rival = None
    if cells.values.dtype != pl.String:
        numbers = Numbers(cells.values.cast(pl.Float64).to_numpy(), np.empty(0, int), {}, mark=cells.decimal)
    else:
        numbers = _read(cells.values, cells.decimal or ".", unit, missing)
        if len(numbers.stray) or cells.decimal is None:
            rival = _read(cells.values, "." if cells.decimal == "," else ",", unit, missing)
            if len(rival.stray) < len(numbers.stray):
                numbers, rival = rival, numbers
            if len(rival.stray) and not strict:
                rival = None
    if cells.missing.words:
        codes = pl.Series(cells.missing.words).cast(pl.Float64, strict=False).to_numpy()  # such as -999
        numbers = replace(numbers, values=np.where(np.isin(numbers.values, codes), np.nan, numbers.values))
    return numbers, rival


def _read(text: pl.Series, mark: str, unit: str, missing: list[str]) -> Numbers:
    """Cast the plain cells, which is cheap, and work only on those that are left."""
    plain = _cast(text, mark)
    if plain.null_count() == text.null_count():
        return Numbers(plain.to_numpy(), np.empty(0, int), {}, mark=mark)
    left = (plain.is_null() & text.is_not_null()).arg_true()
    words = text.gather(left).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    present = ~words.is_in(missing)
    positions, words = left.filter(present).to_numpy(), words.filter(present)
    if unit:
        words = words.str.strip_suffix(unit)
    values = plain.to_numpy(writable=True)
    values[positions] = _cast(_undecorated(words, mark), mark).to_numpy()
    failed = np.isnan(values[positions])

    signs = words.str.extract(f"({_SIGN})").scatter(np.flatnonzero(failed), None)
    firsts = signs.arg_unique()
    first_at = {
        sign: int(positions[at]) for at, sign in zip(firsts, signs.gather(firsts), strict=True) if sign
    }
    bare = abs(values) > 0
    bare[positions[signs.is_not_null().to_numpy()]] = False
    return Numbers(values, positions[failed], first_at, int(bare.argmax()) if bare.any() else None, mark)


def _cast(text: pl.Series, mark: str) -> pl.Series:
    if mark == ",":  # a point then makes the cast fail
        text = text.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def _undecorated(words: pl.Series, mark: str) -> pl.Series:
    """Without currency and percent signs and thousands separators, and with a plain minus in front."""
    group = f"{',' if mark == '.' else '.'} '\u2019"
    grouped = _GROUPED.replace("GROUP", group).replace("MARK", mark)
    bare = (
        pl.first()
        .str.replace("[\u2212\u2013]", "-")
        .str.replace(rf"^([+(-]?)\s*{_CURRENCY}\s*", "${1}")
        .str.replace(rf"\s*(?:{_SIGN})(\)?)$", "${1}")
        .str.strip_chars()
        .str.replace("^-$", "0")  # "$ -" is how accounts show zero
        .str.replace(r"^\((.*)\)$|^([\d.,]+)-$", "-${1}${2}")  # and these a negative number
    )
    word = pl.first()
    ungrouped = (
        pl.when(word.str.contains(grouped)).then(word.str.replace_all(f"[{group}]", "")).otherwise(word)
    )
    return words.to_frame().select(bare).select(ungrouped).to_series()
