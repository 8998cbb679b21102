"""More columns than rows. Dense rows are fitted in their span, and sparse ones as they are."""

from copy import deepcopy

import numpy as np
import pytest
import scipy.sparse
import torch
from sklearn.linear_model import LogisticRegression as Peer
from sklearn.model_selection import cross_val_score

from lr_torch import FitWarning, LogisticRegression, fit
from lr_torch.estimator import LogisticClassifierCV
from lr_torch.solvers.exact import row_space
from tests.reference import fitted, labels_for, objective, peer_optimum, sample, weights_of

pytestmark = pytest.mark.filterwarnings(
    "error::lr_torch.FitWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)
both = pytest.mark.parametrize("classes", [2, 4])
KINDS = {
    "plain": lambda x: x,
    "unscaled": lambda x: (x + 3) * np.logspace(-2, 2, x.shape[1]),
    "far from zero": lambda x: x + 2000,
    "random walks": lambda x: x.cumsum(1),
    "repeated rows": lambda x: np.vstack([x[:60], x[:20]]),
    "a row of zeros": lambda x: np.vstack([0 * x[:1], x[1:]]),
    "rank five": lambda x: x[:, :5] @ x[:5],
}


def assert_optimal(model, x, y, row_weight=None, intercept=True):
    """The optimum lies in the span of the rows, where the peer can afford Newton's method."""
    in_span = np.linalg.qr((x.astype(float) - intercept * x.mean(0)).T, mode="r").T
    best = peer_optimum(in_span, y, row_weight, intercept)
    assert objective(x, y, *weights_of(model), row_weight=row_weight) <= best * (1 + 1e-6)


@both
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("kind", KINDS)
def test_the_optimum(kind, form, classes):
    x, y = sample(80, 3000, classes)
    x = KINDS[kind](x).astype(np.float32)
    assert_optimal(fitted(form(x), y, dtype=torch.float32)[0], x, y)


@both
@pytest.mark.parametrize("intercept", [True, False])
def test_row_weights_in_float32(classes, intercept):
    x, y = sample(80, 3000, classes)
    x, weight = x.astype(np.float32), np.arange(80) % 4
    model, _ = fitted(x, y, dtype=torch.float32, bias=intercept, sample_weight=weight)
    assert_optimal(model, x, y, weight, intercept)


@pytest.mark.parametrize("classes", [3, 4])
def test_a_slow_fit_does_not_stop_early(classes, monkeypatch):
    """Rows that repeat with other labels hold all the curvature, and hide the flat directions."""
    monkeypatch.setattr(row_space, "_MOST_PASSES", 0)  # as if there were too many rows for their span
    random = np.random.default_rng(1)
    factors = random.standard_normal((300, 300)) * np.arange(1, 301) ** -0.7
    x = 0.5 * factors @ random.standard_normal((300, 4000)) + random.standard_normal((300, 4000))
    y = labels_for(factors[:, :10], classes, strength=3)
    x[100:150] = x[:50]
    x = x.astype(np.float32)
    assert_optimal(fitted(x, y, dtype=torch.float32)[0], x, y)


@both
def test_each_step_is_shown_and_owes_nothing_to_held_out_rows(classes):
    x, y = sample(80, 3000, classes)
    kept = np.arange(80) % 5 > 0

    def path(x, y):
        model, steps = LogisticRegression(3000, classes, dtype=torch.float64), []
        result = fit(
            model,
            x,
            y,
            sample_weight=kept,
            init="zeros",
            callback=lambda _: steps.append(deepcopy(weights_of(model))),
        )
        return steps, result.history

    steps, history = path(x, y)
    assert len(history) > 3
    assert [objective(x[kept], y[kept], *step) for step in steps] == pytest.approx(history, rel=1e-9)
    assert path(np.where(kept[:, None], x, 7), np.where(kept, y, 0))[1] == history


def test_an_iteration_limit():
    x, y = sample(80, 3000)
    with pytest.warns(FitWarning, match="all 1 iterations"):
        model, result = fitted(x, y, max_iter=1)
    assert result.converged is False and len(result.history) == 2
    assert result.objective == pytest.approx(objective(x, y, *weights_of(model)))


@both
def test_cross_validation(classes):
    x, y = sample(80, 2000, classes)
    x[:, :50] += y[:, None]
    ours = LogisticClassifierCV(alphas=[1e4, 1e2, 1], cv=3, scoring="neg_log_loss")
    ours.fit(x.astype(np.float32), y)
    peers = [Peer(alpha=alpha, solver="newton-cg", tol=1e-10) for alpha in ours.alphas_]
    expected = [cross_val_score(peer, x, y, cv=3, scoring="neg_log_loss") for peer in peers]
    np.testing.assert_allclose(ours.scores_[:, 0].T, expected, rtol=2e-3)
