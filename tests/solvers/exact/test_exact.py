import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression as Peer

from lr_torch import FitWarning, fit
from lr_torch.solvers.exact.hessians import cholesky, choose, low_rank, whole
from tests.reference import T8_X, T8_Y, fitted, flat, labels_for, objective, peer_optimum, sample, weights_of

pytestmark = pytest.mark.filterwarnings("error::lr_torch.FitWarning")
both = pytest.mark.parametrize("classes", [2, 4])


@pytest.mark.parametrize("x", [T8_X, T8_X + 2020, T8_X * 1e6, T8_X + 1.7e9])
def test_t8_in_any_unit(x):
    model, result = fitted(x, T8_Y, l2=0.0)
    assert result.converged
    assert model(torch.tensor(x))[[0, -1]].tolist() == pytest.approx([0.25, 0.75], abs=1e-6)


@pytest.mark.parametrize(
    ("x", "y", "options", "intercept", "slope"),
    [
        (T8_X, T8_Y, {"l2": 0.0}, -1.098612, 2.197225),
        (T8_X, T8_Y, {}, -0.334360, 0.668720),
        (T8_X, [0, 1, 1, 1, 0, 1, 1, 1], {"l2": 1e7 / 8}, 1.098612, 0),
        (T8_X, T8_Y, {"l2": 0.0, "sample_weight": [3] + [1] * 7}, -1.609438, 2.708050),
        (
            T8_X,
            T8_Y,
            {"l2": 0.0, "sample_weight": [3] + [1] * 7, "class_weight": "balanced"},
            -1.203973,
            2.708050,
        ),
        (T8_X, T8_Y, {"l2": 0.0, "sample_weight": [0] + [1] * 7}, np.log(1 / 2), np.log(6)),
        ([[-2.0], [-1], [1], [2]], [0, 0, 1, 1], {}, 0, 1.006594),
    ],
)
def test_known_optima(x, y, options, intercept, slope):
    model, _ = fitted(np.array(x), np.array(y), **options)
    assert flat(model)[0] == pytest.approx([slope, intercept], abs=1e-6)


def hard_data(kind, classes):
    random = np.random.default_rng(0)
    x, y = sample(8000, 20, classes)
    match kind:
        case "unscaled":
            x = x * np.logspace(-4, 5, 20)
        case "shifted":
            x = x + np.logspace(0, 4, 20)
        case "collinear":
            x = 1000 * np.column_stack([x, x[:, :3], x[:, :3].sum(1), np.full(len(x), 7)])
        case "nearly collinear":
            x = 1e3 * x[:, :1] + x
        case "separable":
            x, y = 30 * x, labels_for(x, classes, strength=1e6)
        case "rare class":
            y[y == classes - 1] = 0
            y[np.argsort(x[:, 0])[-6:]] = classes - 1
        case "rare columns":
            x = np.column_stack([x, 255 * np.eye(80)[np.minimum(random.zipf(1.7, len(x)), 80) - 1]])
        case "heavy tails":
            x = np.exp(2.5 * x)
        case "sorted":
            x, y = x[np.argsort(y)], np.sort(y)
    return x.astype(np.float32), y


@both
@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@pytest.mark.parametrize(
    "kind",
    [
        "unscaled",
        "shifted",
        "collinear",
        "nearly collinear",
        "separable",
        "rare class",
        "rare columns",
        "heavy tails",
        "sorted",
    ],
)
def test_hard_float32_data_ends_within_a_millionth(kind, classes):
    x, y = hard_data(kind, classes)
    model, result = fitted(x, y, dtype=torch.float32)
    reached = objective(x, y, *weights_of(model))
    assert reached <= peer_optimum(x, y) * (1 + 1e-6)
    assert result.objective == pytest.approx(reached, rel=1e-6)


def first_column_decides(rows, effect):
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, 20)).astype(np.float32)
    return x, (effect * x[:, 0] + random.logistic(size=rows) > 0).astype(int)


