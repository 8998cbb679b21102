"""A column as the model knows it: what was learned from its training rows, and the features it gives.

`entries` gives the non-zero entries of a column's features as (rows, features, values), which index and
broadcast as in `x[rows, features] = values`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from lr_torch.data.labels import Label, label_key, listed, require_label, sort_key, truth
from lr_torch.data.table.dates import read_dates
from lr_torch.data.table.distinct import Distinct
from lr_torch.data.table.numbers import Numbers, read_numbers
from lr_torch.data.table.read.cells import Cells, counted
from lr_torch.errors import InputError
from lr_torch.rows.terms import Term

MISSING_LEVEL = "(missing)"
UNSEEN = -1
FARTHEST = 1e30  # standard deviations; keeps a logit finite in float32
MAX_SPREAD_LEVELS = 100
FAR = 3  # times as far from the mean as any training row
FEW_ROWS = 10  # so many may all be of new categories by chance

Entry = tuple[Any, Any, Any]


@dataclass(frozen=True)
class NumberColumn:
    """One feature, (value - mean) / scale, and a flag if training had missing cells. Those take the mean."""

    name: str
    mean: float = 0.0
    scale: float = 1.0
    flagged: bool = False
    unit: str = ""  # a word after each number
    percent: bool = False  # written as 15%, and read as 15
    is_date: bool = False  # read as days since 1970-01-01
    date_order: str | None = None
    currency: str = ""
    reach: float = 3.0  # of the farthest training row, in scales. The default serves models saved without it.

    def fitted(self, values: np.ndarray, weight: np.ndarray | None) -> Self:
        known = ~np.isnan(values)
        share_known = np.average(known, weights=weight)
        if not known.all():
            values, weight = values[known], None if weight is None else weight[known]
        # Measured from one of the values, a constant column's spread is exactly 0 and not rounding noise.
        offsets = values - values[0]
        shift = np.average(offsets, weights=weight)
        offsets -= shift
        variance = share_known * np.average(np.square(offsets, out=offsets), weights=weight)  # once filled
        mean, scale = float(values[0] + shift), float(np.sqrt(variance)) or 1.0
        reach = float(np.sqrt(offsets.max())) / scale  # `offsets` now holds the squares
        return replace(self, mean=mean, scale=scale, flagged=not known.all(), reach=reach)

    @property
    def terms(self) -> list[Term]:
        flag = [Term(f"{self.name}={MISSING_LEVEL}", self.name)] if self.flagged else []
        return [Term(self.name, self.name, self.mean, self.scale, is_date=self.is_date), *flag]

    def values(self, cells: Cells) -> tuple[np.ndarray, list[str]]:
        """(n,) float64 with NaN for a missing cell, and what the user should hear."""
        if self.is_date:
            values, notes = read_dates(cells, self.date_order).values, list[str]()
        else:
            values, notes = self._in_training_units(read_numbers(cells, self.unit), cells)
        return values, notes + self._far_notes(values, cells)

    def _far_notes(self, values: np.ndarray, cells: Cells) -> list[str]:
        limit = FAR * max(self.reach, 1) * self.scale
        far = np.flatnonzero((values < self.mean - limit) | (values > self.mean + limit))
        if not len(far):
            return []
        first = cells.take(far[:1])
        usual = "" if self.is_date else f", where their mean is {self.mean:.6g}"
        return [
            f"{self.name!r}: {counted(len(far), 'row')} far outside the training rows, such as "
            f"{listed([first.text()[0].strip()])} in row {first.rows[0]}{usual}. "
            "Is it another unit, or a mark for a missing cell?"
        ]

    def _in_training_units(self, numbers: Numbers, cells: Cells) -> tuple[np.ndarray, list[str]]:
        if self.currency and numbers.currency not in ("", self.currency):
            raise cells.error(
                min(numbers.signs.values()),
                f"is in {numbers.currency!r}, and the training rows were in {self.currency!r}. Convert it.",
            )
        if ("%" in numbers.signs) == self.percent or not (abs(numbers.values) > 0).any():
            return numbers.values, []
        # 15% is 15 to some programs and 0.15 to others. The sizes seen in training tell which was meant.
        factor = 100 if self.percent else 0.01
        size = np.sqrt(np.nanmean(np.square(numbers.values))) / np.hypot(self.mean, self.scale)
        as_written, rescaled = abs(np.log10(size)), abs(np.log10(size * factor))
        if abs(as_written - rescaled) < 1:
            had = "percent signs" if self.percent else "no percent sign"
            first = int((abs(numbers.values) > 0).argmax())
            raise cells.error(
                first, f"has no clear scale: the training rows had {had}. Write it as they did."
            )
        if as_written < rescaled:
            return numbers.values, []
        return numbers.values * factor, [
            f"{self.name!r}: multiplied by {factor}, to match the training rows."
        ]

    def entries(self, values: np.ndarray, sparse: bool) -> Iterator[Entry]:
        standard = ((values - self.mean) / self.scale).clip(-FARTHEST, FARTHEST)
        missing = np.flatnonzero(np.isnan(values))
        standard[missing] = 0
        yield slice(None), 0, standard
        if self.flagged:
            yield missing, 1, 1


@dataclass(frozen=True)
class CategoryColumn:
    """One indicator for each level. The missing cells are a level too, named "" here."""

    name: str
    levels: tuple[str, ...]
    shares: tuple[float, ...]  # of the training rows' weight
    reference: str

    @classmethod
    def fitted(cls, name: str, seen: Distinct, weight: np.ndarray | None, reference: Label | None) -> Self:
        totals = dict(zip(seen.names, np.bincount(seen.codes, weight, len(seen.names)).tolist(), strict=True))
        levels = sorted(
            (level for level in totals if totals[level]), key=lambda one: (not one, sort_key(one))
        )
        first = levels[0] if reference is None else require_label(reference, levels, f"data.reference.{name}")
        whole = sum(totals.values())
        return cls(name, tuple(levels), tuple(totals[level] / whole for level in levels), first)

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

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {label_key(level): position for position, level in enumerate(self.levels)}

    def _positions_of(self, names: list[str]) -> list[int]:
        """Each name's level. A column of yes and no may come in any spelling of the two, such as 1 and 0."""
        positions = [self._positions.get(label_key(name), UNSEEN) for name in names]
        if UNSEEN not in positions or len(self.levels) - ("" in self.levels) != 2:
            return positions
        by_truth = {truth(level): at for at, level in enumerate(self.levels) if level}
        # Beside any other value, such as 2, a 1 need not mean yes.
        if set(by_truth) != {True, False} or any(name and truth(name) is None for name in names):
            return positions
        return [by_truth[truth(name)] if name else at for name, at in zip(names, positions, strict=True)]

    def coded(self, distinct: Distinct) -> tuple[np.ndarray, list[str]]:
        """(n,) each cell's level or `UNSEEN`, and what the user should hear."""
        positions = np.array(self._positions_of(distinct.names), np.int32)
        codes = positions[distinct.codes]
        unseen = [distinct.names[at] or MISSING_LEVEL for at in np.flatnonzero(positions == UNSEEN)]
        if not unseen:
            return codes, []
        filled = np.array([bool(name) for name in distinct.names])
        if (positions[filled] == UNSEEN).all() and np.count_nonzero(filled[distinct.codes]) > FEW_ROWS:
            raise InputError(
                f"The column {self.name!r} holds {listed(unseen, 4)}, and none of the training rows' "
                f"{listed([level for level in self.levels if level], 4)}. Write it as they did, "
                "or empty it if these are all new categories."
            )
        rows = counted(np.count_nonzero(codes == UNSEEN), "row")
        return codes, [
            f"{self.name!r}: {rows} with an unseen category ({listed(unseen, 3)}) got the average effect."
        ]

    def entries(self, codes: np.ndarray, sparse: bool) -> Iterator[Entry]:
        seen = np.flatnonzero(codes != UNSEEN)
        yield seen, codes if len(seen) == len(codes) else codes[seen], 1
        # Spreading each unseen cell over thousands of levels would fill a sparse matrix. No indicator at all
        # is then the plain average: the L2 penalty makes a column's effects sum to zero.
        if len(seen) < len(codes) and not (sparse and len(self.levels) > MAX_SPREAD_LEVELS):
            yield np.flatnonzero(codes == UNSEEN)[:, None], np.arange(len(self.levels)), np.array(self.shares)


Column = NumberColumn | CategoryColumn
