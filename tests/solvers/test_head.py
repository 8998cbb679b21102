"""Modules as people change them. SGD fits what they compute, and the exact solver does too or refuses."""

import copy
import threading
import warnings

import numpy as np
import pytest
import scipy.sparse
import statsmodels.api as sm
import torch
import torch.nn.functional as F
from scipy.optimize import minimize
from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune

from lr_torch import FitError, FitWarning, InputError, LogisticRegression, fit, load, save
from tests.reference import fitted, flat, objective, sample

X, Y = map(torch.tensor, sample(120, 4))
solvers = pytest.mark.parametrize("solver", ["exact", "sgd"])


class Cooled(LogisticRegression):
    def logits(self, x):
        return super().logits(x) / 5


class Shifted(LogisticRegression):
    def forward(self, x):
        return super().forward(2 * x + 1)


class Halved(nn.Module):
    def forward(self, weight):
        return weight / 2


def new(kind=LogisticRegression, output="logits", classes=2):
    torch.manual_seed(0)
    return kind(4, classes, output=output, dtype=torch.float64)


def changed(change):
    def build():
        change(model := new())
        return model

    return build


CHANGED = {
    "logits": lambda: new(Cooled),
    "forward": lambda: new(Shifted),
    "hook": changed(lambda m: m.register_forward_pre_hook(lambda _, given: 5 * given[0])),
    "inner hook": changed(lambda m: m.linear.register_forward_pre_hook(lambda _, given: 5 * given[0])),
    "clamp": changed(lambda m: m.linear.register_forward_hook(lambda _, __, z: z.clamp(-30, 30))),
    "weight_norm": changed(lambda m: parametrizations.weight_norm(m.linear)),
    "pruned": changed(lambda m: prune.l1_unstructured(m.linear, "weight", 1)),
    "parametrised": changed(lambda m: parametrize.register_parametrization(m.linear, "weight", Halved())),
}


@pytest.mark.parametrize("kind", CHANGED)
def test_sgd_trains_what_the_module_computes_as_torch_optim_does(kind):
    model, twin = CHANGED[kind](), CHANGED[kind]()
    result = fit(model, X, Y, solver="sgd", l2=0, lr=0.1, batch_size="full", epochs=20)
    optimiser = torch.optim.SGD(twin.parameters(), lr=0.1)
    for _ in range(20):
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(twin(X), Y.double()).backward()
        optimiser.step()
    torch.testing.assert_close(model(X), twin(X))
    assert result.objective == pytest.approx(F.binary_cross_entropy_with_logits(twin(X), Y.double()).item())


@pytest.mark.parametrize("kind", CHANGED)
@pytest.mark.parametrize("options", [{}, {"l2": 0}, {"solver": "sgd", "l2": "cv"}])
def test_the_exact_solver_refuses_it_and_names_sgd(kind, options):
    model = CHANGED[kind]()
    before = model(X).detach()
    with pytest.raises(InputError, match=r"plain linear map.*SGD"):
        fit(model, X, Y, init="zeros", **options)
    assert torch.equal(model(X), before)


@pytest.mark.parametrize("kind", CHANGED)
def test_save_gives_back_the_same_predictions_or_refuses(kind, tmp_path):
    model = CHANGED[kind]()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter *= 2  # pruning's `weight` is now stale until the next call
    if kind in ("weight_norm", "pruned", "parametrised"):
        save(model, tmp_path / "model")
        torch.testing.assert_close(load(tmp_path / "model")(X), model(X))
    else:
        with pytest.raises(InputError, match="state_dict"):
            save(model, tmp_path / "model")
        assert not list(tmp_path.iterdir())


def test_a_compiled_module_is_fitted_and_saved_as_itself(tmp_path):
    model = new()
    compiled = torch.compile(model)
    assert fit(compiled, X, Y).converged
    save(compiled, tmp_path / "model")
    assert torch.equal(load(tmp_path / "model")(X), model(X))


def test_changed_probabilities_have_no_logits_to_train():
    with pytest.raises(InputError, match="output='logits'"):
        fit(new(Shifted, "probabilities"), X, Y, solver="sgd")


@pytest.mark.parametrize("option", [{"l1": 0.1}, {"init": "zeros"}])
def test_computed_weights_cannot_be_set(option):
    with pytest.raises(InputError, match="computed from other parameters"):
        fit(CHANGED["weight_norm"](), X, Y, solver="sgd", **option)


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_a_hook_fires_at_every_step(layout, dtype):
    model, steps = new().to(dtype), []
    model.linear.register_forward_hook(lambda _, __, z: steps.append(len(z)) if z.requires_grad else None)
    fit(model, layout(X.numpy()), Y, solver="sgd", batch_size=50, epochs=3)
    assert steps == [50, 50, 20] * 3