@pytest.mark.parametrize(("rows", "huge"), [(20_000, 9_999_999), (20_000, 1e12), (20_000, 1e25), (200, 1e14)])
@pytest.mark.parametrize(("cells", "effect"), [(1, 2), (20, 0.4)])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("l1", [0.0, 1e-9])
def test_a_few_huge_cells_do_not_hide_their_columns_effect(rows, huge, cells, effect, layout, l1):
    x, y = first_column_decides(rows, effect)
    x[:cells, 0], y[:cells] = huge, 1
    model, _ = fitted(layout(x), y, l1=l1)
    # Those rows lie far on their own side, where they add nothing to the optimum's total loss.
    lowest = peer_optimum(x[cells:], y[cells:]) * (rows - cells) / rows
    assert objective(x, y, *weights_of(model)) <= lowest * (1 + 1e-6)


def test_a_huge_cell_on_the_wrong_side_holds_its_column_at_zero():
    x, y = first_column_decides(20_000, 2)
    x[0, 0], y[0] = 1e10, 0
    model, _ = fitted(x, y)
    assert objective(x, y, *weights_of(model)) <= peer_optimum(x[1:, 1:], y[1:]) * 0.99995 * (1 + 1e-6)


def test_columns_whose_squares_overflow_float32():
    x, y = sample(20_000, 20)
    model, _ = fitted((1e20 * x).astype(np.float32), y)
    peer = Peer(alpha=0, solver="newton-cholesky", tol=1e-10).fit(x, y)
    assert objective(1e20 * x, y, *weights_of(model)) <= objective(x, y, peer.coef_, peer.intercept_, 0) * (
        1 + 1e-6
    )


@pytest.mark.parametrize("degree", [5, 7, 9])
@pytest.mark.parametrize("seed", range(3))
def test_powers_of_one_column_whose_hessian_float32_cannot_resolve(degree, seed):
    t = np.random.default_rng(seed).uniform(0, 50, 30_000)
    x = (t[:, None] ** np.arange(1, degree + 1)).astype(np.float32)
    y = labels_for(np.column_stack([np.sin(t / 5), t]))
    model, _ = fitted(x, y)
    # In the coordinates of a QR factor of the rows and the penalty, Newton's method is well conditioned.
    stacked = np.block([[x, np.ones((len(x), 1))], [np.eye(degree), np.zeros((degree, 1))]])
    rows, penalty = np.split(np.linalg.qr(stacked).Q, [len(x)])
    w = np.zeros(degree + 1)
    for _ in range(12):
        p, ridge = expit(rows @ w), penalty.T @ penalty
        w -= np.linalg.solve(rows.T * (p * (1 - p)) @ rows + ridge, rows.T @ (p - y) + ridge @ w)
    lowest = objective(rows, y, w[None], 0, l2=0) + w @ ridge @ w / (2 * len(y))
    assert objective(x, y, *weights_of(model)) <= lowest * (1 + 1e-6)


@pytest.mark.parametrize(
    ("form", "rows", "columns", "classes"),
    [
        ("by_cholesky", 300, 5, 3),
        ("per_class", 60_000, 8, 2),
        ("joint", 6000, 20, 3),
        ("per_class", 6000, 40, 12),
        ("shared", 1500, 150, 40),
        ("low_rank", 1200, 3000, 2),
        ("by_qr", 6000, 10, 3),
    ],
)
def test_each_form_of_the_hessian(form, rows, columns, classes, monkeypatch):
    built = []

    def record(module, name, label):
        build = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, **k: (built.append(label(a)), build(*a, **k))[1])

    record(cholesky, "sampled", lambda arguments: arguments[2])
    record(low_rank, "build", lambda arguments: "low_rank" if arguments[3] else "diagonal")
    for name in ("by_cholesky", "by_qr"):
        record(whole, name, lambda _, name=name: name)
    x, y = sample(rows, columns, classes)
    x = (x + 0.3 * x.cumsum(1) / columns**0.5 + 1).astype(np.float64 if form == "by_qr" else np.float32)
    if form == "by_qr":
        monkeypatch.setattr(choose, "_USUAL_REBUILDS", 0)
    model, _ = fitted(x, y, dtype=torch.float32)
    assert form in built
    assert objective(x, y, *weights_of(model)) <= peer_optimum(x, y, solver="newton-cg") * (1 + 1e-6)


