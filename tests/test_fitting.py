import numpy as np
import pytest
import scipy.sparse
import torch

from lr_torch import InputError, LogisticRegression, fit
from lr_torch.rows import features
from lr_torch.rows import labelled as rows
from lr_torch.rows.sparse import SparseRows
from tests.reference import fitted, flat, objective, peer_optimum, sample, weights_of

solvers = pytest.mark.parametrize("solver", ["exact", "sgd"])


def mapped(x, folder):
    np.save(folder / "x.npy", x)
    return np.load(folder / "x.npy", mmap_mode="r")


FORMS = {
    "tensor": lambda x, _: torch.tensor(x, requires_grad=True),
    "objects": lambda x, _: x.astype(object),
    "uint16": lambda x, _: x.astype(np.uint16),
    "fortran": lambda x, _: np.asfortranarray(x),
    "reversed view": lambda x, _: x[::-1].copy()[::-1],
    "big-endian": lambda x, _: x.astype(">f8"),
    "uint8 map": lambda x, folder: mapped(x.astype(np.uint8), folder),
    "float16 map": lambda x, folder: mapped(x.astype(np.float16), folder),
    "csr": lambda x, _: scipy.sparse.csr_matrix(x),
    "csc": lambda x, _: scipy.sparse.csc_array(x.astype(np.int64)),
    "torch coo": lambda x, _: torch.tensor(x).to_sparse(),
    "torch csr": lambda x, _: torch.tensor(x).to_sparse_csr(),
}


@solvers
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
def test_every_form_of_x_gives_the_same_model(form, classes, solver, tmp_path):
    x, y = sample(classes=classes)
    x = (2 * x).round().clip(0)
    expected, _ = fitted(x, y, solver=solver, epochs=2)
    model, _ = fitted(FORMS[form](x, tmp_path), y, solver=solver, epochs=2)
    np.testing.assert_allclose(flat(model), flat(expected), atol=1e-10)


