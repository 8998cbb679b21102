"""A column as the model knows it: what was learned from its training rows, and the features it gives.

A cell's features follow from that cell and the saved column alone. The other rows of its file may lead to a
message or an error, but never to another value.

`entries` gives the non-zero entries of a column's features as (rows, features, values), which index and
broadcast as in `x[rows, features] = values`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from lr_torch.data.labels import (
    Label,
    counted,
    label_key,
    listed,
    match_labels,
    require_label,
    sort_key,
    truth,
)
from lr_torch.data.table.dates import read_dates
from lr_torch.data.table.levels import MISSING_TEXT, read_levels
from lr_torch.data.table.numbers import Numbers, read_numbers
from lr_torch.data.table.read.cells import Cells, Missing
from lr_torch.errors import InputError
from lr_torch.rows.terms import Term

MISSING_LEVEL = "(missing)"
UNSEEN = -1
FARTHEST = 1e30  # scales; keeps a logit finite in float32
GAP = 10  # a far value is over this many times as far from the median as any ordinary one
USUALLY_OUTSIDE = 0.05  # the share of new rows that may lie just outside the training range by chance
FAR = 2  # widths of that range, beyond which a single new row gets a warning. A long tail reaches one
SHRUNK = 5  # a mean this many times smaller than in training suggests another unit
MAX_SPREAD_LEVELS = 100
FEW_ROWS = 10  # so many may all be of new categories by chance

type Entry = tuple[Any, Any, Any]


class Reading(NamedTuple):
    """A column of the model, and its cells in some table."""

    column: Column
    values: np.ndarray  # (n,) numbers with NaN for a missing cell, or positions among the levels
    missing: np.ndarray  # (n,) bool
    notes: Sequence[str] = ()
    doubtful: np.ndarray | bool = False  # (n,) filled in, unseen, or outside the training range

    @property
    def unseen(self) -> np.ndarray:
        return (self.values == UNSEEN) & isinstance(self.column, CategoryColumn)


def far_values(distinct: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Which of these sorted values, each of its total weight, lie beyond a wide gap around the others.

    A long tail has no such gap. The quartiles leave out the median's own rows, or in a column that is mostly
    0 every other value would be far.
    """
    middle = np.cumsum(totals).searchsorted(totals.sum() / 2)
    distance = abs(distinct - distinct[middle])
    others = np.cumsum(totals * (distance > 0))
    reach = distance[others.searchsorted([others[-1] / 4, 3 * others[-1] / 4])].max()
    while distance.max() > GAP * reach and (farther := distance[distance <= GAP * reach].max()) > reach:
        reach = farther
    return distance > GAP * reach


