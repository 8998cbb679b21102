"""A column that gives the target away."""

import numpy as np

from lr_torch.data.table.columns import Column, NumberColumn
from lr_torch.data.table.learning import Learned

SAMPLE_ROWS = 5_000
FEWEST_EXPECTED = 8  # disagreements by chance; with fewer, none at all proves nothing
MOST_LEFT = 0.03  # of those


def leak_notes(learned: list[Learned], y: np.ndarray, train: np.ndarray) -> list[str]:
    # Shuffled, so that ties in a file that is sorted by class do not look like a pattern.
    sample = np.random.default_rng(0).choice(train, min(len(train), SAMPLE_ROWS), replace=False)
    return [
        f"Warning: the column {one.column.name!r} gives the target away: it tells the class of nearly "
        "every row. If it is not known before the target is, name it in data.drop."
        for one in learned
        if _gives_away(one.column, one.values[sample], y[sample])
    ]


def _gives_away(column: Column, values: np.ndarray, y: np.ndarray) -> bool:
    """Whether rows that are neighbours in this column almost always have the same label."""
    order = np.argsort(values, kind="stable")
    values, y = values[order], y[order]
    shares = np.bincount(y) / len(y)
    differ = y[1:] != y[:-1]
    if isinstance(column, NumberColumn):
        pairs = len(differ)
        found = differ.sum() - (np.count_nonzero(shares) - 1)  # each class has to end once
    else:
        same_level = values[1:] == values[:-1]
        pairs, found = same_level.sum(), differ[same_level].sum()
    expected = pairs * (1 - np.square(shares).sum())
    return bool(expected >= FEWEST_EXPECTED and found <= MOST_LEFT * expected)
