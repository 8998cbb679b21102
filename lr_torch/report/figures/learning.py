"""How the fit went: learning curves, and the choice of a penalty by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.axis import Axis
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from lr_torch.model import LogisticRegression
from lr_torch.report.figures.canvas import GREY, as_array, panel, sheet, style

_COLOURS = {"train": "#222222", "test": "#e6820e"}


@dataclass(frozen=True)
class Step:
    """The state of a run after one epoch or iteration."""

    step: int
    loss: dict[str, float]  # by set: train and test
    error: dict[str, float]  # likewise; the share of rows that are wrong
    weights: list[list[float]] | None = None  # (outputs, d + 1), the bias last; kept for one or two features


def traced_weights(model: LogisticRegression) -> list[list[float]] | None:
    """What a `Step` keeps of the model: (outputs, d + 1) with the bias last, if d is at most 2."""
    if model.in_features > 2:
        return None
    weight = as_array(model.weight)
    bias = np.zeros(len(weight)) if model.bias is None else as_array(model.bias)
    traced: list[list[float]] = np.column_stack([weight, bias]).tolist()
    return traced


@style()
def learning_curves(steps: Sequence[Step], step_name: str) -> Figure:
    figure = sheet(9, 3.5)
    losses = {name: {s.step: s.loss[name] for s in steps} for name in steps[-1].loss}
    errors = {name: {s.step: 100 * s.error[name] for s in steps} for name in steps[-1].error}
    for left, title, unit, curves in ((0.8, "Loss", "", losses), (5.2, "Percent error", "%", errors)):
        axes = panel(figure, left, 0.55, 3.6, 2.6, title=title, xlabel=step_name)
        for name, curve in curves.items():
            values = list(curve.values())
            label, marker = f"{name}: {values[-1]:.3g}{unit}", "." if len(values) <= 40 else ""
            axes.plot(list(curve), values, marker=marker, color=_COLOURS.get(name, GREY), label=label)
        everything = np.array([value for curve in curves.values() for value in curve.values()])
        if 0 < 30 * everything.min() < everything.max():  # or the first step would flatten all the others
            axes.set_yscale("log")
            _plain_log_ticks(axes.yaxis)
        else:
            axes.set_ylim(0, 1.15 * everything.max() or 1)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
        axes.legend()
    return figure


@style()
def cross_validation(l2s: NDArray, losses: NDArray, chosen: float) -> Figure:
    """`losses` is (folds, len(l2s))."""
    figure = sheet(6, 4)
    axes = panel(figure, 0.85, 0.55, 4.9, 3.1, xscale="log", xlabel="l2", ylabel="loss on the held-out fold")
    axes.set_title(f"{len(losses)}-fold cross-validation")
    folds = axes.plot(l2s, losses.T, color=GREY, linewidth=0.6, alpha=0.6)
    (mean,) = axes.plot(l2s, losses.mean(0), ".-", color=_COLOURS["train"])
    best = axes.axvline(chosen, color=_COLOURS["test"], linestyle="--")
    axes.legend([mean, folds[0], best], ["mean", "each fold", f"chosen: {chosen:.3g}"])
    _plain_log_ticks(axes.xaxis)
    return figure


def _plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis 0.001, 0.01 and so on. The default labels need mathtext, which is slow."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5), numticks=7))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(NullLocator())