@dataclass(frozen=True)
class NumberColumn:
    """One feature, (value - mean) / scale, and a flag if training had missing cells. Those take the mean.

    With `as_levels`, the column has two values at most, and gets the indicators that `no` and `yes` would.
    A penalty then does not depend on the spelling. Its coefficient is still that of a number.
    """

    name: str
    missing: Missing
    unit: str = ""  # a word after each number
    percent: bool = False  # written as 15%, and read as 15
    currency: str = ""
    decimal: str | None = None
    is_date: bool = False  # read as days since 1970-01-01
    date_order: str | None = None
    mean: float = 0.0
    scale: float = 1.0
    low: float = 0.0  # with `high`, the training range
    high: float = 0.0
    missing_share: float = 0.0
    flagged: bool = False
    as_levels: bool = False

    def fitted(self, distinct: np.ndarray, totals: np.ndarray, missing_total: float, penalised: bool) -> Self:
        """From the sorted training values and the weight of each.

        Far values would inflate the scale, and a penalty would then flatten the column for all other rows.
        """
        ordinary = ~far_values(distinct, totals) if penalised else slice(None)
        values, weights = distinct[ordinary], totals[ordinary]
        offsets = values - values[0]  # so that a constant column's spread is exactly 0, not rounding noise
        shift = np.average(offsets, weights=weights)
        missing_share = missing_total / (missing_total + totals.sum())
        variance = np.average(np.square(offsets - shift), weights=weights)
        return replace(
            self,
            mean=float(values[0] + shift),
            scale=float(np.sqrt((1 - missing_share) * variance)) or 1.0,  # once missing cells are filled
            low=float(distinct[0]),
            high=float(distinct[-1]),
            missing_share=float(missing_share),
            flagged=missing_total > 0,
            as_levels=penalised and len(distinct) <= 2,
        )

    @property
    def width(self) -> int:
        return 1 + (self.as_levels and self.high > self.low) + self.flagged

    @property
    def terms(self) -> list[Term]:
        number = Term(self.name, self.name, self.mean, self.scale, is_date=self.is_date)
        flag = Term(f"{self.name}={MISSING_LEVEL}", self.name)
        if not self.as_levels:
            return [number, flag][: self.width]
        known, gap = 1 - self.missing_share, self.high - self.low
        upper = known * (self.mean - self.low) / (gap or 1)
        lower = f"{self.name}={self.shown(self.low)}"
        return [
            Term(lower, self.name, is_level=True, is_reference=True, share=known - upper),
            *[replace(number, centre=self.low, scale=gap, is_level=True, share=upper)] * (gap > 0),
            *[replace(flag, is_level=True, share=self.missing_share)] * self.flagged,
        ]

    def entries(self, values: np.ndarray, sparse: bool) -> Iterator[Entry]:
        missing = np.isnan(values)
        filled = np.where(missing, self.mean, values)
        if self.as_levels:
            known = ~(missing & self.flagged)
            upper = ((filled - self.low) / (self.high - self.low or np.inf)).clip(-FARTHEST, FARTHEST)
            yield slice(None), 0, known * (1 - upper)
            if self.high > self.low:
                yield slice(None), 1, known * upper
        else:
            yield slice(None), 0, ((filled - self.mean) / self.scale).clip(-FARTHEST, FARTHEST)
        if self.flagged:
            yield np.flatnonzero(missing), self.width - 1, 1

    def shown(self, value: float) -> str:
        if not self.is_date:
            return f"{value:.12g}"
        moment = str(np.datetime64(round(value * 86_400), "s")).replace("T", " ")
        return moment.removesuffix(" 00:00:00").removeprefix("1970-01-01 ")

    @property
    def range(self) -> str:
        return f"{self.shown(self.low)} to {self.shown(self.high)}"

    def read(self, cells: Cells, strict: bool) -> Reading:
        if self.is_date:
            values, notes = read_dates(cells, self.date_order, strict).values, list[str]()
        else:
            values, notes = self._in_training_units(read_numbers(cells, self.unit, strict), cells)
        missing, outside = np.isnan(values), (values < self.low) | (values > self.high)
        notes += self._range_notes(values[~missing], outside, cells)
        has_missing_level = self.as_levels and self.flagged
        return Reading(self, values, missing, notes, outside if has_missing_level else outside | missing)

    def _range_notes(self, known: np.ndarray, outside: np.ndarray, cells: Cells) -> list[str]:
        if not len(known):
            return []
        count, mean, margin = np.count_nonzero(outside), known.mean(), FAR * (self.high - self.low)
        is_far = known.min() < self.low - margin or known.max() > self.high + margin
        # A range that starts at 0 holds every value that has shrunk, so only their mean shows it.
        is_measurable = abs(self.mean) > SHRUNK * self.scale / np.sqrt(len(known)) and len(known) > FEW_ROWS
        has_shrunk = is_measurable and SHRUNK * abs(mean) < abs(self.mean)
        if not (has_shrunk or is_far or count > (0 if self.is_date else USUALLY_OUTSIDE * len(known))):
            return []
        rows = f"{count:,} of {counted(len(outside), 'row')} ({100 * outside.mean():.3g}%)"
        note = f"Warning: {self.name!r} is outside its training range, {self.range}, in {rows}"
        if count:
            first = cells.take(outside.argmax(keepdims=True))
            note += f", such as {listed([first.text()[0].strip()])} in row {first.rows[0]}"
        if self.is_date:
            return [f"{note}. The training rows' trend is carried on."]
        return [
            f"{note}. Its mean is {mean:.4g} here, and was {self.mean:.4g}. "
            "Is it another unit, or a mark for a missing cell?"
        ]

    def _in_training_units(self, numbers: Numbers, cells: Cells) -> tuple[np.ndarray, list[str]]:
        if self.currency and numbers.currency not in ("", self.currency):
            raise cells.error(
                min(numbers.signs.values()),
                f"is in {numbers.currency!r}, and the training rows were in {self.currency!r}. Convert it.",
            )
        sizes = abs(numbers.values)
        if ("%" in numbers.signs) == self.percent or not (sizes > 0).any():
            return numbers.values, []
        # 15% is 15 to some programs and 0.15 to others. Numbers without the sign are fractions if small.
        usual = np.hypot(self.mean, self.scale)
        factor: float
        if self.percent:
            fractions = (sizes > 0) & (sizes <= 1)
            factor, is_clear = (100, usual >= 2 and not (sizes > 1).any()) if fractions.any() else (1, True)
        else:
            fractions = sizes > 0
            factor, is_clear = (0.01, True) if usual <= 1 else (1, usual >= 2)
        if not is_clear:
            had = "percent signs" if self.percent else "no percent sign"
            problem = f"has no clear scale: the training rows had {had}. Write it as they did."
            raise cells.error(fractions.argmax(), problem)
        note = f"{self.name!r}: multiplied by {factor}, to match the training rows."
        return numbers.values * factor, [note] * (factor != 1)


