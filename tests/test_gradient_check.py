import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st

from lr_torch import FitError, InputError, LogisticRegression, check_gradients, closed_form, objective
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
        return reference.objective(x, y, theta[:, :3], theta[:, 3], 0.2, 0.1, row_weight)

    nudges = 1e-6 * np.eye(theta.size).reshape(-1, *theta.shape)
    expected = [(value(theta + nudge) - value(theta - nudge)) / 2e-6 for nudge in nudges]
    parts = closed_form.gradients(*map(torch.tensor, (x, y, row_weight, theta[:, :3], theta[:, 3])), 0.2, 0.1)
    np.testing.assert_allclose(torch.column_stack(parts).flatten(), expected, atol=1e-8)


@pytest.mark.parametrize("shift", [0, 1.7e9])
def test_a_gradient_near_zero_is_no_false_alarm(shift):
    x, y = sample(600, 600)[0] + shift, sample(600, 3)[1]
    model, _ = fitted(x, y)
    assert check_gradients(model, x, y) <= 1e-10


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e3])
def test_a_planted_wrong_gradient_is_caught(monkeypatch, classes, scale):
    true_losses = objective.losses

    def same_value_wrong_gradient(logits, y):
        return true_losses(logits + 1e-7 * (logits - logits.detach()), y)

    monkeypatch.setattr(objective, "losses", same_value_wrong_gradient)
    x, y = sample(classes=classes)
    torch.manual_seed(0)
    with pytest.raises(FitError, match="disagree"):
        check_gradients(LogisticRegression(5, classes), scale * x, y)


def test_a_planted_wrong_penalty_is_caught(monkeypatch):
    monkeypatch.setattr(objective.Penalty, "add_l2", lambda self, loss, w: loss + self.l2 * (w * w).sum())
    with pytest.raises(FitError, match="disagree"):
        check_gradients(LogisticRegression(5), *sample())


def test_nan_is_bad_input_not_a_mismatch():
    x, y = sample()
    x[7, 2] = np.nan
    with pytest.raises(InputError, match="row 7, column 2"):
        check_gradients(LogisticRegression(5), x, y)
