"""How the fit went: learning curves, and the choice of a penalty by cross-validation."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from lr_torch.report.figures.canvas import GREY, panel, plain_log_ticks, png, sheet
from lr_torch.report.figures.drawing import Step

_COLOURS = {"train": "#222222", "test": "#e6820e"}


def learning_curves(steps: Sequence[Step], step_name: str = "epoch") -> bytes:
    figure = sheet(9, 3.5)
    losses = {name: {s.step: s.loss[name] for s in steps if name in s.loss} for name in steps[-1].loss}
    errors = {
        name: {s.step: 100 * s.error[name] for s in steps if name in s.error} for name in steps[-1].error
    }
    for left, title, unit, curves in ((0.8, "Loss", "", losses), (5.2, "Percent error", "%", errors)):
        axes = panel(figure, left, 0.55, 3.6, 2.6, title=title, xlabel=step_name)
        for name, curve in curves.items():
            values = list(curve.values())
            label, marker = f"{name}: {values[-1]:.3g}{unit}", "." if len(values) <= 40 else ""
            axes.plot(list(curve), values, marker=marker, color=_COLOURS.get(name, GREY), label=label)
        everything = np.array([value for curve in curves.values() for value in curve.values()])
        if 0 < 30 * everything.min() < everything.max():  # or the first step would flatten all the others
            axes.set_yscale("log")
            plain_log_ticks(axes.yaxis)
        else:
            axes.set_ylim(0, 1.15 * everything.max() or 1)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
        axes.legend()
    return png(figure)


def cross_validation(l2s: NDArray, losses: NDArray, chosen: float) -> bytes:
    """`losses` is (folds, len(l2s))."""
    figure = sheet(6, 4)
    axes = panel(figure, 0.85, 0.55, 4.9, 3.1, xscale="log", xlabel="l2", ylabel="loss on the held-out fold")
    axes.set_title(f"{len(losses)}-fold cross-validation")
    folds = axes.plot(l2s, losses.T, color=GREY, linewidth=0.6, alpha=0.6)
    (mean,) = axes.plot(l2s, losses.mean(0), ".-", color=_COLOURS["train"])
    best = axes.axvline(chosen, color=_COLOURS["test"], linestyle="--")
    axes.legend([mean, folds[0], best], ["mean", "each fold", f"chosen: {chosen:.3g}"])
    plain_log_ticks(axes.xaxis)
    return png(figure)