@pytest.mark.parametrize("classes", [2, 3])
def test_wide_sparse_rows_reach_the_optimum_and_stay_sparse(classes, monkeypatch):
    random = np.random.default_rng(0)
    columns = np.minimum(random.zipf(1.2, 3000 * 30), 20_000) - 1
    x = scipy.sparse.csr_array(
        (np.ones(len(columns)), (np.arange(len(columns)) // 30, columns)), (3000, 20_000)
    )
    y = (x @ random.standard_normal((20_000, classes)) / 3 + random.gumbel(size=(3000, classes))).argmax(1)
    to_dense = SparseRows.to_dense

    def only_a_small_part(part):
        assert len(part) * part.width < 0.05 * 3000 * 20_000
        return to_dense(part)

    monkeypatch.setattr(SparseRows, "to_dense", only_a_small_part)
    model, _ = fitted(x.astype(np.float32), y, dtype=torch.float32)
    assert objective(x, y, *weights_of(model)) <= peer_optimum(x, y, solver="newton-cg") * (1 + 1e-6)


def test_entries_stored_twice_count_as_their_sum():
    x, y = sample()
    halves = scipy.sparse.csr_array(
        (np.tile(x / 2, 2).ravel(), np.tile(np.arange(5), 600), 10 * np.arange(301))
    )
    np.testing.assert_allclose(flat(fitted(halves, y)[0]), flat(fitted(x, y)[0]), atol=1e-10)


@solvers
def test_many_small_blocks_give_the_same_objective(solver, monkeypatch):
    x, y = sample(3000, 50)
    _, whole = fitted(x, y, solver=solver)
    monkeypatch.setattr(features, "CPU_BLOCK_BYTES", 100_000)
    monkeypatch.setattr(rows, "_LABELS_AT_ONCE", 100)
    assert fitted(x, y, solver=solver)[1].objective == pytest.approx(whole.objective, rel=1e-6)


@solvers
def test_weight_zero_deletes_a_row(solver):
    x, y = sample()
    kept = np.arange(len(y)) % 4 > 0
    masked, _ = fitted(x, y, sample_weight=kept, solver=solver, batch_size=16)
    np.testing.assert_allclose(flat(masked), flat(fitted(x[kept], y[kept], solver=solver, batch_size=16)[0]))


@pytest.mark.parametrize(
    "cast", [lambda y: y.astype(bool), lambda y: y.astype(float)[:, None], list, torch.tensor]
)
def test_labels_may_be_booleans_whole_floats_or_a_column(cast):
    x, y = sample()
    model = LogisticRegression(5, dtype=torch.float64)
    assert fit(model, x, cast(y)).objective == pytest.approx(peer_optimum(x, y))


@solvers
@pytest.mark.parametrize(
    "context",
    [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu"), lambda: torch.device("meta")],
)
def test_the_callers_modes_do_not_reach_the_solver(solver, context):
    x, y = sample(3000, 50)
    expected, _ = fitted(x.astype(np.float32), y, solver=solver, dtype=torch.float32, init="zeros")
    with context():
        model = LogisticRegression(50, device="cpu")
        fit(
            model,
            torch.from_numpy(x).float(),
            torch.from_numpy(y),
            sample_weight=torch.ones(3000, device="cpu"),
            solver=solver,
            init="zeros",
        )
    np.testing.assert_allclose(flat(model), flat(expected), atol=1e-6)


@solvers
def test_it_works_in_place_and_touches_nothing_else(solver):
    x, y = sample()
    model, before = LogisticRegression(5), x.copy()
    weight, random_state = model.linear.weight, torch.get_rng_state()
    result = fit(model, x, y, solver=solver, init="random")
    assert model.linear.weight is weight and weight.dtype == torch.float32 and weight.grad is None
    assert result.objective == pytest.approx(objective(x, y, *weights_of(model)), rel=1e-6)
    assert result.l2 == 1 / 300
    assert torch.equal(torch.get_rng_state(), random_state) and np.array_equal(x, before)


@solvers
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"l2": 0.0}, {"l2": "cv"}, {"lr": 0.1, "init": "zeros"}])
def test_nan_and_infinity_are_located(solver, value, layout, options):
    x, y = sample()
    x[17, 3] = value
    with pytest.raises(InputError, match="row 17, column 3"):
        fitted(layout(x), y, solver=solver, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.full(300, 0.5)}, "class indices from 0 to 1"),
        ({"y": np.arange(300) % 2 * 2 - 1}, "it holds -1, 1"),
        ({"y": np.zeros(300)}, "Class 1 has no rows"),
        ({"y": np.zeros(299)}, "each of the 300 rows"),
        ({"y": ["a"] * 300}, "Expected numbers"),
        ({"x": np.zeros((300, 4))}, "takes 5 features"),
        ({"x": np.zeros(300)}, "shape"),
        ({"x": np.ma.masked_equal(np.eye(300, 5), 1)}, r"masked value at \(0, 0\)"),
        ({"sample_weight": np.ma.masked_equal(np.arange(300), 7)}, r"masked value at \(7,\)"),
        ({"x": torch.zeros(300, 5, dtype=torch.complex64)}, "real numbers"),
        ({"x": scipy.sparse.eye_array(300, 5, dtype=complex)}, "real"),
        ({"x": np.zeros((300, 5), np.longdouble)}, "up to 64 bits"),
        ({"sample_weight": np.zeros(300)}, "weight is zero"),
        ({"sample_weight": -np.ones(300)}, "negative"),
        ({"class_weight": [1, 2, 3]}, "3 weights for 2 classes"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"lr": -1}, "fit.lr must be above 0"),
        ({"l2": "big"}, "fit.l2"),
        ({"batch_size": 0}, "fit.batch_size"),
    ],
)
def test_bad_input_is_named_and_the_model_is_left_alone(change, message):
    x, y = sample()
    model = LogisticRegression(5)
    before = flat(model)
    with pytest.raises(InputError, match=message):
        fit(model, **{"x": x, "y": y} | change)
    assert np.array_equal(flat(model), before)


@solvers
def test_a_numpy_seed_is_a_seed(solver):
    first, second = (
        fitted(*sample(), solver=solver, init="random", seed=seed)[0] for seed in (np.int64(3), 3)
    )
    assert np.array_equal(flat(first), flat(second))


@pytest.mark.parametrize("precision", ["high", "medium"])
def test_products_have_full_precision_inside_a_fit_and_the_setting_is_restored(precision):
    x, y = sample(3000, 50)
    inside = []
    torch.set_float32_matmul_precision(precision)
    try:
        watch = lambda _: inside.append(torch.get_float32_matmul_precision())  # noqa: E731
        model, result = fitted(x.astype(np.float32), y, callback=watch)
        assert torch.get_float32_matmul_precision() == precision
    finally:
        torch.set_float32_matmul_precision("highest")
    assert set(inside) == {"highest"}
    assert result.objective == pytest.approx(objective(x, y, *weights_of(model)), rel=1e-7)
