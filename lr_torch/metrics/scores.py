"""Scores of a model on labelled rows.

Every score comes from logits, so it stays right where probabilities round to 0 or 1. Rows count by
their weight, and once each over all processes: every process calls, and all get the same answer.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.metrics.ranking import Curve, Positives, class_curves, is_weighted, scored_blocks
from lr_torch.model import LogisticRegression
from lr_torch.rows.labelled import Rows

CALIBRATION_BINS = 10
MOST_CONFUSION_CLASSES = 2000  # the matrix grows with the square of the classes


@dataclass(frozen=True)
class Assessment:
    scores: dict[str, Any]  # ready for JSON
    curves: dict[int, Curve]  # each class against the rest; of two classes, only class 1
    calibration: NDArray  # (3, bins in use): weight, mean stated probability, share that came true


def decide(logits: Tensor, threshold: float = 0.5) -> Tensor:
    """Class indices: class 1 where its probability exceeds the threshold, or the likeliest of many."""
    if not 0 < threshold < 1:
        raise InputError(f"The threshold must be between 0 and 1, not {threshold}.")
    if logits.ndim == 1:
        return (logits > math.log(threshold / (1 - threshold))).long()
    if threshold != 0.5:
        raise InputError(f"A threshold needs two classes, and this model has {logits.shape[1]}.")
    return logits.argmax(1)


def loss_and_error(model: LogisticRegression, rows: Rows) -> tuple[float, float]:
    """The mean loss, without the penalty, and the share of rows that are wrong. One pass."""
    sums = torch.zeros(2, dtype=torch.float64)
    for logits, y, weight in scored_blocks(model, rows):
        losses, wrong = model.likelihood.loss(logits, y), decide(logits) != y
        sums += torch.stack([losses.double() @ weight, wrong.double() @ weight])
    loss, error = (rows.sum(sums) / rows.total_weight).tolist()
    return loss, error


def assess(model: LogisticRegression, rows: Rows, threshold: float = 0.5) -> Assessment:
    """Scores as scikit-learn defines them, and the curves behind the figures. Two passes.

    Precision, recall, F1 and AUC are those of class 1 if there are two classes, and otherwise the
    plain mean over the classes. AUC is None if the rows hold only one class. `confusion[i][j]` is the
    weight of the rows of class i that were predicted as j.
    """
    k = model.num_classes
    sums = torch.zeros(2, dtype=torch.float64)  # loss and squared error
    decisions = torch.zeros(2, k, dtype=torch.float64)  # for each class: predicted, and rightly predicted
    confusion = torch.zeros(k * k if k <= MOST_CONFUSION_CLASSES else 0, dtype=torch.float64)
    calibration = torch.zeros(3, CALIBRATION_BINS, dtype=torch.float64)
    positives = Positives(model, rows)

    for block in scored_blocks(model, rows):
        logits, y, weight = block.logits.double(), block.y, block.weight
        predicted = decide(logits, threshold)
        squared_error, stated, came_true = _probability_errors(model.likelihood.probabilities(logits), y)
        sums += torch.stack([model.likelihood.loss(logits, y) @ weight, squared_error @ weight])
        decisions += torch.stack([predicted.bincount(w, k) for w in (weight, weight * (predicted == y))])
        if len(confusion):
            confusion.index_add_(0, y * k + predicted, weight)
        bins = ((stated * CALIBRATION_BINS).ceil().long() - 1).clamp(0, CALIBRATION_BINS - 1)
        binned = (weight, weight * stated, weight * came_true)
        calibration += torch.stack([bins.bincount(values, CALIBRATION_BINS) for values in binned])
        positives.add(block)

    loss, brier = (rows.sum(sums) / rows.total_weight).tolist()
    if not math.isfinite(loss):
        rows.require_finite()
        raise InputError("The features are so large that the model's logits overflow.")
    curves = class_curves(model, rows, positives.ranked())
    matrix = rows.sum(confusion).to(torch.float64 if is_weighted(rows) else torch.int64)
    scores = {
        "rows": rows.count,
        "loss": loss,
        **_decision_scores(rows.class_totals.numpy(), *rows.sum(decisions).numpy()),
        "auc": float(np.mean([curve.auc for curve in curves.values()])) if curves else None,
        "brier": brier,
        "confusion": matrix.reshape(k, k).tolist() if len(matrix) else None,
    }
    totals = rows.sum(calibration).numpy()
    totals = totals[:, totals[0] > 0]
    return Assessment(scores, curves, np.vstack([totals[0], totals[1:] / totals[0]]))


def _probability_errors(p: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's squared error, a probability that the model stated, and whether that came true."""
    if p.shape[1] == 2:
        return (p[:, 1] - y).square(), p[:, 1], y
    stated, predicted = p.max(1)
    p[torch.arange(len(y)), y] -= 1
    return p.square_().sum(1), stated, predicted == y


def _decision_scores(actual: NDArray, predicted: NDArray, right: NDArray) -> dict[str, float]:
    """From each class's weight: all its rows, the rows predicted as it, and the rows that are both."""
    classes = [1] if len(actual) == 2 else np.flatnonzero(actual + predicted)

    def mean_share(whole: NDArray) -> float:
        return float(np.mean(right[classes] / np.where(whole > 0, whole, np.inf)[classes]))

    return {
        "accuracy": float(right.sum() / predicted.sum()),
        "baseline_accuracy": float(actual.max() / actual.sum()),  # always guessing the commonest class
        "precision": mean_share(predicted),
        "recall": mean_share(actual),
        "f1": mean_share((actual + predicted) / 2),
    }