@dataclass(frozen=True)
class CategoryColumn:
    """One indicator for each level. The missing cells are a level too, named "" here."""

    name: str
    missing: Missing
    levels: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()  # of the training rows' weight
    reference: str = ""
    # Whether an unseen level is spread over the others by their shares. Thousands of levels would fill a
    # sparse matrix, so there it gets no indicator. An L2 penalty makes that their plain average.
    spreads: bool = True

    def fitted(self, totals: np.ndarray, reference: Label | None, penalised: bool) -> Self:
        """From each level's weight in the training rows. A level with none is dropped."""
        shares = {one: share for one, share in zip(self.levels, totals / totals.sum(), strict=True) if share}
        levels = sorted(shares, key=lambda name: (not name, sort_key(name)))
        option = f"data.reference.{self.name}"
        return replace(
            self,
            levels=tuple(levels),
            shares=tuple(float(shares[level]) for level in levels),
            reference=levels[0] if reference is None else require_label(reference, levels, option),
            spreads=not penalised or len(levels) <= MAX_SPREAD_LEVELS,
        )

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def terms(self) -> list[Term]:
        return [
            Term(
                f"{self.name}={level or MISSING_LEVEL}",
                self.name,
                is_level=True,
                is_reference=level == self.reference,
                share=share,
            )
            for level, share in zip(self.levels, self.shares, strict=True)
        ]

    def entries(self, codes: np.ndarray, sparse: bool) -> Iterator[Entry]:
        seen = np.flatnonzero(codes != UNSEEN)
        yield seen, codes if len(seen) == len(codes) else codes[seen], 1
        if len(seen) < len(codes) and self.spreads and not (sparse and self.width > MAX_SPREAD_LEVELS):
            yield np.flatnonzero(codes == UNSEEN)[:, None], np.arange(self.width), np.array(self.shares)

    @property
    def takes_gaps_for_none(self) -> bool:
        return "None" in self.levels and "" not in self.levels and self.missing.usual

    def refuse_levels_lost_by_pandas(self, cells: Cells) -> None:
        """A gap in a pandas frame may have been a level such as NA, unless the frame still has that word."""
        words = [level for level in self.levels if level in MISSING_TEXT or level == "None"]
        may_be_lost = words and cells.values.has_nulls() and not self.takes_gaps_for_none
        if may_be_lost and not cells.text().is_in(words).any():
            raise cells.error(
                cells.values.is_null().arg_true()[0],
                f"may be the level {listed(words)}, which pandas reads as missing. Read the file with "
                "keep_default_na=False, or fill the column's true gaps with ''.",
            )

    def read(self, cells: Cells) -> Reading:
        found = read_levels(cells)
        if cells.values.dtype.is_numeric() and len({*map(label_key, self.levels)}) < self.width:
            for code, name in enumerate(found.names):
                if len(alike := [one for one in self.levels if label_key(one) == label_key(name)]) > 1:
                    problem = f"may be {listed(alike)}, which differ only as text. Give the column as text."
                    raise cells.error((found.codes == code).argmax(), problem)
        positions = self.positions_of(found.names)
        codes, missing, notes = positions[found.codes], found.missing(), []
        doubtful = codes == UNSEEN
        if unseen := [found.names[at] or MISSING_LEVEL for at in np.flatnonzero(positions == UNSEEN)]:
            if (doubtful | missing).all() and np.count_nonzero(~missing) > FEW_ROWS:
                raise self._changed_coding(unseen)
            rows, names = counted(np.count_nonzero(doubtful), "row"), listed(unseen, 3)
            notes.append(f"{self.name!r}: {rows} with an unseen category ({names}) got the average effect.")
        if self.takes_gaps_for_none and missing.any():
            notes.append(
                f"{self.name!r}: took {counted(missing.sum(), 'missing cell')} for the level 'None'."
            )
            doubtful |= missing
        return Reading(self, codes, missing, notes, doubtful)

    def positions_of(self, names: Sequence[str]) -> np.ndarray:
        """Each name's level. A column of yes and no may come in any spelling of the two, such as 1 and 0.

        pandas reads the word None as a missing cell. So that a frame scores as its file does, each of the two
        stands for the other where that alone is a level.
        """
        positions = dict(zip(names, match_labels(names, self.levels), strict=True))
        new = [name for name, at in positions.items() if at is None]
        by_truth = {truth(level): at for at, level in enumerate(self.levels) if level}
        if set(by_truth) == {True, False} and self.width - ("" in self.levels) == 2:
            digits = [name for name in new if label_key(name).isdigit()]
            if len({truth(name) is None for name in digits}) > 1:  # beside a 2, a 1 need not mean yes
                raise self._changed_coding(digits)
            positions |= {name: by_truth.get(truth(name)) for name in new}
        for name, twin in (("", "None"), ("None", "")):
            if name in new and twin in self.levels and self.missing.usual:
                positions[name] = self.levels.index(twin)
        return np.array([UNSEEN if at is None else at for at in positions.values()], np.int32)

    def _changed_coding(self, found: list[str]) -> InputError:
        return InputError(
            f"The column {self.name!r} holds {listed(found, 4)}, which are none of the training rows' "
            f"{listed([level for level in self.levels if level], 4)}. Write it as they did, "
            "or empty it if these are all new categories."
        )


type Column = NumberColumn | CategoryColumn
