"""Which figures a run gets, and the small arrays that each is drawn from. Imports no matplotlib."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from lr_torch.data.dataset import Dataset, Examples, Preparation, outcome, terms_at
from lr_torch.metrics.scores import Assessment, decide
from lr_torch.model import LogisticRegression
from lr_torch.objective import losses
from lr_torch.report.figures import low_dimensions, raster
from lr_torch.report.figures.drawing import Drawing, Step
from lr_torch.report.figures.low_dimensions import as_array, traced_weights
from lr_torch.report.figures.palette import amount, largest, short
from lr_torch.report.figures.plane import boundary_image
from lr_torch.rows.features import all_logits, dense
from lr_torch.rows.terms import Term
lazy from lr_torch.fitting import FitResult

__all__ = ["run_drawings", "score_drawings", "step_pictures", "traced_weights"]

MOST_MISTAKES = 12


def step_pictures(dataset: Dataset) -> dict[str, Callable[[LogisticRegression], NDArray]]:
    """For each TensorBoard tag, what turns the model of one step into a (height, width, 3) uint8 picture."""
    if shape := getattr(dataset.preparation, "shape", None):
        return {"filter": lambda model: raster.filter_image(as_array(model.linear.weight), shape)}
    points = low_dimensions.points_of(dataset)
    if points and len(points.terms) == 2:
        return {"boundary": lambda model: boundary_image(points, traced_weights(model) or [])}
    return {}


def run_drawings(
    dataset: Dataset,
    model: LogisticRegression,
    steps: Sequence[Step],
    result: FitResult,
    assessment: Assessment,
    step_name: str = "epoch",
) -> list[Drawing]:
    """A finished run's figures. `assessment` is of the test rows, or failing those the training rows."""
    names, weight = dataset.classes.names, as_array(model.linear.weight)
    drawings = score_drawings(assessment, names)
    if steps:
        data: dict[str, Any] = {"steps": steps, "step_name": step_name}
        drawings.append(Drawing("learning_curves.png", "learning.learning_curves", data))
    if cv := result.cv:
        data = {"l2s": as_array(cv.l2s), "losses": as_array(cv.losses), "chosen": cv.l2}
        drawings.append(Drawing("cross_validation.png", "learning.cross_validation", data))
    if shape := getattr(dataset.preparation, "shape", None):
        data = {"weight": weight[: raster.MOST_TILES], "shape": shape, "names": names}
        drawings.append(Drawing("filter.png", "pictures.filters", data))
        return drawings + _mistakes(dataset.test or dataset.train, model, shape, names)
    if not result.separating:  # or some have no finite estimate
        drawings += _coefficients(weight, dataset.preparation, names, result.redundant)
    return drawings + low_dimensions.drawings(dataset, model, steps, result, step_name)


def score_drawings(assessment: Assessment, names: Sequence[str]) -> list[Drawing]:
    data: dict[str, Any] = {"bins": assessment.calibration, "subject": names[1] if len(names) == 2 else None}
    drawings = [Drawing("calibration.png", "scores.calibration", data)]
    if matrix := assessment.scores["confusion"]:
        data = {"matrix": np.array(matrix), "names": names}
        drawings.append(Drawing("confusion_matrix.png", "scores.confusion_matrix", data))
    if curves := {names[c]: curve for c, curve in assessment.curves.items()}:
        drawings.append(Drawing("roc.png", "scores.roc", {"curves": curves}))
    return drawings


def _mistakes(
    examples: Examples, model: LogisticRegression, shape: tuple[int, int, int], names: Sequence[str]
) -> list[Drawing]:
    if examples.y is None or len(examples.y) == 0:
        return []
    logits = all_logits(model, examples.x).cpu().double()
    said, loss = decide(logits), losses(logits, examples.y.long())
    wrong = said != examples.y
    worst = torch.from_numpy(np.lexsort((-loss.numpy(), ~wrong.numpy()))[:MOST_MISTAKES])
    title = f"The worst mistakes: {int(wrong.sum()):,} wrong of {len(wrong):,} pictures"
    data = {
        "x": as_array(dense(examples.x.index_select(0, worst))),
        "shape": shape,
        "true": [names[c] for c in examples.y[worst].tolist()],
        "said": [names[c] for c in said[worst].tolist()],
        "sureness": as_array((-losses(logits[worst], said[worst])).exp()),
        "title": title if wrong[worst].all() else f"{title}\nin grey, the right answers that were least sure",
    }
    return [Drawing("worst_mistakes.png", "pictures.mistakes", data)]


def _coefficients(
    weight: NDArray, preparation: Preparation, names: Sequence[str], redundant: Sequence[int]
) -> list[Drawing]:
    """Against the reference level and the first class, as in coefficients.csv.

    Numbers count per standard deviation, which each label states, so that the bars can be compared.
    """
    effects = (weight if len(weight) == 1 else weight[1:] - weight[0]).T.copy()
    terms = preparation.terms if preparation.has_names else ()
    references = {term.column: j for j, term in enumerate(terms) if term.is_reference}
    levels = [j for j, term in enumerate(terms) if term.is_level]
    effects[levels] -= effects[[references[terms[j].column] for j in levels]]
    listed = np.delete(np.arange(len(effects)), [*references.values(), *redundant])
    if len(listed) == 0:
        return []
    shown = listed[largest(np.abs(effects[listed]).max(1))]
    title = (
        "Coefficients"
        if len(shown) == len(listed)
        else f"The {len(shown)} largest of {len(listed):,} coefficients"
    )
    data: dict[str, Any] = {"labels": [_label(term) for term in terms_at(preparation, shown)], "title": title}
    if len(names) == 2:
        data["meaning"] = f"change in the log-odds of {short(outcome(preparation, names[1]), 40)}"
        return [Drawing("coefficients.png", "bars.coefficients", {**data, "values": effects[shown, 0]})]
    data |= {"names": names[1:], "meaning": f"change in each class's log-odds against {short(names[0], 16)}"}
    return [Drawing("coefficients.png", "bars.class_coefficients", {**data, "values": effects[shown]})]


def _label(term: Term) -> str:
    return term.name if term.scale == 1 else f"{short(term.name, 28)} (per {amount(term.scale)})"
