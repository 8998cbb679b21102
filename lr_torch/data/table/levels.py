"""Cells that are categories: the distinct levels, and which spellings are one level."""

from dataclasses import dataclass

import numpy as np

from lr_torch.data.labels import label_key, listed, spelling, surely_same
from lr_torch.data.table.read.cells import Cells
from lr_torch.errors import InputError

# What R, pandas, Excel and databases write for a missing cell. `None`, `-` and `Na` are often levels.
_MARKS = ("NA", "N/A", "N.A.", "#N/A", "#NA", "<NA>", "NaN", "-NaN", "NaT", "NULL", "Null", "\\N", "?")
_RARE_MARKS = ("#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN")
MISSING_TEXT = frozenset((*_MARKS, *_RARE_MARKS, "na", "n/a", "n.a.", "nan", "-nan", "null"))
MOST_MERGES = 20  # that are reported for one column


@dataclass(frozen=True)
class Levels:
    names: list[str]  # each in its commonest spelling; "" stands for the missing cells
    codes: np.ndarray  # (n,) each cell's position in `names`
    merges: tuple[str, ...] = ()  # a sentence for each level that has several spellings

    def missing(self) -> np.ndarray:
        return np.array([not name for name in self.names])[self.codes]


def read_levels(
    cells: Cells, merge: bool = False, counts: np.ndarray | None = None, limit: float = np.inf
) -> Levels:
    """The levels as written. With `merge`, spellings that look alike are one level, or an error if in doubt.

    `counts` are how many rows each cell stands for. More than `limit` spellings are refused at once.
    """
    spellings, codes = cells.distinct()
    if len(spellings) > limit:
        raise InputError(
            f"The column {cells.name!r} has {len(spellings):,} categories, and the limit is {limit:,}. "
            "Name it in data.drop, or group its values."
        )
    if cells.decimal == ",":
        spellings = spellings.str.replace(r"^(\s*-?\d+),(\d+\s*)$", "${1}.${2}")
    written, totals = spellings.to_list(), np.bincount(codes, counts)

    marks = {"", *map(label_key, cells.missing.words)}
    groups: dict[str, list[int]] = {}
    for at in np.argsort(-totals, kind="stable").tolist():
        name, key = spelling(written[at]), label_key(written[at])
        is_missing = key in marks or (cells.missing.usual and name in MISSING_TEXT)
        groups.setdefault("" if is_missing else key if merge else name, []).append(at)

    positions, names, merges = np.empty(len(written), codes.dtype), [], []
    for position, (key, members) in enumerate(groups.items()):
        positions[members] = position
        alike = [written[at] for at in members]
        names.append(spelling(alike[0]) if key else "")
        if key and len(alike) > 1 and not surely_same(alike):
            raise InputError(
                f"The column {cells.name!r} holds {listed(alike, 4)}, which differ only in letter case or in "
                "how a number is written. If they are different, name the column in data.categorical. "
                "If they are the same, write them alike."
            )
        if len(alike) > 1 if key else any(map(str.strip, alike)):
            shown = ", ".join(f"{listed([written[at]])} ({totals[at]:,.0f})" for at in members)
            merges.append(f"{cells.name!r}: read {shown} as {listed([names[-1]]) if key else 'missing'}.")
    if len(merges) > MOST_MERGES:
        merges[MOST_MERGES:] = [f"{cells.name!r}: {len(merges) - MOST_MERGES:,} more levels were merged so."]
    return Levels(names, positions[codes], tuple(merges))
