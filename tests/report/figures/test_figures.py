import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.special import softmax
from scipy.stats import norm
from sklearn.metrics import log_loss

from lr_torch import LogisticRegression, fit, train
from lr_torch.data.arrays import ArraysPreparation
from lr_torch.data.dataset import Dataset, Examples
from lr_torch.data.labels import Classes
from lr_torch.data.options import DataOptions
from lr_torch.data.pictures.preparation import PicturePreparation
from lr_torch.data.table import load as load_table
from lr_torch.metrics.scores import assess
from lr_torch.report.figures import canvas, pictures
from lr_torch.report.figures.choice import run_drawings, step_pictures, traced_weights
from lr_torch.report.figures.drawing import Step, render
from lr_torch.report.figures.palette import MOST_BARS, amount, short
from lr_torch.report.figures.plane import Points, regions
from lr_torch.report.figures.raster import filter_image
from lr_torch.rows.labelled import Rows
from lr_torch.rows.terms import Term

CONFIGS = Path(__file__).parents[3] / "configs"
SCORES = {"calibration.png", "confusion_matrix.png", "roc.png", "learning_curves.png"}
AWKWARD = ("$\\broken{$", "_\u732b\n" + "long " * 40)  # mathtext, a hidden legend entry, a missing glyph


def dataset_of(rows, features, classes, preparation=None):
    generator = torch.Generator().manual_seed(0)
    y = torch.arange(rows) % classes
    x = (
        torch.rand(rows, features, generator=generator)
        + 0.5 * torch.rand(classes, features, generator=generator)[y]
    ) / 1.5
    names = (*AWKWARD, *map(str, range(2, classes)))
    return Dataset(Examples(x, y), None, Classes(names), preparation or ArraysPreparation(features))


def fitted(dataset, **options):
    """The model, its result and its drawings by file name."""
    x, y = dataset.train.x, dataset.train.y
    model, steps = LogisticRegression(x.shape[1], len(dataset.classes)), []

    def trace(progress):
        steps.append(
            Step(progress.step, {"train": progress.objective}, {"train": 0.0}, traced_weights(model))
        )

    result = fit(model, x, y, callback=trace, init="zeros", **options)
    assessment = assess(model, Rows.of(x, y, num_classes=len(dataset.classes), device="cpu"))
    return model, result, {one.file: one for one in run_drawings(dataset, model, steps, result, assessment)}


def picture_of(drawing):
    return Image.open(io.BytesIO(render(drawing)))


def test_the_filter_is_red_for_positive_blue_for_negative_and_white_for_zero():
    image = filter_image(np.array([[2.0, 0, -2, 1]]), (1, 2, 2))
    assert image.dtype == np.uint8
    assert image[::140, ::140].tolist() == [[[255, 0, 0], [255, 255, 255]], [[0, 0, 255], [255, 128, 128]]]
    assert (filter_image(np.zeros((1, 4)), (1, 2, 2)) == 255).all()


@pytest.mark.parametrize(("outputs", "shape"), [(1, (3, 1024, 1024)), (10, (1, 28, 28)), (500, (3, 64, 64))])
def test_the_filter_stays_small(outputs, shape):
    assert max(filter_image(np.ones((outputs, np.prod(shape)), np.float32), shape).shape) <= 1200


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("dataset", "options", "files"),
    [
        (
            dataset_of(40, 48, 2, PicturePreparation((3, 4, 4))),
            {"l2": "cv", "folds": 2},
            {"filter.png", "worst_mistakes.png", "cross_validation.png"},
        ),
        (
            dataset_of(300, 16, 100, PicturePreparation((1, 4, 4))),
            {"l2": 1},
            {"filter.png", "worst_mistakes.png"},
        ),
        (dataset_of(30, 5000, 2), {}, {"coefficients.png"}),
        (dataset_of(30, 2, 3), {"l2": 1}, {"coefficients.png", "boundary.png", "boundary.gif"}),
        (dataset_of(30, 1, 3), {"l2": 1}, {"coefficients.png", "s_curve.png"}),
    ],
    ids=["colour", "100 classes", "5000 features", "plane", "line"],
)
def test_every_figure_draws_at_a_legible_size_whatever_the_labels(dataset, options, files):
    _, _, drawings = fitted(dataset, **options)
    assert drawings.keys() == SCORES | files
    for name in drawings if len(dataset.classes) == 100 or options.get("l2") == "cv" else files:
        picture = picture_of(drawings[name])
        assert 150 < min(picture.size) <= max(picture.size) < 1400
        assert np.asarray(picture.convert("L")).std() > 5


def test_the_worst_mistakes_come_first():
    dataset = dataset_of(200, 4, 2, PicturePreparation((1, 2, 2)))
    model, _, drawings = fitted(dataset)
    x, y, shown = dataset.train.x, dataset.train.y, drawings["worst_mistakes.png"].data
    doubt = (model(x) - y).abs().detach()
    np.testing.assert_allclose(shown["x"], x[doubt.argsort(descending=True)[:12]])
    np.testing.assert_allclose(shown["sureness"][0], doubt.max(), rtol=1e-5)
    assert f"{(doubt > 0.5).sum()} wrong of 200" in shown["title"]
    assert step_pictures(dataset)["filter"](model).shape == (280, 280, 3)


