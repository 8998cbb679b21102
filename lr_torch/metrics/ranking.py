"""How well scores rank one class above the rest: AUC, and the counts behind ROC and precision-recall.

    AUC = P(s+ > s-) + P(s+ = s-) / 2,   for a positive and a negative row drawn by weight.

Only the positives' scores are held, in order. Negatives are counted against them a block at a time,
so the result is exact and memory is one number per positive row.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

GRID = 101  # evenly spaced probabilities, from 0 to 1, at which every curve is measured
QUANTILES = 256  # of the positives' scores; they follow the curve where probabilities are bunched


@dataclass(frozen=True)
class Ranked:
    """Scores in ascending order, with the weight of their rows."""

    scores: NDArray  # (n,)
    running: NDArray | None  # (n + 1,) the weight of the first i rows; None where each row weighs 1

    @classmethod
    def of(cls, scores: NDArray, weight: NDArray | None) -> Self:
        """Rank `scores`, reordering them in place if there are no weights."""
        if weight is None:
            scores.sort()
            return cls(scores, None)
        order = scores.argsort()
        return cls(scores[order], np.append(0.0, weight[order].cumsum(dtype=np.float64)))

    @property
    def total(self) -> float:
        return float(len(self.scores) if self.running is None else self.running[-1])

    def weight_from(self, position: NDArray) -> NDArray:
        """The weight of the rows from each position on."""
        return self.total - (position if self.running is None else self.running[position])

    def above(self, values: NDArray) -> NDArray:
        """The weight of the rows at or above each value."""
        return self.weight_from(self.scores.searchsorted(values))


@dataclass(frozen=True)
class Curve:
    """The weight of the rows at or above each threshold. The first `GRID` thresholds are the even ones."""

    true_positives: NDArray
    false_positives: NDArray
    auc: float

    def roc(self) -> tuple[NDArray, NDArray]:
        """False and true positive rates, from (0, 0) to (1, 1)."""
        false, true = self.false_positives, self.true_positives
        order = np.lexsort((true, false))
        return false[order] / false[0], true[order] / true[0]

    def precision_recall(self) -> tuple[NDArray, ...]:
        """True and false positives, true and false negatives, precision and recall, each (GRID,)."""
        true, false = self.true_positives[:GRID], self.false_positives[:GRID]
        precision = np.divide(true, true + false, out=np.zeros(GRID), where=true + false > 0)
        return true, false, false[0] - false, true[0] - true, precision, true / true[0]


def thresholds(positives: Ranked) -> NDArray:
    """The log-odds at which a curve is measured."""
    probability = np.linspace(0, 1, GRID)
    with np.errstate(divide="ignore"):
        even = np.log(probability / (1 - probability)).astype(positives.scores.dtype)
    corners = positives.scores[np.linspace(0, len(positives.scores) - 1, QUANTILES).round().astype(int)]
    return np.concatenate([even, corners, np.nextafter(corners, np.inf)])


def outranking(positives: Ranked, negatives: Ranked) -> float:
    """The weight of the (positive, negative) pairs that are in the right order. A tie counts half."""
    # Most negatives lie below every positive, and need no search.
    clear = int(negatives.scores.searchsorted(positives.scores[0]))
    rest = negatives.scores[clear:]
    position = positives.scores.searchsorted(rest)
    wins = positives.weight_from(position)
    tied = positives.scores.take(position, mode="clip") == rest
    wins[tied] = (wins[tied] + positives.weight_from(positives.scores.searchsorted(rest[tied], "right"))) / 2
    if negatives.running is None:
        return float(clear * positives.total + wins.sum())
    return float(negatives.running[clear] * positives.total + wins @ np.diff(negatives.running[clear:]))
