"""The data behind the figures of a model with one or two features. Imports no matplotlib."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from lr_torch.data.dataset import Dataset, Examples, terms_at
from lr_torch.model import LogisticRegression
from lr_torch.objective import losses
from lr_torch.report.figures.drawing import Drawing, Step
from lr_torch.report.figures.palette import amount, short
from lr_torch.report.figures.plane import Points
from lr_torch.rows.features import dense
from lr_torch.rows.terms import Term
lazy from lr_torch.fitting import FitResult

MOST_POINTS = 1500
_MOST_COST_ROWS = 200_000
_COST_GRID = 50
_COST_BINS = 256


def as_array(values: Any) -> NDArray:
    return torch.as_tensor(values).detach().cpu().double().numpy().copy()


def traced_weights(model: LogisticRegression) -> list[list[float]] | None:
    """What a `Step` keeps of the model: (outputs, d + 1) with the bias last, if d is at most 2."""
    if model.in_features > 2:
        return None
    weight = as_array(model.linear.weight)
    bias = np.zeros(len(weight)) if model.linear.bias is None else as_array(model.linear.bias)
    traced: list[list[float]] = np.column_stack([weight, bias]).tolist()
    return traced


def points_of(dataset: Dataset) -> Points | None:
    """A sample of the training rows, if they have one or two features and those are numbers."""
    width = dataset.train.x.shape[1]
    if width > 2:
        return None
    terms = terms_at(dataset.preparation, range(width))
    x, y, _ = _sample(dataset.train, MOST_POINTS)
    if any(term.is_level for term in terms) or len(y) == 0 or not np.isfinite(x).all():
        return None
    return Points(x, y, terms, dataset.classes.names)


def drawings(
    dataset: Dataset, model: LogisticRegression, steps: Sequence[Step], result: FitResult, step_name: str
) -> list[Drawing]:
    points, weights = points_of(dataset), traced_weights(model)
    if points is None or weights is None:
        return []
    history = {"points": points, "steps": steps, "step_name": step_name}
    if len(points.terms) == 2:
        still = Drawing("boundary.png", "geometry.boundary", {**history, "weights": weights})
        return [still, Drawing("boundary.gif", "plane.boundary_film", history)] if steps else [still]
    curve = Drawing("s_curve.png", "geometry.s_curve", {"points": points, "weights": weights})
    if len(weights) > 1:
        return [curve]
    path = np.array([step.weights[0] for step in steps if step.weights] + weights)
    return [curve, cost_surface(dataset.train, path, result, points.terms[0])]


def cost_surface(train: Examples, path: NDArray, result: FitResult, term: Term) -> Drawing:
    """J on a grid around the path, which is (steps, 2): w and b."""
    x, y, weight = _sample(train, _MOST_COST_ROWS)
    x, weight = x[:, 0], weight * np.array(result.class_weight or (1, 1))[y]
    if len(x) > 2 * _COST_BINS:  # rows of one class that lie close together count as one, at their mean
        edges = np.quantile(x, np.linspace(0, 1, _COST_BINS + 1)[1:-1])
        bins, members = np.unique(2 * edges.searchsorted(x) + y, return_inverse=True)
        totals = np.bincount(members, weight)
        x, y, weight = np.bincount(members, weight * x) / totals, bins % 2, totals

    def cost(w: NDArray, b: NDArray) -> NDArray:
        logits = torch.from_numpy(np.outer(w, x) + b[:, None])
        each = losses(logits.flatten(), torch.from_numpy(y).repeat(len(w))).reshape(logits.shape).numpy()
        return each @ weight / weight.sum() + result.l2 / 2 * w**2 + result.l1 * abs(w)

    reach = np.maximum(1.25 * np.abs(path - path[-1]).max(0), 1)
    w, b = np.linspace(path[-1] - reach, path[-1] + reach, _COST_GRID).T
    surface = cost(*(grid.ravel() for grid in np.meshgrid(w, b))).reshape(_COST_GRID, _COST_GRID)
    label = (
        "weight, w" if term.scale == 1 else f"weight, w (per {amount(term.scale)} of {short(term.name, 16)})"
    )
    data = {
        "w": w,
        "b": b,
        "cost": surface,
        "path": np.vstack([path.T, cost(*path.T.copy())]),
        "w_label": label,
    }
    return Drawing("cost_surface.png", "geometry.cost_surface", data)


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
