"""Figures with a line for each term: a model's coefficients, and one row's contributions."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from lr_torch.report.figures.canvas import panel, png, sheet
from lr_torch.report.figures.palette import BLUE, RED, short, signed_colours

_LINE = 0.26  # inches


def coefficients(labels: Sequence[str], values: NDArray, title: str, meaning: str) -> bytes:
    figure, axes = _lines(labels, title, meaning)
    _bars(axes, values, np.zeros_like(values))
    return png(figure)


def class_coefficients(
    labels: Sequence[str], values: NDArray, names: Sequence[str], title: str, meaning: str
) -> bytes:
    """`values` is (terms, classes)."""
    shown = range(0, len(names), -(-len(names) // 20))
    upright = len(names) <= 4 or max(map(len, names)) <= 2
    meaning += f"\nred is positive, blue negative; full colour is \u00b1{abs(values).max():.3g}"
    figure, axes = _lines(labels, title, meaning, bottom=0.85 if upright else 1.9)
    axes.imshow(signed_colours(values), aspect="auto")
    axes.set_xticks(shown, [short(names[index], 12) for index in shown], rotation=0 if upright else 90)
    if len(names) <= 9:
        for (term, column), value in np.ndenumerate(values):
            colour = "white" if abs(value) > 0.6 * abs(values).max() else "black"
            axes.text(column, term, f"{value:+.2f}", ha="center", va="center", size=9, color=colour)
    return png(figure)


def contributions(labels: Sequence[str], values: NDArray, title: str, meaning: str) -> bytes:
    """A waterfall: each bar starts where the one above it ended, and the last shows where they all end."""
    figure, axes = _lines([*labels, "logit"], title, meaning)
    ends = values.cumsum()
    _bars(axes, np.append(values, ends[-1]), np.append(ends - values, 0))
    axes.vlines(ends, np.arange(len(ends)) - 0.4, np.arange(len(ends)) + 1.4, color="#555555", linewidth=0.6)
    axes.get_yticklabels()[-1].set_fontweight("bold")
    return png(figure)


def _lines(labels: Sequence[str], title: str, meaning: str, bottom: float = 0.6) -> tuple[Figure, Axes]:
    labels = [short(label, 44) for label in labels]
    left, height = 0.4 + 0.085 * max(map(len, labels)), _LINE * max(len(labels), 3)
    figure = sheet(left + 5.7, bottom + height + 0.5)
    figure.suptitle(title, y=1 - 0.12 / figure.get_figheight(), size=11)
    axes = panel(figure, left, bottom, 5.4, height, xlabel=meaning, ylim=(len(labels) - 0.5, -0.5))
    axes.set_yticks(range(len(labels)), labels, size=9)
    return figure, axes


def _bars(axes: Axes, values: NDArray, starts: NDArray) -> None:
    bars = axes.barh(range(len(values)), values, left=starts, color=[RED if v > 0 else BLUE for v in values])
    axes.bar_label(bars, [f"{value:+.3g}" for value in values], size=8, padding=3)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(x=0.16)
