"""How good the predictions are: the confusion matrix, ROC and calibration."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.figure import Figure

from lr_torch.metrics.ranking import Curve
from lr_torch.report.figures.canvas import (
    GREY,
    MOST_IN_LEGEND,
    RED,
    amount,
    class_colours,
    panel,
    sheet,
    short,
    style,
)

_MOST_WITH_COUNTS = 12
_MOST_TICKS = 25
_UNIT_SQUARE = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02), "xticks": (0, 0.5, 1), "yticks": (0, 0.5, 1)}


@style()
def confusion_matrix(matrix: NDArray, names: Sequence[str]) -> Figure:
    """Each row is shaded by its own shares, so that a rare class shows as clearly as a common one."""
    count = len(names)
    shown = range(0, count, -(-count // _MOST_TICKS))
    labels = [short(names[index], 18) for index in shown]
    longest = max(map(len, labels))
    side = 3.2 if count <= 4 else 5.4
    upright = longest * len(labels) * 0.1 < side
    left, bottom = 0.6 + 0.1 * longest, 0.6 + (0 if upright else 0.1 * longest)
    figure = sheet(left + side + 0.3, bottom + side + 0.45)
    axes = panel(figure, left, bottom, side, side, xlabel="predicted class", ylabel="true class")
    axes.set_title(f"Confusion matrix: {matrix.trace() / matrix.sum():.2%} right")
    totals = matrix.sum(1, keepdims=True)
    shade = np.sqrt(matrix / np.where(totals > 0, totals, 1))  # the root lets rare mistakes show
    axes.imshow(shade, cmap="Greens", vmin=0, vmax=1, interpolation="nearest" if count < 500 else "auto")
    axes.set_xticks(shown, labels, rotation=0 if upright else 90)
    axes.set_yticks(shown, labels)
    if count <= _MOST_WITH_COUNTS:
        size = min(12, 95 * side / count / len(amount(matrix.max())))
        for (true, predicted), rows in np.ndenumerate(matrix):
            if rows or count <= 4:
                colour = "white" if shade[true, predicted] > 0.6 else "black"
                axes.text(predicted, true, amount(rows), ha="center", va="center", color=colour, size=size)
    return figure


@style()
def roc(curves: Mapping[str, Curve]) -> Figure:
    """One curve for each named class against the rest. Of many, the worst are named."""
    figure = sheet(5, 4.9)
    axes = panel(figure, 0.75, 0.55, 4, 4, xlabel="false positive rate", ylabel="true positive rate")
    axes.set(title="ROC: each class against the rest" if len(curves) > 1 else "ROC", **_UNIT_SQUARE)
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    named = list(curves)
    if len(named) > MOST_IN_LEGEND:
        named.sort(key=lambda name: curves[name].auc)
        named, others = named[:5], named[5 :: -(-len(named) // 100)]
        broken = [np.append(curves[name].roc(), [[np.nan], [np.nan]], axis=1) for name in others]
        axes.plot(*np.hstack(broken), color="#bbbbbb", linewidth=0.5, label=" better classes")
    for name, colour in zip(named, class_colours(len(named)) if len(named) > 1 else [RED], strict=True):
        label = f" {short(name, 18)}: AUC {curves[name].auc:.4f}"  # a leading _ would hide it
        axes.plot(*curves[name].roc(), color=colour, label=label)
    axes.legend(loc="lower right", fontsize=9)
    return figure


@style()
def calibration(bins: NDArray, subject: str | None) -> Figure:
    """`bins` holds weight, stated probability and outcome. `subject` is class 1 of two, or None for many."""
    weight, stated, came_true = bins
    figure = sheet(5, 4.9)
    axes = panel(figure, 0.75, 0.55, 4, 4, title="Calibration (larger dots hold more rows)", **_UNIT_SQUARE)
    if subject is None:
        axes.set(xlabel="probability given to the predicted class", ylabel="share that was right")
    else:
        axes.set(xlabel=f"probability given to {short(subject)}", ylabel=f"share that was {short(subject)}")
    axes.plot([0, 1], [0, 1], ":", color=GREY, label="perfectly calibrated")
    axes.vlines(stated, stated, came_true, color=RED, linewidth=0.6, alpha=0.4)
    axes.scatter(stated, came_true, 8 + 220 * weight / weight.max(), color=RED, clip_on=False)
    axes.legend(loc=(0.45, 0.08))
    return figure
