import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st

from lr_torch import FitError, InputError, LogisticRegression, check_gradients, closed_form, sgd
from lr_torch.objective import Block, Objective, likelihood_of
from tests import reference
from tests.reference import fitted, sample


@given(
    rows=st.integers(1, 60),
    columns=st.integers(1, 8),
    classes=st.integers(2, 5),
    scale=st.sampled_from([1e-6, 1, 50, 1e6]),
    l2=st.sampled_from([None, 0, 0.3]),
    l1=st.sampled_from([0, 0.1]),
    weighted=st.booleans(),
    bias=st.booleans(),
    sparse=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_autograd_agrees_with_the_closed_form(
    rows, columns, classes, scale, l2, l1, weighted, bias, sparse, seed
):
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    x, y = scale * random.standard_normal((rows, columns)), random.integers(classes, size=rows)
    weight = random.uniform(0.1, 5, rows) if weighted else None
    model = LogisticRegression(columns, classes, bias=bias)
    x = scipy.sparse.csr_array(x) if sparse else x
    assert check_gradients(model, x, y, sample_weight=weight, l2=l2, l1=l1) <= 1e-10


@pytest.mark.parametrize("classes", [2, 3])
def test_the_closed_form_matches_finite_differences(classes):
    x, y = sample(40, 3, classes)
    row_weight = np.linspace(1, 2, 40)
    theta = np.random.default_rng(0).standard_normal((1 if classes == 2 else classes, 4))

    def value(theta):
        return reference.objective(x, y, theta[:, :3], theta[:, 3], 0.2, 0, row_weight)

    nudges = 1e-6 * np.eye(theta.size).reshape(-1, *theta.shape)
    expected = [(value(theta + nudge) - value(theta - nudge)) / 2e-6 for nudge in nudges]
    block = Block(*map(torch.tensor, (x, y, row_weight / row_weight.sum())))
    objective = Objective(likelihood_of(classes), l2=0.2)
    parts = closed_form.gradients(torch.tensor(theta[:, :3]), torch.tensor(theta[:, 3]), objective, block)
    np.testing.assert_allclose(torch.column_stack(parts).flatten(), expected, atol=1e-8)


@pytest.mark.parametrize("shift", [0, 1.7e9])
def test_a_gradient_near_zero_is_no_false_alarm(shift):
    x, y = sample(600, 600)[0] + shift, sample(600, 3)[1]
    model, _ = fitted(x, y)
    assert check_gradients(model, x, y) <= 1e-10


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e3])
@pytest.mark.parametrize("slope", [-1, 1 + 1e-7])
def test_a_module_with_a_wrong_backward_pass_fails(classes, scale, slope):
    x, y = sample(classes=classes)
    torch.manual_seed(0)
    model = LogisticRegression(5, classes)
    model.linear.register_forward_hook(lambda _, __, z: z.detach() + slope * (z - z.detach()))
    with pytest.raises(FitError, match="disagree"):
        check_gradients(model, scale * x, y)


def test_a_subclass_whose_gradient_has_the_wrong_sign_fails():
    class Backwards(LogisticRegression):
        def logits(self, x):
            return 2 * super().logits(x).detach() - super().logits(x)

    with pytest.raises(FitError, match="disagree"):
        check_gradients(Backwards(5), *sample())


def test_a_fault_in_the_loops_own_gradient_fails_both_the_check_and_the_fit(monkeypatch):
    true = sgd.gradients
    monkeypatch.setattr(sgd, "gradients", lambda *given: (true(*given)[0], *(-g for g in true(*given)[1:])))
    with pytest.raises(FitError, match="disagree"):
        check_gradients(LogisticRegression(5), *sample())
    with pytest.raises(FitError, match="diverged"):
        fitted(*sample(), solver="sgd")


def test_a_planted_wrong_penalty_is_caught(monkeypatch):
    monkeypatch.setattr(Objective, "with_ridge", lambda self, loss, w, part: loss + self.l2 * (w * w).sum())
    with pytest.raises(FitError, match="disagree"):
        check_gradients(LogisticRegression(5), *sample())


def test_frozen_parameters_are_checked_too_and_stay_frozen():
    model = LogisticRegression(5).requires_grad_(False)
    assert check_gradients(model, *sample()) <= 1e-10
    assert not model.weight.requires_grad


def test_nan_is_bad_input_not_a_mismatch():
    x, y = sample()
    x[7, 2] = np.nan
    with pytest.raises(InputError, match="row 7, column 2"):
        check_gradients(LogisticRegression(5), x, y)


def test_a_hook_on_a_parameters_gradient_is_checked():
    model = LogisticRegression(5)
    model.weight.register_hook(torch.neg)
    with pytest.raises(FitError, match="disagree"):
        check_gradients(model, *sample())
