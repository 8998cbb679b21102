"""`gap` bounds the distance from the optimum, and `converged` means that it is within the tolerance."""

import warnings
from functools import cache

import numpy as np
import pytest
import scipy.sparse
import torch

from lr_torch import FitWarning, LogisticRegression, fit
from lr_torch.solvers.exact.problem import Problem
from lr_torch.solvers.progress import Stop
from tests import hard_problems
from tests.reference import fitted, flat, objective, peer_optimum, sample, weights_of

pytestmark = pytest.mark.filterwarnings("error::lr_torch.FitWarning")

# Every family four times, and then seeds whose huge cells tie classes together or need a careful rounding.
SEEDS = [*range(64), 80, 163, 368, 431, 434, 784, 975, 1133, 1152, 2099]


@cache
def optimum(seed):
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return hard_problems.optimum(hard_problems.problem(seed))


def attempt(problem, **options):
    """The result, and J at the returned weights in extended precision."""
    torch.manual_seed(0)
    model = LogisticRegression(problem.x.shape[1], problem.num_classes, dtype=getattr(torch, problem.dtype))
    x = scipy.sparse.csr_array(problem.x) if problem.sparse else problem.x
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        result = fit(
            model, x, problem.y, sample_weight=problem.sample_weight, l2=problem.l2, l1=problem.l1, **options
        )
    return result, hard_problems.objective(problem, *weights_of(model))


@pytest.mark.parametrize("seed", SEEDS)
def test_hard_problems_are_proved_unless_the_dtype_cannot_hold_them(seed):
    result, value = attempt(hard_problems.problem(seed))
    best = optimum(seed)
    assert result.gap >= value - best.objective - 1e-11 * value
    assert result.converged == (result.gap <= 1e-6 * result.objective)
    if best.sure and best.representable:
        assert result.converged
    else:
        assert result.converged or result.stop is Stop.NEEDS_FLOAT64


@pytest.mark.parametrize("seed", range(32))
@pytest.mark.parametrize("options", [{"max_iter": 1}, {"max_iter": 4}, {"tol": 0.03}])
def test_a_fit_cut_short_never_understates_its_distance(seed, options):
    result, value = attempt(hard_problems.problem(seed), **options)
    assert value - optimum(seed).objective - 1e-11 * value <= result.gap <= result.objective


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("scale", [1, 1e4])
def test_the_bound_of_a_fit_cut_short_is_near_the_truth(classes, scale):
    x, y = sample(20_000, 20, classes)
    x = scale * x + 3
    with pytest.warns(FitWarning, match="max_iter"):
        _, result = fitted(x, y, max_iter=2 if classes == 2 else 5, tol=1e-14)
    distance = result.objective - peer_optimum(x, y)
    assert 0 < distance <= result.gap <= 100 * distance


def test_sgd_and_firth_claim_no_proof():
    assert fitted(*sample(), solver="sgd")[1].gap is None
    assert fitted(*sample(), firth=True)[1].gap is None


@pytest.mark.parametrize(
    ("huge", "options", "best"), [(9999999999999, {}, 0.3217071957), (999999999, {"tol": 1e-6}, 0.3217072003)]
)
def test_a_dozen_rows_with_two_huge_cells(huge, options, best):
    x = np.c_[[1, 2, 3, 4, 5, 6, 7, 8, 9, huge, 5, 5], [9, 7, 8, 4, 5, 3, 2, 4, 1, 3, huge, 5]].astype(float)
    model, result = fitted(x, np.array([0, 0, 0, 1, 0, 1, 1, 1, 1, 1, 1, 0]), init="zeros", **options)
    assert result.objective == pytest.approx(best, abs=1e-10)
    assert flat(model)[0, [0, 2]] == pytest.approx([0.86291199, -4.31456], rel=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_twelve_codes_for_unknown_among_many_rows(seed):
    x, y = sample(4400, 30, seed=seed)
    random = np.random.default_rng(seed)
    x[random.integers(4400, size=12), random.integers(30, size=12)] = 99999999
    problem = hard_problems.Problem(x, y, np.ones(4400), 2, 1 / 4400, 0, "float64", False, "")
    best, (result, value) = hard_problems.optimum(problem), attempt(problem)
    assert best.sure and result.converged and value <= best.objective * (1 + 1e-6)


@pytest.mark.parametrize("huge", [1e14, 1e40])
def test_one_huge_cell_is_no_separation(huge):
    x = np.array([1, 2, 3, 4, 5, 6, huge])[:, None]
    model, result = fitted(x, np.array([0, 0, 1, 0, 1, 1, 1]), l2=0, init="zeros")
    assert result.objective == pytest.approx(0.35399812, abs=1e-8)
    assert flat(model)[0] == pytest.approx([1.21403, -4.24910], abs=1e-5)


def test_firths_fit_finds_the_better_of_two_optima():
    x, y = np.r_[1.0:17, 99][:, None], np.array([0] * 7 + [1, 0] + [1] * 8)
    assert flat(fitted(x, y, firth=True)[0])[0] == pytest.approx([0.6693, -5.6893], abs=1e-4)


def test_sparse_rows_far_from_zero():
    x, y = np.arange(1.0, 7)[:, None], np.array([0, 0, 1, 0, 1, 1])
    _, result = fitted(scipy.sparse.csr_array(1.7e9 + x), y, init="zeros")
    assert result.objective == pytest.approx(peer_optimum(x, y), rel=1e-9)


@pytest.mark.parametrize("shape", [(20, 100), (80, 3000)])
def test_separable_wide_rows_scaled_by_1e20(shape):
    x, y = sample(*shape)
    model, result = fitted(1e20 * x, y, init="zeros")
    # J is then nearly all penalty. No weights that reach their margins can be much shorter than these.
    weight, bias = weights_of(model)
    assert result.gap <= 1e-6 * result.objective < 1e-40
    for factor in (0.999, 1.001):
        margins = (2 * y - 1) * (1e20 * x @ weight[0] + bias) * factor
        assert np.exp(-margins).mean() + factor**2 * (weight**2).sum() / (2 * len(y)) > result.objective


@pytest.mark.parametrize("options", [{}, {"l1": 0.01}, {"l2": "cv", "folds": 2}])
def test_the_work_follows_the_sparse_columns_in_use(options, monkeypatch):
    x, y = sample(60, 3)
    columns = np.tile([1, 70_000, 499_999], 60)
    wide = scipy.sparse.csr_array((x.ravel(), columns, 3 * np.arange(61)), (60, 500_000))
    widths, at = set(), Problem.at
    monkeypatch.setattr(Problem, "at", lambda self, theta: (widths.add(theta.shape[1]), at(self, theta))[1])
    model, result = fitted(wide, y, init="zeros", **options)
    assert widths == {4} and model.weight.count_nonzero() <= 3
    weight, bias = weights_of(model)
    assert objective(x, y, weight[:, columns[:3]], bias, result.l2, result.l1) == pytest.approx(
        result.objective
    )
    assert result.objective == pytest.approx(fitted(x, y, **options)[1].objective)
