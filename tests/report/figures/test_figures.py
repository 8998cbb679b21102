from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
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
from lr_torch.predictor.predictor import Predictor
from lr_torch.report.figures import canvas
from lr_torch.report.figures.canvas import MOST_BARS, amount, rendered, short, write_figures
from lr_torch.report.figures.choice import row_figure, run_figures, step_pictures
from lr_torch.report.figures.geometry import Points, cost_grid, regions
from lr_torch.report.figures.learning import Step, traced_weights
from lr_torch.report.figures.pictures import filter_image
from lr_torch.rows.labelled import Rows
from lr_torch.rows.terms import Term

CONFIGS = Path(__file__).parents[3] / "configs"
SCORES = {"calibration.png", "confusion_matrix.png", "roc.png", "learning_curves.png"}
AWKWARD = ("$\\broken{$", "_\u00e9\n" + "long " * 40)  # mathtext, and a hidden legend entry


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
    """The model, its result and its figures by file name."""
    x, y = dataset.train.x, dataset.train.y
    model, steps = LogisticRegression(x.shape[1], len(dataset.classes)), []

    def trace(progress):
        steps.append(
            Step(progress.step, {"train": progress.objective}, {"train": 0.0}, traced_weights(model))
        )

    result = fit(model, x, y, callback=trace, init="zeros", **options)
    assessment = assess(model, Rows.of(x, y, num_classes=len(dataset.classes), device="cpu"))
    predictor = Predictor(dataset.preparation, model, dataset.classes)
    return model, result, dict(run_figures(dataset, predictor, steps, result, assessment, "epoch"))


def bars_of(figure):
    axes = figure.axes[0]
    return [label.get_text() for label in axes.get_yticklabels()], [bar.get_width() for bar in axes.patches]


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
def test_every_figure_draws_at_a_legible_size_whatever_the_labels(dataset, options, files, tmp_path):
    _, _, figures = fitted(dataset, **options)
    assert figures.keys() == SCORES | files
    for name in figures if len(dataset.classes) == 100 or options.get("l2") == "cv" else files:
        write_figures([(name, figures[name])], tmp_path, "test")
        with Image.open(tmp_path / name) as picture:
            assert 150 < min(picture.size) <= max(picture.size) < 1400
            assert np.asarray(picture.convert("L")).std() > 5


def test_the_worst_mistakes_come_first():
    dataset = dataset_of(200, 4, 2, PicturePreparation((1, 2, 2)))
    model, _, figures = fitted(dataset)
    doubt = (model(dataset.train.x) - dataset.train.y).abs().detach()
    title, *captions = (text.get_text() for text in figures["worst_mistakes.png"].texts)
    assert f"{(doubt > 0.5).sum()} wrong of 200" in title
    sureness = [float(caption.rpartition(" ")[2]) for caption in captions]
    assert sureness == pytest.approx(doubt.sort(descending=True).values[:12].tolist(), abs=6e-4)
    mosaic, worst = figures["worst_mistakes.png"].images[0].get_array(), dataset.train.x[doubt.argmax()]
    assert mosaic[60:180:70, 5:140:70, 0].flatten().tolist() == (255 * worst).round().tolist()
    assert step_pictures(dataset)["filter"](model).shape == (280, 280, 3)


def test_only_the_largest_coefficients_are_drawn():
    model, _, figures = fitted(dataset_of(30, 100, 2))
    weight, (labels, values) = model.linear.weight.detach()[0], bars_of(figures["coefficients.png"])
    order = weight.abs().argsort(descending=True)[:MOST_BARS]
    assert labels == [f"x{j + 1}" for j in order.tolist()]
    np.testing.assert_allclose(values, weight[order])


def test_a_level_is_drawn_against_its_reference(tmp_path):
    """The odds are 1 to 3 at level a and 3 to 1 at level b."""
    (path := tmp_path / "t.csv").write_text("g,y\n" + "a,0\n" * 3 + "a,1\nb,0\n" + "b,1\n" * 3)
    _, _, figures = fitted(load_table(DataOptions(path=str(path), target="y"), 0, True), l2=1e-7)
    assert figures.keys() == SCORES | {"coefficients.png"}
    assert bars_of(figures["coefficients.png"]) == (["g=b"], pytest.approx([np.log(9)], abs=1e-3))


@pytest.mark.parametrize(("dose", "label"), [("5", "= 5"), ("20", "= 20"), ("8", "= 8"), ("", "(missing)")])
def test_a_rows_figure_shows_its_cells_as_they_were_written(tmp_path, dose, label):
    rows = [f"{(5, 20, '')[i % 3]},2024-01-0{1 + i * 7 % 9},{i % 2}\n" for i in range(30)]
    (path := tmp_path / "t.csv").write_text("dose,day,y\n" + "".join(rows))
    dataset = load_table(DataOptions(path=str(path), target="y"), 0)
    model = LogisticRegression(len(dataset.preparation.terms))
    predictor = Predictor(dataset.preparation, model, dataset.classes)
    shown, _ = bars_of(row_figure(predictor, predictor.read({"dose": [dose], "day": ["2024-01-04"]}), 0))
    assert set(shown[1:-1]) == {f"dose {label}", "day = 2024-01-04"}


