"""Models small enough to see whole: the boundary of two features, the curve and the cost of one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw
lazy from matplotlib.figure import Figure

from lr_torch.data.dataset import Dataset, Examples
from lr_torch.fitting import FitResult
from lr_torch.objective import Bernoulli
from lr_torch.report.figures.canvas import (
    GREY,
    MOST_IN_LEGEND,
    RED,
    Frames,
    amount,
    as_array,
    class_colours,
    panel,
    sheet,
    short,
    style,
)
from lr_torch.report.figures.learning import Step
from lr_torch.rows.features import dense
from lr_torch.rows.terms import Term

MOST_POINTS = 1500
_MOST_COST_ROWS = 200_000
_COST_GRID = 50
_COST_BINS = 256
MOST_FRAMES = 60
_SIDE = 400  # pixels

type Weights = Sequence[Sequence[float]]  # (outputs, d + 1), the bias last


@dataclass(frozen=True)
class Points:
    """A sample of the training rows."""

    x: NDArray  # (n, 1) or (n, 2), as the model takes them
    y: NDArray  # (n,)
    terms: Sequence[Term]
    names: Sequence[str]  # of the classes

    @classmethod
    def of(cls, dataset: Dataset) -> Self | None:
        """None unless there are one or two features, and those are numbers."""
        terms = dataset.preparation.terms
        if len(terms) > 2 or any(term.is_level for term in terms):
            return None
        x, y, _ = _sample(dataset.train, MOST_POINTS)
        return cls(x, y, terms, dataset.classes.names) if len(y) and np.isfinite(x).all() else None

    def span(self, count: int) -> NDArray:
        """(count, d): evenly spaced values of each feature, from just below the points to just above."""
        low, high = self.x.min(0), self.x.max(0)
        margin = np.where(high > low, 0.06 * (high - low), 1)
        return np.linspace(low - margin, high + margin, count)

    def in_user_units(self, x: NDArray) -> NDArray:
        return x * [term.scale for term in self.terms] + [term.centre for term in self.terms]


@style()
def boundary(points: Points, weights: Weights, steps: Sequence[Step], step_name: str) -> Figure:
    figure = sheet(7.6, 5.4)
    axes = panel(figure, 1, 0.55, 4.5, 4.5, title="The boundary between the classes")
    ends = points.span(2)
    (left, bottom), (right, top) = points.in_user_units(ends)
    image = _region_colours(points, regions(points, weights))
    axes.imshow(image, extent=(left, right, bottom, top), aspect="auto", interpolation="bilinear")
    colours = class_colours(len(points.names))
    across, up = points.in_user_units(points.x).T
    axes.scatter(across, up, 14, [colours[y] for y in points.y], linewidths=0)
    for name, colour in list(zip(points.names, colours, strict=True))[:MOST_IN_LEGEND]:
        axes.plot([], [], "o", color=colour, label=f" {short(name, 16)}")  # a leading _ would hide it

    earlier = _spread(steps, 12)[:-1] if len(weights) == 1 else []
    corners = np.stack(np.meshgrid(*ends.T), -1)
    for position, step in enumerate(earlier):
        logits = _class_logits(step.weights or [], corners)[..., 1]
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
    return figure


def boundary_film(points: Points, steps: Sequence[Step], step_name: str) -> Frames:
    """A frame for each step."""
    frames = []
    for step in _spread(steps, MOST_FRAMES):
        frame = Image.new("RGB", (_SIDE, _SIDE + 30), "white")
        frame.paste(Image.fromarray(boundary_image(points, step.weights or [])), (0, 30))
        error = f": {step.error['train']:.1%} of training rows wrong"
        ImageDraw.Draw(frame).text((8, 6), f"{step_name} {step.step}{error}", "black", font_size=15)
        frames.append(frame.quantize(64, Image.Quantize.FASTOCTREE))
    return frames


def boundary_image(points: Points, weights: Weights) -> NDArray:
    """The points over the regions that these weights give, as (side, side, 3) uint8."""
    image = Image.fromarray(_region_colours(points, regions(points, weights)))
    low, high = points.span(2)
    colours, pen = class_colours(len(points.names)), ImageDraw.Draw(image)
    for (across, up), y in zip(
        ((points.x - low) / (high - low) * (_SIDE - 1)).tolist(), points.y, strict=True
    ):
        pen.circle((round(across), round(_SIDE - 1 - up)), 3, colours[y], outline="white")
    return np.asarray(image)


@style()
def s_curve(points: Points, weights: Weights) -> Figure:
    figure = sheet(7, 4)
    axes = panel(figure, 0.75, 0.55, 6, 3.1, title="The fitted curve", xlabel=short(points.terms[0].name, 40))
    span = points.span(300)
    logits = _class_logits(weights, span)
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
    return figure


@style()
def cost_surface(train: Examples, path: NDArray, result: FitResult, term: Term) -> Figure:
    """`path` is (steps, 2): w and b after each step."""
    w, b, cost, along = cost_grid(train, path, result)
    path = np.vstack([path.T, along])
    w_label = "weight, w" + (
        "" if term.scale == 1 else f" (per {amount(term.scale)} of {short(term.name, 16)})"
    )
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
    return figure


def cost_grid(train: Examples, path: NDArray, result: FitResult) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """A grid around the path: its w, its b, J at those (len(b), len(w)) places, and J along the path."""
    x, y, weight = _sample(train, _MOST_COST_ROWS)
    x, weight = x[:, 0], weight * np.array(result.class_weight or (1, 1))[y]
    if len(x) > 2 * _COST_BINS:  # rows of one class that lie close together count as one, at their mean
        edges = np.quantile(x, np.linspace(0, 1, _COST_BINS + 1)[1:-1])
        bins, members = np.unique(2 * edges.searchsorted(x) + y, return_inverse=True)
        totals = np.bincount(members, weight)
        x, y, weight = np.bincount(members, weight * x) / totals, bins % 2, totals

    def cost(w: NDArray, b: NDArray) -> NDArray:
        logits = torch.from_numpy(np.outer(w, x) + b[:, None])
        each = Bernoulli().loss(logits, torch.from_numpy(y).expand_as(logits)).numpy()
        return each @ weight / weight.sum() + result.l2 / 2 * w**2 + result.l1 * abs(w)

    reach = np.maximum(1.25 * np.abs(path - path[-1]).max(0), 1)
    w, b = np.linspace(path[-1] - reach, path[-1] + reach, _COST_GRID).T
    surface = cost(*(grid.ravel() for grid in np.meshgrid(w, b))).reshape(_COST_GRID, _COST_GRID)
    return w, b, surface, cost(*path.T.copy())


def _class_logits(weights: NDArray | Weights, x: NDArray) -> NDArray:
    """(outputs, d + 1) and (..., d) -> (..., classes). Of two classes, class 0 has the logit 0."""
    weights = np.asarray(weights)
    logits = x @ weights[:, :-1].T + weights[:, -1]
    return logits if len(weights) > 1 else np.concatenate([np.zeros_like(logits), logits], -1)


def regions(points: Points, weights: Weights) -> NDArray:
    """(side, side): the class predicted at each place in the plane, with the top row first."""
    across, up = points.span(_SIDE).T
    return np.stack(
        [_class_logits(weights, np.stack([across, np.full(_SIDE, v)], 1)).argmax(1) for v in up[::-1]]
    )


def _region_colours(points: Points, predicted: NDArray) -> NDArray:
    """A pale shade of each place's class, with a black line where the class changes."""
    colours = np.array([ImageColor.getrgb(colour) for colour in class_colours(len(points.names))])
    image = (0.14 * colours + 0.86 * 255).astype(np.uint8)[predicted]
    for axis in (0, 1):
        changes = np.diff(predicted, axis=axis, prepend=predicted.take([0], axis)) != 0
        image[changes | np.roll(changes, -1, axis)] = 0
    return image


def _spread(steps: Sequence[Step], most: int) -> list[Step]:
    """At most `most` steps from first to last, with more of the early ones, where most happens."""
    if len(steps) <= most:
        return list(steps)
    return [steps[i - 1] for i in np.unique(np.geomspace(1, len(steps), most).round().astype(int))]


def _sample(examples: Examples, most: int) -> tuple[NDArray, NDArray, NDArray]:
    """x, y and weight of at most `most` random rows, without those of weight 0."""
    assert examples.y is not None
    count = len(examples.x)
    index = torch.from_numpy(np.random.default_rng(0).choice(count, min(count, most), replace=False))
    weight = torch.ones(len(index)) if examples.weight is None else examples.weight[index].double()
    index, weight = index[weight > 0], weight[weight > 0]
    return (
        as_array(dense(examples.x.index_select(0, index))),
        examples.y[index].long().numpy(),
        as_array(weight),
    )