def test_a_subclass_or_a_hook_that_changes_nothing_is_fitted_exactly():
    model = new(type("Named", (LogisticRegression,), {}), "probabilities")
    model.register_forward_hook(lambda *_: None)
    assert fit(model, X, Y).converged
    np.testing.assert_allclose(flat(model), flat(fitted(X, Y)[0]))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("frozen", ["weight", "bias"])
@pytest.mark.parametrize("options", [{"l2": 0.1}, {"l2": 0}, {"l2": 0.1, "solver": "sgd"}])
@pytest.mark.parametrize("rows", [120, 40_000])
def test_a_frozen_parameter_is_kept_and_the_rest_is_fitted(classes, frozen, options, rows):
    x, y = sample(rows, 4, classes)
    model = new(classes=classes)
    before = getattr(model, frozen).requires_grad_(False).clone()
    sgd = {"batch_size": "full", "epochs": 60, "lr": 1.0, "momentum": 0.5} if "solver" in options else {}
    result = fit(model, x, y, init="zeros", **options, **sgd)
    assert torch.equal(getattr(model, frozen), before)

    def cost(free):
        parts = {"weight": free.reshape(model.out_features, -1), "bias": free, frozen: before.numpy()}
        return objective(x, y, **parts, l2=options["l2"])

    free = (model.bias if frozen == "weight" else model.weight).detach().flatten().numpy()
    assert result.objective == pytest.approx(cost(free), rel=1e-12)
    assert result.objective <= minimize(cost, free).fun * (1 + 1e-6)
    assert result.converged is not False


def test_a_frozen_bias_is_statsmodels_offset():
    model = new()
    model.bias.requires_grad_(False).fill_(1.5)
    assert fit(model, X, Y, l2=0).estimate is None  # which would give standard errors of another model
    peer = sm.Logit(Y.numpy(), X.numpy(), offset=np.full(120, 1.5)).fit(disp=0)
    np.testing.assert_allclose(model.weight.detach()[0], peer.params)


@solvers
def test_nothing_to_fit(solver):
    with pytest.raises(InputError, match="frozen"):
        fit(new().requires_grad_(False), X, Y, solver=solver)


@pytest.mark.parametrize("model", [nn.Linear(4, 1), nn.DataParallel(new())])
def test_another_module_is_told_what_is_wanted(model):
    with pytest.raises(InputError, match=r"must be an lr_torch\.LogisticRegression"):
        fit(model, X, Y)


@solvers
def test_a_fit_that_raises_leaves_the_model_as_it_was(solver):
    def interrupt(progress):
        if progress.step == 2:
            raise KeyboardInterrupt

    model = new()
    before = copy.deepcopy(flat(model))
    with pytest.raises(KeyboardInterrupt):
        fit(model, X, Y, solver=solver, init="zeros", callback=interrupt)
    with pytest.raises(InputError):
        fit(model, X * torch.nan, Y, solver=solver, init="zeros")
    with pytest.raises(FitError):
        fit(model, X, Y, solver="sgd", lr=1e4)
    assert np.array_equal(flat(model), before)


def test_fits_on_several_threads_leave_the_warning_filters_alone(monkeypatch):
    x = scipy.sparse.csr_array(X.numpy())
    (frozen := X.numpy().copy()).flags.writeable = False
    with monkeypatch.context() as patch:
        patch.delattr(warnings, "catch_warnings")  # which is not safe among threads
        results = []
        fits = [
            threading.Thread(target=lambda x=x: results.append(fit(new(), x, Y))) for x in (x, frozen) * 2
        ]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, fits))
    assert len(results) == 4
    with pytest.warns(FitWarning):
        fit(new(), X, Y, max_iter=1)


def test_sgd_finds_a_safe_rate_for_a_module_that_magnifies_its_rows():
    model = new()
    model.linear.register_forward_pre_hook(lambda _, inputs: 20 * inputs[0])
    result = fit(model, X, Y, solver="sgd", l2=0, init="zeros", epochs=200)
    assert result.objective < -sm.Logit(Y.numpy(), sm.add_constant(X.numpy())).fit(disp=0).llf / 120 + 0.05


def test_sgd_with_no_rate_learns_unscaled_columns_from_a_new_modules_weights():
    x, y = np.c_[[-3, -2, -1, 1, 2, 3], [3e4, 5e4, 7e4, 4e4, 6e4, 8e4]], [0, 0, 0, 1, 1, 1]
    torch.manual_seed(0)
    model = LogisticRegression(2)
    fit(model, x, y, solver="sgd")
    assert model.predict(x).tolist() == y


def test_sparse_rows_are_refused_for_a_module_that_works_on_them_first():
    with pytest.raises(InputError, match="dense"):
        fit(new(Shifted), scipy.sparse.csr_array(X.numpy()), Y, solver="sgd")
