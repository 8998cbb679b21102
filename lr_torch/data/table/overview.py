"""What training tells the user: how each column was read, and which ones look wrong."""

from collections.abc import Iterator

import numpy as np

from lr_torch.data.labels import Classes, counted, listed
from lr_torch.data.table.columns import MISSING_LEVEL, Column, NumberColumn, Reading, far_values
from lr_torch.data.table.kinds import CountedRows, Kind
from lr_torch.data.table.read.cells import Table

MOST_LINES = 40  # in a wider table, columns that were read alike share a line
MOST_NAMES = 20  # in such a line
NAME_WIDTH = 28
OVERRULE = "To overrule, list columns in data.categorical, data.numeric, data.ids, data.drop or data.features"
CONSTANT = "left out: constant, so redundant"
UNUSED = {
    "id": "left out: an id",
    "repeated id": "left out: an id that repeats, so the rows may not be independent",
    "text": "left out: free text, or text that hardly repeats",
    "unknown date": "left out: dates in an unknown spelling (write them as 2024-01-31)",
    "empty": "left out: empty",
}
FEWEST_MISTAKES = 8  # of guessing without the column; with fewer, making none proves nothing
# The share of those mistakes that a leak leaves. Honest measurements come far closer than gaps do.
LEFT_BY_VALUES = 0.03
LEFT_BY_GAPS = 0.15


def column_table(
    table: Table,
    target: str,
    weight: str | None,
    classes: Classes,
    kinds: dict[str, Kind],
    learned: list[Reading],
    train: np.ndarray,
) -> str:
    detailed = len(table.names) <= MOST_LINES
    readings = dict.fromkeys(table.names, "left out, as asked")
    readings |= {} if weight is None else {weight: "row weights"}
    readings |= {name: UNUSED.get(kind, CONSTANT) for name, kind in kinds.items()}
    readings |= {
        one.column.name: _described(one.column, int(one.missing[train].sum()), detailed) for one in learned
    }
    readings[target] = f"target: {len(classes):,} classes, {listed(classes.names, 4)}"
    if len(classes) == 2:
        readings[target] = f"target: {classes.names[1]!r} against {classes.names[0]!r}{classes.order_note}"
    if detailed:
        pad = min(max(map(len, readings)), NAME_WIDTH)
        lines = [f"  {name:<{pad}}  {reading}" for name, reading in readings.items()]
    else:
        alike: dict[str, list[str]] = {}
        for name, reading in readings.items():
            alike.setdefault(reading, []).append(name)
        lines = [f"  {listed(names, MOST_NAMES)}  {reading}" for reading, names in alike.items()]
    title = f"{table.source}: {counted(len(table.rows), 'row')}{'' if table.has_header else ', no header'}"
    return "\n".join([title, *lines, f"{OVERRULE}."])


def _described(column: Column, filled: int, detailed: bool) -> str:
    if not isinstance(column, NumberColumn):
        levels = [level or MISSING_LEVEL for level in column.levels]
        return f"{len(levels):,} categories: {listed(levels, 4)}" if detailed else "categories"
    kind = "number"
    if column.is_date:
        kind = f"date ({column.date_order}), as days" if column.date_order else "date, as days"
    elif column.unit or column.currency or column.percent:
        kind = f"number, in {column.unit or column.currency or '%'}"
    count = f"{filled:,}" if detailed else "some"
    treated = "as a level of their own" if column.as_levels else "filled with the mean and flagged"
    return f"{kind}; {count} missing, {treated}" if filled else kind


def far_notes(column: NumberColumn, distinct: np.ndarray, totals: np.ndarray) -> list[str]:
    """Names the values that lie far from all others, given the sorted values and the weight of each."""
    far = far_values(distinct, totals)
    if totals[[0, -1]].max() > 1:  # a code may fill most of the rows
        far |= far_values(distinct, np.ones(len(distinct))) & (totals > 1)
    if not far.any():
        return []
    commonest = np.flatnonzero(far)[totals[far].argmax()]
    value, rows = column.shown(distinct[commonest]), max(round(totals[commonest]), 1)
    others = f", and {counted(far.sum() - 1, 'other value')}" * int(far.sum() > 1)
    verdict = (
        "It is likely a code for a missing cell. If so," if rows > 1 else "Correct it if it is wrong, or"
    )
    return [
        f"Warning: {column.name!r} holds {value} in {counted(rows, 'row')}{others}, far from the rest. "
        f"{verdict} set data.missing: {{{column.name}: [{value}]}}."
    ]


def unseen_notes(learned: list[Reading], test: np.ndarray) -> Iterator[str]:
    for one in learned:
        if count := np.count_nonzero(one.unseen[test]):
            rows = f"{counted(count, 'test row')} with a category that no training row has"
            yield f"{one.column.name!r}: {rows} got the average effect."


def warnings(learned: list[Reading], y: np.ndarray, train: CountedRows) -> Iterator[str]:
    # Shuffled, so that ties in a file that is sorted by class do not look like a pattern.
    sample = np.random.default_rng(0).permutation(train.sample)
    for column, values, _, notes, _ in learned:
        yield from notes
        if isinstance(column, NumberColumn) and column.is_date and column.high >= 1:  # not a time of day
            yield (
                f"{column.name!r} runs from {column.range}. Later rows will lie beyond that range, "
                "where its trend is carried on. data.drop leaves it out."
            )
        if telling := _what_gives_away(column, values[sample], y[sample]):
            yield (
                f"Warning: the column {column.name!r} gives the target away: {telling} tells the class of "
                "nearly every row. If it is not known before the target is, name it in data.drop."
            )


def _what_gives_away(column: Column, values: np.ndarray, y: np.ndarray) -> str | None:
    sizes, order = np.bincount(y), np.argsort(values, kind="stable")
    if isinstance(column, NumberColumn):
        gaps = np.isnan(values)
        # Each class must fill one interval. Runs of one label in time are no leak: no slope can use them.
        by_mean_rank = np.argsort(np.bincount(y[order], np.arange(len(y))) / sizes.clip(1))
        mistakes = np.count_nonzero(np.repeat(by_mean_rank, sizes[by_mean_rank]) != y[order])
        pairs = len(y)
    else:
        gaps = values == (column.levels.index("") if "" in column.levels else np.nan)
        # Each row is guessed by another of its level, so levels of one row prove nothing.
        same_level = np.diff(values[order]) == 0
        pairs, mistakes = int(same_level.sum()), np.count_nonzero(np.diff(y[order])[same_level])
    by_chance = pairs * (1 - np.square(sizes / len(y)).sum())
    by_majority = len(y) - sizes.max()
    by_gaps = sum(len(part) - np.bincount(part, minlength=1).max() for part in (y[gaps], y[~gaps]))
    if by_majority >= FEWEST_MISTAKES and by_gaps <= LEFT_BY_GAPS * by_majority:
        return "whether it is empty"
    return "it" if by_chance >= FEWEST_MISTAKES and mistakes <= LEFT_BY_VALUES * by_chance else None
