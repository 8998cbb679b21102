"""From Python, a GPU gives the CPU's answers. run/test_devices.py does the same for the commands."""

from itertools import product

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from lr_torch import InputError, LogisticRegression, check_gradients, fit, load, save
from lr_torch.estimator import LogisticClassifier, LogisticClassifierCV
from lr_torch.rows import labelled
from lr_torch.rows.labelled import Rows
from lr_torch.summary.inference import summarise
from lr_torch.summary.options import SummaryOptions
from tests.pretend_device import pretend_device
from tests.reference import fitted, flat, sample

SGD = {"solver": "sgd", "epochs": 2, "batch_size": 64}
WEIGHTS = {"class_weight": "balanced", "sample_weight": np.arange(100.0) % 3}
FITS = {  # with the number of classes
    "exact": (3, WEIGHTS),
    "l1": (2, {"l1": 0.02}),
    "unpenalised": (3, {"l2": 0}),
    "firth": (2, {"firth": True}),
    "sgd": (2, SGD | WEIGHTS),
    "sgd, all options": (
        3,
        SGD | {"init": "random", "momentum": 0.9, "lr_decay": 0.8, "l1": 0.01, "patience": 1},
    ),
}
# With Apple's GPU the CPU does every exact fit, so one of them stands for all.
GPU_FITS = [*product(["cuda"], FITS), *product(["mps"], ["exact", "sgd", "sgd, all options"])]
FORMS = ["resident", "streamed", "sparse", "sparse and streamed"]
TALL, MANY_CLASSES, WIDE = (20_000, 30, 2), (4000, 200, 20), (100, 3000, 2)  # each takes another Hessian
if torch.cuda.is_available():
    LARGER = list(product([TALL, MANY_CLASSES, WIDE], [{}, {"l1": 0.01}, SGD], FORMS))
else:  # the pretend device is slow
    LARGER = [(TALL, {}, "streamed"), (MANY_CLASSES, {}, "resident"), (WIDE, {"l1": 0.01}, "sparse")]


@pytest.fixture(params=FORMS)
def stored(request, monkeypatch):
    """Puts rows in one of the forms that reach a device in their own way."""
    if "streamed" in request.param:
        monkeypatch.setattr(labelled, "_fits", lambda x, device: device.type == "cpu")
    return csr_array if "sparse" in request.param else np.asarray


def rows(*shape):
    x, y = sample(*shape)
    return x.astype(np.float32), y


def assert_the_cpus_fit(gpu, x, y, atol=1e-5, **options):
    options = {"init": "zeros", "dtype": torch.float32} | options
    (model, result), (on_cpu, expected) = (fitted(x, y, device=device, **options) for device in (gpu, "cpu"))
    assert model.weight.device == gpu
    assert (result.stop, result.l2) == (expected.stop, expected.l2)
    assert result.objective == pytest.approx(expected.objective, rel=1e-6)
    np.testing.assert_allclose(flat(model), flat(on_cpu), atol=atol)
    return model, result


@pytest.mark.parametrize(("gpu", "name"), GPU_FITS, indirect=["gpu"])
def test_each_fit(gpu, stored, name):
    classes, options = FITS[name]
    x, y = rows(100, 3, classes)
    assert_the_cpus_fit(gpu, stored(x), y, **options)


def test_cross_validation(gpu):
    assert_the_cpus_fit(gpu, *rows(40, 2), l2="cv", folds=2, **SGD)


@pytest.mark.parametrize("gpu", ["cuda"], indirect=True)
@pytest.mark.parametrize(("shape", "options", "stored"), LARGER, indirect=["stored"], ids=str)
def test_larger_problems(gpu, stored, shape, options):
    x, y = rows(*shape)
    assert_the_cpus_fit(gpu, stored(x), y, atol=1e-2, **options)


def test_sparse_rows_that_leave_most_columns_out(gpu):
    x, y = rows(40, 3)
    x = csr_array(np.pad(x, ((0, 0), (500, 500))))
    model, _ = assert_the_cpus_fit(gpu, x, y)
    assert check_gradients(model, x, y) <= 1e-10