@given(
    rows=st.integers(30, 200),
    columns=st.integers(1, 12),
    classes=st.integers(2, 4),
    intercept=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_small_problems_are_polished_to_rounding(rows, columns, classes, intercept, seed):
    x, y = sample(rows, columns, classes, seed)
    y[:classes] = range(classes)
    weight = np.random.default_rng(seed).uniform(0.1, 3, rows)
    model, _ = fitted(x, y, sample_weight=weight, bias=intercept)
    peer = Peer(solver="newton-cholesky", tol=1e-14, fit_intercept=intercept).fit(x, y, weight)
    np.testing.assert_allclose(weights_of(model)[0], peer.coef_, atol=1e-10)


@both
def test_tol_tightens_a_float32_fit(classes):
    x, y = hard_data("unscaled", classes)
    model, _ = fitted(x, y, tol=1e-12)
    assert objective(x, y, *weights_of(model)) <= peer_optimum(x, y) * (1 + 1e-12)


@pytest.mark.parametrize(
    ("rows", "columns", "classes"), [(200, 15, 2), (200, 15, 3), (5000, 40, 3), (100, 2000, 2)]
)
@pytest.mark.parametrize("l2", [0.0, 0.01])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_l1_meets_the_optimality_conditions_with_exact_zeros(rows, columns, classes, l2, layout):
    x, y = sample(rows, columns, classes)
    x[:, 1] = x[:, 0]
    model, _ = fitted(layout(x), y, l1=0.02, l2=l2, tol=1e-13)
    weight, bias = weights_of(model)
    logits = x @ weight.T + bias
    p = softmax(np.column_stack([np.zeros(rows), logits]) if classes == 2 else logits, axis=1)
    errors = (p - np.eye(classes)[y])[:, -len(weight) :] / rows
    gradient, zero = errors.T @ x + l2 * weight, weight == 0
    assert zero.any() and not zero.all()
    assert np.abs(gradient[zero]).max() <= 0.02 + 1e-6
    np.testing.assert_allclose(gradient[~zero], -0.02 * np.sign(weight[~zero]), atol=1e-6)
    np.testing.assert_allclose(errors.sum(0), 0, atol=1e-6)


@pytest.mark.parametrize(("rows", "columns"), [(5000, 60), (150, 2500)])
def test_l1_by_default_is_as_low_as_scikit_learns(rows, columns):
    x, y = sample(rows, columns)
    model, _ = fitted(x.astype(np.float32), y, dtype=torch.float32, l1=1 / rows, l2=0.0, bias=False)
    peer = Peer(solver="newton-cd", l1_ratio=1, tol=1e-9, fit_intercept=False, max_iter=1000).fit(x, y)
    lowest = objective(x, y, peer.coef_, 0, 0, 1 / rows)
    assert objective(x, y, *weights_of(model), 0, 1 / rows) <= lowest * (1 + 1e-6)


def test_a_warm_start_is_used():
    x, y = sample(3000, 100)
    model, cold = fitted(x, y)
    warm = fit(model, x, y)
    assert warm.history[0] == pytest.approx(cold.objective)
    assert len(warm.history) <= 2 < len(cold.history)


@pytest.mark.parametrize("rows", [300, 30_000])
def test_an_iteration_limit_is_reported_with_the_returned_weights_objective(rows):
    x, y = sample(rows, strength=6)
    with pytest.warns(FitWarning, match="max_iter"):
        model, result = fitted(x, y, max_iter=1)
    assert result.converged is False
    assert result.objective == pytest.approx(objective(x, y, *weights_of(model)), rel=1e-12)


def test_weights_that_float32_cannot_hold_are_reported():
    with pytest.warns(FitWarning, match="dtype=torch.float64"):
        _, result = fitted(T8_X + 1.7e9, T8_Y, dtype=torch.float32)
    assert result.converged is False


@pytest.mark.parametrize("options", [{}, {"l1": 0.003}, {"l2": "cv", "folds": 2}])
def test_resuming_from_any_checkpoint_gives_the_unbroken_weights(options):
    x, y = sample(2000, 80, strength=8)
    x, seen = x.astype(np.float32), []
    unbroken, _ = fitted(x, y, callback=seen.append, **options)
    states = [progress.state for progress in seen if progress.state]
    assert states
    for state in states:
        assert np.array_equal(flat(fitted(x, y, resume=state, **options)[0]), flat(unbroken))
