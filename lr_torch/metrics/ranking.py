"""How well scores rank one class above the rest: AUC, and the counts behind ROC and precision-recall.

    AUC = P(s+ > s-) + P(s+ = s-) / 2,   for a positive and a negative row drawn by weight.

Each class is ranked against the rest in two passes. The first keeps each row's score for its own class,
in order. The second counts all other scores against those, a block at a time. So memory is one number a
row, however many classes there are.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lr_torch.model import LogisticRegression
from lr_torch.rows.features import all_logits, spans
from lr_torch.rows.labelled import Rows

_LOGITS_AT_ONCE = 2**17
_LEAST_ROWS = 2**13  # with many classes, each block costs a few calls for each of them
_MOST_IN_FLOAT64 = 2**24  # rows. Of more, the scores are kept in float32, which halves their memory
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


class Scored(NamedTuple):
    logits: Tensor  # (m,) or (m, k), in float32 or float64
    y: Tensor  # (m,)
    weight: Tensor  # (m,) float64, above 0


def scored_blocks(model: LogisticRegression, rows: Rows, at_once: int = 0) -> Iterator[Scored]:
    """This process's rows with their logits, on the CPU, without the rows of weight 0."""
    length = max(max(at_once, _LOGITS_AT_ONCE) // rows.outputs, _LEAST_ROWS)
    labels = rows.on(torch.device("cpu"))
    for span in spans(len(rows.x), length):
        logits = all_logits(model, rows.x[span])
        logits = logits.to("cpu", torch.promote_types(logits.dtype, torch.float32))
        block = Scored(logits, *labels.labels_and_weights(span, torch.float64))
        present = block.weight.nonzero()[:, 0]
        yield block if len(present) == len(logits) else Scored(*(part[present] for part in block))


def is_weighted(rows: Rows) -> bool:
    """Whether rows may weigh anything but 0 or 1."""
    return rows.class_weight is not None or (rows.weight is not None and rows.weight.dtype != torch.bool)


def log_odds(logits: Tensor) -> NDArray:
    """(m, outputs): log(p / (1 - p)) of each class. It orders rows as p does, but never rounds to a tie."""
    if logits.ndim == 1:
        return logits[:, None].numpy()
    top, likeliest = logits.max(1, keepdim=True)
    shifted = logits - top
    exponentials = shifted.exp()
    odds = shifted - (exponentials.sum(1, keepdim=True) - exponentials).log()
    # That subtraction loses its digits for the likeliest class alone.
    others = shifted.scatter(1, likeliest, -torch.inf).logsumexp(1, keepdim=True)
    return odds.scatter_(1, likeliest, -others).numpy()


class Positives:
    """Collects each row's score for its own class. Of two classes, only class 1 is needed."""

    def __init__(self, model: LogisticRegression, rows: Rows) -> None:
        self.rows = rows
        classes = [1] if rows.num_classes == 2 else range(rows.num_classes)
        present = (rows.class_totals > 0).tolist()
        self.classes = [c for c in classes if present[c]] if sum(present) > 1 else []
        # One array, with a stretch for each class that is filled from its start.
        counts = np.zeros(rows.num_classes + 1, np.int64)  # the rows of weight 0 come first
        for span in spans(len(rows.y), _LOGITS_AT_ONCE):
            counts += np.bincount(rows.present_labels(span).cpu().numpy() + 1, minlength=len(counts))
        if rows.num_classes == 2:
            counts[1] = 0
        self.starts = np.append(0, counts[1:].cumsum())
        self.ends = self.starts[:-1].copy()
        in_float64 = model.weight.dtype == torch.float64 and rows.count <= _MOST_IN_FLOAT64
        self.scores = np.empty(self.starts[-1], "f8" if in_float64 else "f4")
        self.weight = np.empty(self.starts[-1]) if is_weighted(rows) else None

    def add(self, block: Scored) -> None:
        y, odds = block.y.numpy(), log_odds(block.logits)
        order = np.flatnonzero(y) if odds.shape[1] == 1 else y.argsort()
        y = y[order]
        counts = np.bincount(y, minlength=len(self.ends))
        places = np.arange(len(y)) + (self.ends - counts.cumsum() + counts)[y]
        self.scores[places] = odds[order, 0 if odds.shape[1] == 1 else y]
        if self.weight is not None:
            self.weight[places] = block.weight.numpy()[order]
        self.ends += counts

    def ranked(self) -> dict[int, Ranked]:
        """The positives of all processes, for each class that has both positives and negatives."""

        def of_class(values: NDArray, c: int) -> NDArray:
            return self.rows.gather(torch.from_numpy(values[self.starts[c] : self.ends[c]])).numpy()

        return {
            c: Ranked.of(of_class(self.scores, c), None if self.weight is None else of_class(self.weight, c))
            for c in self.classes
        }


def class_curves(model: LogisticRegression, rows: Rows, positives: dict[int, Ranked]) -> dict[int, Curve]:
    """Count each class's negatives against its positives."""
    if not positives:
        return {}
    cuts = {c: thresholds(ranked) for c, ranked in positives.items()}
    # For each class: the negatives at or above each threshold, and then the pairs in the right order.
    counts = np.stack([np.zeros(len(cut) + 1) for cut in cuts.values()])
    # Where the positives outgrow the cache, a longer block searches them in shorter strides.
    for block in scored_blocks(model, rows, min(rows.count // 16, 2**19)):
        y, odds = block.y.numpy(), log_odds(block.logits).T.copy()
        for count, (c, ranked) in zip(counts, positives.items(), strict=True):
            others = y != c
            weight = None if ranked.running is None else block.weight.numpy()[others]
            negatives = Ranked.of(
                odds[c if len(odds) > 1 else 0][others].astype(ranked.scores.dtype, copy=False), weight
            )
            count[:-1] += negatives.above(cuts[c])
            count[-1] += outranking(ranked, negatives)
    counts = rows.sum(torch.from_numpy(counts)).numpy()
    return {
        c: Curve(ranked.above(cuts[c]), count[:-1], min(1.0, float(count[-1] / (ranked.total * count[0]))))
        for count, (c, ranked) in zip(counts, positives.items(), strict=True)
    }
