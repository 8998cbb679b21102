"""Kinds of data at the edge of what float64 can tell apart."""

import warnings

import numpy as np
import pytest
import torch
from scipy import sparse, special

from lr_torch import LogisticRegression, fit


def fitted(x, y, **options):
    model = LogisticRegression(x.shape[1], int(y.max()) + 1, dtype=torch.float64)
    with warnings.catch_warnings(action="ignore"):
        return model, fit(model, x, y, init="zeros", **options)


def cost(x, y, weight, l2):
    """J with no intercept. The products are rounded one by one, so that equal ones cancel exactly."""
    logits = (x[:, None] * weight).sum(2)
    return -special.log_softmax(logits, 1)[np.arange(len(y)), y].mean() + l2 / 2 * (weight**2).sum()


def overlapping():
    """Rows whose class follows x0 - x1. The first four are of both classes."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 2))
    y = (x[:, 0] - x[:, 1] + rng.logistic(size=60) > 0).astype(int)
    y[:4] = 0, 1, 0, 1
    return x, y


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("code", [1e18, 1e30])
def test_huge_cells_that_tie_two_columns_do_not_hide_their_difference(code, layout):
    x, y = overlapping()
    x[:2] = code
    _, result = fitted(layout(x), y)
    assert result.objective - result.gap <= cost(x, y, np.array([[0, 0], [1, -1]]), result.l2) < 0.65


def test_huge_cells_that_tie_two_classes_do_not_hide_the_third():
    x, y = overlapping()
    y[4:][x[4:, 0] < -0.3] = 2
    x[:2, 0] = 1e18
    _, result = fitted(x, y)
    assert result.objective - result.gap <= cost(x, y, np.array([[1, 0], [1, 0], [-2, 0]]), result.l2) < 0.95


@pytest.mark.parametrize("code", [1e18, 1e30])
def test_huge_cells_that_hold_each_weight_at_zero_are_proved(code):
    x, y = overlapping()
    x[:2, 0] = x[2:4, 1] = code
    _, result = fitted(x, y)
    others = np.bincount(y[4:])  # the four rows are fitted by weights near 0, at a loss of log 2 or more each
    assert result.converged
    assert result.objective == pytest.approx((4 * np.log(2) - others @ np.log(others / 56)) / 60, rel=0.01)


@pytest.mark.parametrize(("dtype", "code"), [(np.float32, 1e12), (np.float64, 1e30)])
def test_huge_cells_at_the_end_of_many_sparse_rows_hide_nothing(dtype, code):
    rng = np.random.default_rng(0)
    x = 0.1 * rng.normal(size=(1500, 3000)) * (rng.random((1500, 3000)) < 0.04)
    x[:, :2] = rng.normal(size=(1500, 2))
    y = (x[:, 0] - x[:, 1] + rng.logistic(size=1500) > 0).astype(int)
    x[-2:], y[-2:] = 0, (0, 1)
    x[-2:, :2] = code
    _, result = fitted(sparse.csr_array(x.astype(dtype)), y, max_iter=15)
    difference = np.zeros((2, 3000))
    difference[1, :2] = 1, -1
    assert result.objective - result.gap <= cost(x, y, difference, result.l2) < 0.58


def test_wide_rows_of_huge_numbers_are_proved_for_many_classes():
    x = 1e20 * np.random.default_rng(0).normal(size=(20, 40))
    model, result = fitted(x, np.arange(20) % 3, max_iter=200)
    assert result.converged
    assert model.bias.abs().max() < 100
