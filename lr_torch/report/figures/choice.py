"""Which figures a run, a set of scores or a row gets. Each is drawn only when its turn comes."""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.figure import Figure

from lr_torch.data.dataset import Dataset, Examples
from lr_torch.fitting import FitResult
from lr_torch.metrics.scores import Assessment
from lr_torch.model import LogisticRegression
from lr_torch.predictor.contributions import Explained
from lr_torch.predictor.predictor import Predictor
from lr_torch.report.figures import bars, geometry, learning, pictures, scores
from lr_torch.report.figures.canvas import Figures, as_array, short
from lr_torch.report.figures.learning import Step, traced_weights


def step_pictures(dataset: Dataset) -> dict[str, Callable[[LogisticRegression], NDArray]]:
    """For each TensorBoard tag, what turns the model of one step into a (height, width, 3) uint8 picture."""
    if shape := dataset.preparation.shape:
        return {"filter": lambda model: pictures.filter_image(as_array(model.weight), shape)}
    points = geometry.Points.of(dataset)
    if points and len(points.terms) == 2:
        return {"boundary": lambda model: geometry.boundary_image(points, traced_weights(model) or [])}
    return {}


def run_figures(
    dataset: Dataset,
    predictor: Predictor,
    steps: Sequence[Step],
    result: FitResult,
    assessment: Assessment,
    step_name: str,
) -> Figures:
    """A finished run's figures. `assessment` is of the test rows, or failing those the training rows."""
    names, model = predictor.classes.names, predictor.model
    yield from score_figures(assessment, names)
    yield "learning_curves.png", learning.learning_curves(steps, step_name)
    if cv := result.cv:
        yield "cross_validation.png", learning.cross_validation(as_array(cv.l2s), as_array(cv.losses), cv.l2)
    if shape := predictor.preparation.shape:
        yield "filter.png", pictures.filters(as_array(model.weight), shape, names)
        if len((shown := dataset.test or dataset.train).x):
            yield "worst_mistakes.png", pictures.mistakes(shown, predictor, shape)
        return
    # After separation, some coefficients have no finite estimate.
    if not result.separating and (figure := bars.coefficients(predictor, result.redundant)):
        yield "coefficients.png", figure
    points, weights = geometry.Points.of(dataset), traced_weights(model)
    if points is None or weights is None:
        return
    if len(points.terms) == 2:
        yield "boundary.png", geometry.boundary(points, weights, steps, step_name)
        yield "boundary.gif", geometry.boundary_film(points, steps, step_name)
        return
    yield "s_curve.png", geometry.s_curve(points, weights)
    if len(names) == 2:
        path = np.array([step.weights[0] for step in steps if step.weights] + weights)
        yield "cost_surface.png", geometry.cost_surface(dataset.train, path, result, points.terms[0])


def score_figures(assessment: Assessment, names: Sequence[str]) -> Figures:
    yield "calibration.png", scores.calibration(assessment.calibration, names[1] if len(names) == 2 else None)
    if matrix := assessment.scores["confusion"]:
        yield "confusion_matrix.png", scores.confusion_matrix(np.array(matrix), names)
    if assessment.curves:
        yield "roc.png", scores.roc({names[c]: curve for c, curve in assessment.curves.items()})


def row_figure(predictor: Predictor, examples: Examples, row: int, threshold: float = 0.5) -> Figure:
    """What explains one row or picture, which is counted from 0."""
    explained = Explained.of(predictor, examples, slice(row, row + 1), threshold)
    identity = _identity(examples, row)
    if shape := predictor.preparation.shape:
        which = short(identity, 60) or f"Picture {row + 1:,}"
        return pictures.explanation(explained, predictor.classes.names, shape, which)
    which = f"Row {row + 1:,} ({short(identity, 16)})" if identity else f"Row {row + 1:,}"
    return bars.contributions(explained, predictor, which)


def row_file(predictor: Predictor, examples: Examples, row: int) -> str:
    """The name of the file that holds `row_figure`."""
    if not predictor.preparation.shape:
        return f"row_{row + 1}.png"
    stem = re.sub(r"[^\w-]", "_", PurePosixPath(_identity(examples, row)).stem)[:50]
    return f"picture_{row + 1}_{stem}".rstrip("_") + ".png"


def _identity(examples: Examples, row: int) -> str:
    return next((str(values[row]) for values in examples.ids.values() if values[row] is not None), "")
