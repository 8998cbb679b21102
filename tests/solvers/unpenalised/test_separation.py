import warnings

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from lr_torch import FitWarning, LogisticRegression, fit
from lr_torch.rows.terms import Term
from lr_torch.solvers.unpenalised.separation import search, verdict
from lr_torch.summary.inference import summarise


def fitted(x, y, bias=True, **options):
    x, y = np.asarray(x, float).reshape(len(y), -1), np.asarray(y, int)
    model = LogisticRegression(x.shape[1], int(y.max()) + 1, bias=bias, dtype=torch.float64)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FitWarning)
        result = fit(model, x, y, l2=0.0, init="zeros", **options)
    assert len(caught) == (not result.converged)
    assert model.linear.weight.isfinite().all()
    return model, result


def noisy(count=200, width=4):
    random = np.random.default_rng(0)
    x = random.normal(size=(count, width))
    return x, x[:, 0] + random.logistic(size=count) > 0


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1.7e9)])
def test_complete_separation(scale, offset):
    _, result = fitted(np.array([-2, -1, 1, 2]) * scale + offset, [0, 0, 1, 1])
    assert (result.converged, result.separating) == (False, (0,))
    for words in ("No finite fit", "by x (complete", "fit.firth", "fit.l2"):
        assert words in result.message


def test_a_tie_on_the_boundary_is_quasi_complete():
    _, result = fitted([-2, -1, 0, 0, 1, 2], [0, 0, 0, 1, 1, 1])
    assert result.separating == (0,) and "quasi-complete" in result.message


@pytest.mark.parametrize(("count", "ones"), [(100, 3), (50_000, 1)])
def test_a_rare_indicator(count, ones):
    x, y = noisy(count)
    x[:, 2] = np.isin(np.arange(count), np.flatnonzero(y)[:ones])
    model, result = fitted(x, y)
    assert result.separating == (2,)
    assert [value is None for value in summarise(model, result).table["coef"]] == [0, 0, 0, 1, 0]


@pytest.mark.parametrize("max_iter", [1, 2000])
def test_a_combination_is_named_without_the_noise(max_iter):
    x, _ = noisy(width=8)
    assert fitted(x, x[:, 1] - x[:, 6] > 0.3, max_iter=max_iter)[1].separating == (1, 6)


def test_every_cause_is_named():
    x, y = noisy(width=7)
    positive, negative = np.flatnonzero(y), np.flatnonzero(~y)
    x[:, 1:3] = 0
    x[positive[:3], 1] = x[negative[:2], 2] = 1
    x[:, 5] = x[:, 4]
    x[positive[10:14], 5] += 1
    assert fitted(x, y)[1].separating == (1, 2, 4, 5)


def test_two_columns_that_each_separate_are_both_named():
    x, y = noisy()
    x[:, 1] += 10 * y
    x[:, 3] -= 10 * y
    assert fitted(x, y)[1].separating == (1, 3)


@pytest.mark.parametrize("level", [0, 1])
def test_only_the_pure_level_of_two_is_named(level):
    terms = [Term(f"g={name}", "g", is_level=True, is_reference=name == "a") for name in "ab"]
    x = np.eye(2)[[level] * 3 + [1 - level] * 4]
    assert fitted(x, [1, 1, 1, 0, 1, 0, 1], names=terms)[1].separating == (level,)


def test_a_class_missing_from_one_level_leaves_the_other_estimates():
    x, _ = noisy(300, 2)
    y = np.arange(300) % 3
    x[:, 1] = (x[:, 1] > 0) & (y != 2)
    model, result = fitted(x, y)
    assert result.separating == (1,)
    assert [value is None for value in summarise(model, result).table["coef"]] == [0, 0, 0, 0, 0, 1]