@pytest.mark.parametrize("rows", [50, 5000])
@pytest.mark.parametrize("options", [{"l2": 0.01, "l1": 0.01}, {"class_weight": [1.0, 3.0]}])
def test_the_cost_surface_is_the_objective_that_was_minimised(rows, options):
    dataset = dataset_of(rows, 1, 2)
    _, result, figures = fitted(dataset, **options)
    path = np.array(figures["cost_surface.png"].axes[0].lines[0].get_data_3d())
    assert path[:, 0] == pytest.approx([0, 0, np.log(2)])
    assert path[2, -1] == pytest.approx(result.objective, rel=1e-4)
    ws, bs, cost, _ = cost_grid(dataset.train, path[:2].T, result)
    x, y = dataset.train.x[:, 0].numpy(), dataset.train.y.numpy()
    w, b, weight = ws[3], bs[40], np.array(options.get("class_weight", [1, 1]))[y]
    loss = log_loss(y, 1 / (1 + np.exp(-w * x - b)), sample_weight=weight)
    assert cost[40, 3] == pytest.approx(loss + result.l2 / 2 * w**2 + result.l1 * abs(w), rel=1e-4)


def test_the_plane_has_x1_across_and_x2_up():
    points = Points(np.array([[-1.0, -1], [1, 1]]), np.array([0, 1]), [Term("a", "a")] * 2, ["blue", "red"])
    assert regions(points, [[1, 0, 0]])[::399, ::399].tolist() == [[0, 1], [0, 1]]
    assert regions(points, [[0, 1, 0]])[::399, ::399].tolist() == [[1, 1], [0, 0]]


def test_a_picture_of_many_classes_ends_at_its_softmax():
    logits, model = np.array([2.5, 1.0, -1.0]), LogisticRegression(4, 3)
    model.load_state_dict({"linear.weight": torch.full((3, 4), 0.5), "linear.bias": torch.tensor(logits) - 2})
    predictor = Predictor(PicturePreparation((1, 2, 2)), model, Classes(("a", "b", "c")))
    figure = row_figure(predictor, Examples(torch.ones(1, 4)), 0)
    assert figure.axes[-1].lines[-1].get_xydata()[0] == pytest.approx([2.5, softmax(logits)[0]])


def test_long_names_stay_apart():
    first, second = (short(f"Customer satisfaction survey question {number}", 20) for number in (1, 2))
    assert first != second
    assert len(first) == 20


@pytest.fixture
def only_font(tmp_path, monkeypatch):
    """The system's one font has the letter for dog, as a filled square, and no other."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in [(0, 900), (900, 900), (900, 0)]:
        pen.lineTo(corner)
    pen.closePath()
    font = FontBuilder(1000, isTTF=True)
    font.setupGlyphOrder([".notdef", "dog"])
    font.setupCharacterMap({0x72AC: "dog"})
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "dog": pen.glyph()})
    font.setupHorizontalMetrics({".notdef": (1000, 0), "dog": (1000, 0)})
    font.setupHorizontalHeader(ascent=900, descent=-100)
    font.setupNameTable({"familyName": "Only Dog", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(tmp_path / "dog.ttf")
    (tmp_path / "broken.ttf").write_text("not a font")
    monkeypatch.setattr(canvas.font_manager, "findSystemFonts", lambda: map(str, tmp_path.glob("*.ttf")))
    for name in ("_font_with", "_installed_letters"):  # with empty caches
        monkeypatch.setattr(canvas, name, cache(getattr(canvas, name).__wrapped__))


@pytest.mark.filterwarnings("error")
def test_a_letter_is_drawn_in_an_installed_font_that_has_it(only_font):
    figure = canvas.sheet(3, 2)
    canvas.panel(figure, 2, 0.1, 0.5, 1.8).set_yticks([0.5], [short("\u72ac")], size=72)
    assert (np.asarray(rendered(figure).convert("L")) == 0).sum() > 85 * 85  # of the square's 90 pixels


def test_a_letter_that_no_font_has_is_shown_by_its_code_with_a_note(only_font):
    with pytest.warns(UserWarning, match="No installed font"):
        assert short("\u72ac or \u732b") == "\u72ac or <732B>"


def example(name, folder, monkeypatch):
    figures = {}
    monkeypatch.setattr("lr_torch.run.results.write_figures", lambda chosen, *_: figures.update(chosen))
    assert (
        train.main(["--config", str(CONFIGS / name), "--run_dir", str(folder / "run"), "--device", "cpu"])
        == 0
    )
    return figures


def test_the_points_example_moves_its_boundary_and_levels_off_at_the_bayes_error(tmp_path, monkeypatch):
    figures = example("points.yaml", tmp_path, monkeypatch)
    errors = np.array(figures["learning_curves.png"].axes[1].lines[0].get_ydata()) / 100
    assert errors[0] > 0.3
    assert errors[-10:] == pytest.approx([norm.cdf(-2.5 / 2)] * 10, abs=0.025)
    write_figures([("boundary.gif", figures["boundary.gif"])], tmp_path, "test")
    with Image.open(tmp_path / "boundary.gif") as film:
        assert film.n_frames == 41


def test_the_one_feature_example_walks_down_to_the_bottom(tmp_path, monkeypatch):
    figures = example("one_feature.yaml", tmp_path, monkeypatch)
    surface = figures["cost_surface.png"].axes[0]
    cost = surface.lines[0].get_data_3d()[2]
    assert (np.diff(cost) <= 1e-12).all()
    assert cost[-1] == pytest.approx(surface.zz_dataLim.x0, abs=1e-3)  # the lowest point of all that is drawn
    assert all(rendered(figures[name]).width > 500 for name in ("s_curve.png", "cost_surface.png"))


def test_a_year_gets_no_thousands_separator():
    assert [amount(value) for value in (2007, 9999.7, 125_000)] == ["2007", "10,000", "125,000"]