def test_only_the_largest_coefficients_are_drawn():
    model, _, drawings = fitted(dataset_of(30, 100, 2))
    weight, shown = model.linear.weight.detach()[0], drawings["coefficients.png"].data
    order = weight.abs().argsort(descending=True)[:MOST_BARS]
    assert shown["labels"] == [f"x{j + 1}" for j in order.tolist()]
    np.testing.assert_allclose(shown["values"], weight[order])


def test_a_level_is_drawn_against_its_reference(tmp_path):
    """The odds are 1 to 3 at level a and 3 to 1 at level b."""
    (path := tmp_path / "t.csv").write_text("g,y\n" + "a,0\n" * 3 + "a,1\nb,0\n" + "b,1\n" * 3)
    _, _, drawings = fitted(load_table(DataOptions(path=str(path), target="y"), 0, True), l2=1e-7)
    assert drawings.keys() == SCORES | {"coefficients.png"}
    assert drawings["coefficients.png"].data["labels"] == ["g=b"]
    assert drawings["coefficients.png"].data["values"] == pytest.approx([np.log(9)], abs=1e-3)


@pytest.mark.parametrize("rows", [50, 5000])
@pytest.mark.parametrize("options", [{"l2": 0.01, "l1": 0.01}, {"class_weight": [1.0, 3.0]}])
def test_the_cost_surface_is_the_objective_that_was_minimised(rows, options):
    dataset = dataset_of(rows, 1, 2)
    _, result, drawings = fitted(dataset, **options)
    shown, x, y = drawings["cost_surface.png"].data, dataset.train.x[:, 0].numpy(), dataset.train.y.numpy()
    w, b, weight = shown["w"][3], shown["b"][40], np.array(options.get("class_weight", [1, 1]))[y]
    loss = log_loss(y, 1 / (1 + np.exp(-w * x - b)), sample_weight=weight)
    assert shown["cost"][40, 3] == pytest.approx(loss + result.l2 / 2 * w**2 + result.l1 * abs(w), rel=1e-4)
    assert shown["path"][:, 0] == pytest.approx([0, 0, np.log(2)])
    assert shown["path"][2, -1] == pytest.approx(result.objective, rel=1e-4)


def test_the_plane_has_x1_across_and_x2_up():
    points = Points(np.array([[-1.0, -1], [1, 1]]), np.array([0, 1]), [Term("a", "a")] * 2, ["blue", "red"])
    assert regions(points, [[1, 0, 0]])[::399, ::399].tolist() == [[0, 1], [0, 1]]
    assert regions(points, [[0, 1, 0]])[::399, ::399].tolist() == [[1, 1], [0, 0]]


def test_a_picture_of_many_classes_ends_at_its_softmax(monkeypatch):
    monkeypatch.setattr(pictures, "png", lambda figure: figure)
    logits = np.array([2.5, 1.0, -1.0])
    with canvas.style():
        figure = pictures.explanation(
            np.ones(4), np.full(4, 0.5), 0.5, np.logaddexp(1, -1), (1, 2, 2), "a", ""
        )
    assert figure.axes[-1].lines[-1].get_xydata()[0] == pytest.approx([2.5, softmax(logits)[0]])


def test_long_names_stay_apart():
    first, second = (short(f"Customer satisfaction survey question {number}", 20) for number in (1, 2))
    assert first != second
    assert len(first) == 20


def test_drawing_needs_no_torch():
    _, _, drawings = fitted(dataset_of(30, 2, 2), solver="sgd", epochs=1)
    script = (
        "import pickle, sys; from lr_torch.report.figures.drawing import render;"
        "[render(one) for one in pickle.load(sys.stdin.buffer)];"
        "print(sorted({'torch', 'matplotlib', 'matplotlib.pyplot'} & sys.modules.keys()))"
    )
    sent = pickle.dumps([drawings["roc.png"], drawings["boundary.png"]])
    done = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True, check=True)
    assert done.stdout.strip() == b"['matplotlib']"


def example(name, folder, monkeypatch):
    drawings = []
    monkeypatch.setattr("lr_torch.run.results.write_figures", lambda chosen, _: drawings.extend(chosen))
    assert (
        train.main(["--config", str(CONFIGS / name), "--run_dir", str(folder / "run"), "--device", "cpu"])
        == 0
    )
    return {one.file: one for one in drawings}


def test_the_points_example_moves_its_boundary_and_levels_off_at_the_bayes_error(tmp_path, monkeypatch):
    drawings = example("points.yaml", tmp_path, monkeypatch)
    errors = [step.error["train"] for step in drawings["learning_curves.png"].data["steps"]]
    assert errors[0] > 0.3
    assert errors[-10:] == pytest.approx([norm.cdf(-2.5 / 2)] * 10, abs=0.025)
    assert picture_of(drawings["boundary.gif"]).n_frames == 41


def test_the_one_feature_example_walks_down_to_the_bottom(tmp_path, monkeypatch):
    drawings = example("one_feature.yaml", tmp_path, monkeypatch)
    surface = drawings["cost_surface.png"].data
    assert (np.diff(surface["path"][2]) <= 1e-12).all()
    assert surface["path"][2, -1] == pytest.approx(surface["cost"].min(), abs=1e-3)
    assert all(picture_of(drawings[name]).format == "PNG" for name in ("s_curve.png", "cost_surface.png"))


def test_a_year_gets_no_thousands_separator():
    assert [amount(value) for value in (2007, 9999.7, 125_000)] == ["2007", "10,000", "125,000"]