def test_sectors_are_separated_although_no_class_is_from_the_rest():
    angle = np.radians(np.arange(5, 360, 10))
    x = np.concatenate([radius * np.c_[np.cos(angle), np.sin(angle)] for radius in (0.1, 3)])
    _, result = fitted(x, np.tile(np.arange(36) // 12, 2))
    assert result.separating == (0, 1) and "(complete" in result.message


def test_without_an_intercept_the_boundary_passes_through_zero():
    assert fitted([1, 2, 3, 4], [0, 0, 1, 1], bias=False)[1].converged
    assert fitted([-1, 0, 0, 4], [0, 0, 1, 1], bias=False)[1].separating == (0,)


def test_a_row_counts_however_small_its_weight_unless_that_is_zero():
    x, y = [-2, -1, 1, 2, 3], [0, 0, 1, 1, 0]
    assert fitted(x, y, sample_weight=[1, 1, 1, 1, 0])[1].separating == (0,)
    assert fitted(x, y, sample_weight=[1, 1, 1, 1, 1e-9])[1].converged


@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9])
def test_the_thinnest_overlap_is_no_alarm(gap):
    model, result = fitted([-1, gap, -gap, 1], [0, 0, 1, 1])
    slope = model.linear.weight.item()
    assert result.converged
    assert 1 / (1 + np.exp(slope)) == pytest.approx(
        gap / (1 + np.exp(-slope * gap)), rel=1e-6
    )  # the score is 0


@pytest.mark.parametrize("far", [1e4, 1e9, 1e12])
def test_a_far_outlier_on_its_own_side_changes_nothing(far):
    x, y = noisy()
    model, result = fitted(np.r_[x, [[far, 0, 0, 0]]], np.r_[y, 1])
    assert result.converged
    torch.testing.assert_close(model.linear.weight, fitted(x, y)[0].linear.weight)


@pytest.mark.parametrize("classes", [2, 3])
def test_strong_effects_are_cleared_without_a_linear_program(classes, monkeypatch):
    monkeypatch.delattr(search, "_separate_most")
    x, _ = noisy(5000)
    y = (60 * x[:, :classes] + np.random.default_rng(1).gumbel(size=(5000, classes))).argmax(1)
    model, result = fitted(x, y)
    assert result.converged and model.linear.weight.abs().max() > 30


def test_a_question_too_large_to_settle_is_not_called_converged(monkeypatch):
    monkeypatch.setattr(verdict, "MAX_DIMENSIONS", 2)
    x, _ = noisy()
    _, result = fitted(x, x[:, 0] + x[:, 1] > 0, max_iter=1)
    assert (result.converged, result.separating) == (False, ())


def separable_pairs(x, y):
    """By one linear program on every pair of a row and a rival class."""
    classes = np.eye(y.max() + 1)
    z = np.c_[np.ones(len(x)), x]
    a = np.array(
        [
            np.kron(classes[own] - rival, row)
            for row, own in zip(z, y, strict=True)
            for rival in classes
            if not rival[own]
        ]
    )
    count, size = a.shape
    bounds = [(None, None)] * size + [(0, 1)] * count
    return round(
        -linprog([0] * size + [-1] * count, np.c_[-a, np.eye(count)], np.zeros(count), bounds=bounds).fun
    )


@settings(max_examples=80)
@given(st.integers(0, 2**32), st.sampled_from([2, 3]), st.sampled_from([1, 2000]))
def test_the_verdict_is_that_of_a_linear_program(seed, classes, max_iter):
    random = np.random.default_rng(seed)
    count, width = random.integers(6, 50), random.integers(1, 5)
    x = random.integers(0, random.choice([2, 3, 30], width), (count, width))
    logits = (x - x.mean(0)) / (x.std(0) + 0.1) @ random.normal(scale=2, size=(width, classes))
    y = (logits + random.gumbel(size=logits.shape)).argmax(1)
    assume(len(set(y)) == classes)
    _, result = fitted(x, y, max_iter=max_iter)
    separable = separable_pairs(x, y)
    assert bool(result.separating) == (separable > 0)
    assert max_iter == 1 or result.converged == (separable == 0)
    assert ("(complete" in result.message) == (separable == count * (classes - 1))
    assert separable_pairs(x[:, list(result.separating)], y) == separable