@pytest.mark.parametrize("options", [{}, SGD], ids=["exact", "sgd"])
def test_rows_that_are_on_the_device(gpu, options):
    x, y = (torch.tensor(part, device=gpu) for part in rows(150, 4, 3))
    model, _ = assert_the_cpus_fit(gpu, x, y, sample_weight=1 + y, **options)
    assert check_gradients(model, x, y) <= 1e-10
    with pytest.raises(InputError, match=r"class indices from 0 to 2, but it holds 1, 2, 3"):
        fit(model, x, y + 1, **options)
    x[7, 2] = torch.nan
    with pytest.raises(InputError, match="row 7, column 2"):
        fit(model, x, y, **options)


def test_sgd_does_not_wait_for_the_device_at_each_step():
    x, y = rows(128, 3)
    counts = []
    for batch_size in (64, 4):
        with pretend_device() as gpu:
            fitted(x, y, device=gpu.device, solver="sgd", epochs=1, lr=0.1, batch_size=batch_size)
        counts.append(gpu)
    few, many = counts
    assert many.launches > 2 * few.launches
    assert (many.syncs, many.uploads) == (few.syncs, few.uploads)


def test_sgd_on_float64_rows_and_labels(gpu):
    x, y = sample(50, 3)
    assert_the_cpus_fit(gpu, x, y.astype(float), **SGD)


def test_a_sparse_tensor_on_the_device(gpu):
    x, y = rows(50, 3)
    sparse = torch.tensor(x).to_sparse().to(gpu)
    model, _ = fitted(sparse, y, device=gpu, dtype=torch.float32, **SGD)
    np.testing.assert_allclose(flat(model), flat(fitted(x, y, dtype=torch.float32, **SGD)[0]), atol=1e-6)
    estimator = LogisticClassifier().fit(x, y)
    np.testing.assert_allclose(estimator.predict_proba(sparse).cpu(), estimator.predict_proba(x), atol=1e-6)


def test_the_gradient_check(gpu, stored):
    x, y = sample(50, 4, 3)
    assert check_gradients(LogisticRegression(4, 3, device=gpu), stored(x), y) <= 1e-10


@pytest.mark.parametrize("options", [{"l2": 0}, {"firth": True}, {"l2": 0, "class_weight": [1, 2]}], ids=str)
def test_standard_errors_and_intervals(gpu, options):
    x, y = rows(100, 3)
    found = []
    for device in (gpu, "cpu"):
        model, result = fitted(x, y, device=device, dtype=torch.float32, **options)
        fitted_rows = Rows.of(x, y, num_classes=2, device=device)
        summary = summarise(model, result, rows=fitted_rows, options=SummaryOptions(robust=True))
        low, _ = summary.uncertainty.interval(model, torch.tensor(x, device=device), 0.9)
        found.append([*summary.table["coef"], *summary.table["std_err"], *low[:, 1].tolist()])
    np.testing.assert_allclose(*found, rtol=1e-5)


def test_a_model_is_saved_from_the_device(gpu, tmp_path):
    model = LogisticRegression(4, 3, device=gpu)
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(flat(load(tmp_path / "model")), flat(model))


ESTIMATORS = {
    "plain": LogisticClassifier,
    "cv": lambda **more: LogisticClassifierCV(alphas=2, cv=2, scoring="neg_log_loss", **more),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_answers_a_tensor_on_its_device(gpu, name):
    x, y = rows(80, 3)
    on_gpu = torch.tensor(x, device=gpu)
    estimator = ESTIMATORS[name]().fit(on_gpu, torch.tensor(y, device=gpu))
    found, expected = estimator.predict_proba(on_gpu), ESTIMATORS[name]().fit(x, y)
    assert found.device == estimator.module_.weight.device == gpu
    np.testing.assert_allclose(found.cpu(), expected.predict_proba(x), atol=1e-6)
    np.testing.assert_array_equal(estimator.predict(on_gpu), expected.predict(x))


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_an_estimator_that_is_given_a_device(gpu, name, form):
    x, y = sample(80, 3)
    found, expected = (ESTIMATORS[name](device=one).fit(form(x), y) for one in (gpu.type, "cpu"))
    np.testing.assert_allclose(found.predict_proba(form(x)), expected.predict_proba(x), atol=1e-9)
