"""Models small enough to see whole: the boundary of two features, the curve and the cost of one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lr_torch.report.figures.canvas import GREY, panel, png, sheet
from lr_torch.report.figures.drawing import Step
from lr_torch.report.figures.palette import MOST_IN_LEGEND, RED, class_colours, short
from lr_torch.report.figures.plane import Points, class_logits, region_colours, regions, spread

Weights = Sequence[Sequence[float]]  # (outputs, d + 1), the bias last


def boundary(points: Points, weights: Weights, steps: Sequence[Step], step_name: str) -> bytes:
    figure = sheet(7.6, 5.4)
    axes = panel(figure, 1, 0.55, 4.5, 4.5, title="The boundary between the classes")
    ends = points.span(2)
    (left, bottom), (right, top) = points.in_user_units(ends)
    image = region_colours(points, regions(points, weights))
    axes.imshow(image, extent=(left, right, bottom, top), aspect="auto", interpolation="bilinear")
    colours = class_colours(len(points.names))
    across, up = points.in_user_units(points.x).T
    axes.scatter(across, up, 14, [colours[y] for y in points.y], linewidths=0)
    for name, colour in list(zip(points.names, colours, strict=True))[:MOST_IN_LEGEND]:
        axes.plot([], [], "o", color=colour, label=f" {short(name, 16)}")  # a leading _ would hide it

    earlier = spread(steps, 12)[:-1] if len(weights) == 1 else []
    corners = np.stack(np.meshgrid(*ends.T), -1)
    for position, step in enumerate(earlier):
        logits = class_logits(step.weights or [], corners)[..., 1]
        if logits.min() < 0 < logits.max():
            line: dict[str, Any] = {"linewidths": 0.6} if position else {"linestyles": "dashed"}
            axes.contour([left, right], [bottom, top], logits, [0], colors=GREY, **line)
            if position == 0:
                axes.plot([], [], "--", color=GREY, label=" at the start")
    if earlier:
        axes.plot([], [], color=GREY, linewidth=0.6, label=f" earlier {step_name}s")
    axes.plot([], [], color="black", label=" at the end")
    axes.set(xlabel=short(points.terms[0].name, 40), ylabel=short(points.terms[1].name, 40))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return png(figure)


def s_curve(points: Points, weights: Weights) -> bytes:
    figure = sheet(7, 4)
    axes = panel(figure, 0.75, 0.55, 6, 3.1, title="The fitted curve", xlabel=short(points.terms[0].name, 40))
    span = points.span(300)
    logits = class_logits(weights, span)
    probabilities = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
    x, colours = points.in_user_units(span)[:, 0], class_colours(len(points.names))
    if len(points.names) == 2:
        axes.plot(x, probabilities[:, 1], color="black")
        axes.axhline(0.5, color=GREY, linestyle=":")
        heights, label = points.y, f"probability of {short(points.names[1])}"
    else:
        for index, colour in enumerate(colours[: 10 * MOST_IN_LEGEND]):
            axes.plot(x, probabilities[:, index], color=colour)
        heights, label = np.full(len(points.y), -0.05), "probability"
    dots = [colours[y] for y in points.y]
    axes.scatter(points.in_user_units(points.x)[:, 0], heights, 18, dots, alpha=0.4, linewidths=0)
    if len(colours) <= MOST_IN_LEGEND:
        keys = [axes.plot([], [], "o", color=colour)[0] for colour in colours]
        axes.legend(keys, [short(name, 16) for name in points.names], loc=(0.02, 0.56))
    axes.set_ylabel(label)
    return png(figure)


def cost_surface(w: NDArray, b: NDArray, cost: NDArray, path: NDArray, w_label: str) -> bytes:
    """`cost` is J at (len(b), len(w)) places. `path` is (3, steps): w, b and J after each step."""
    figure = sheet(10.5, 4.7)
    figure.suptitle("The cost J(w, b), and the path that the fit took", size=11)
    surface: Any = panel(figure, 0, 0.15, 5, 4.4, projection="3d", computed_zorder=False)
    surface.plot_surface(*np.meshgrid(w, b), cost, cmap="viridis", alpha=0.75, rcount=25, ccount=25)
    surface.plot(*path, ".-", color=RED)
    surface.set(xlabel="w", ylabel="b", zlabel="J")
    surface.view_init(elev=30, azim=-50)
    surface.locator_params(nbins=5)

    axes = panel(figure, 6.1, 0.55, 4.2, 3.7, xlabel=w_label, ylabel="bias, b")
    levels = cost.min() + np.ptp(cost) * np.linspace(0.05, 1, 13) ** 2.5  # closer near the bottom
    axes.clabel(axes.contour(w, b, cost, levels, linewidths=0.9), levels[1::2], fmt="%.2f", fontsize=8)
    axes.plot(*path[:2], ".-", color=RED)
    axes.plot(*path[:2, 0], "o", color="black", label=f"start: J = {path[2, 0]:.3f}")
    axes.plot(*path[:2, -1], "*", color="black", markersize=12, label=f"end: J = {path[2, -1]:.3f}")
    axes.legend(loc="upper right", frameon=True)
    return png(figure)
