import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression as Peer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from lr_torch import LogisticRegression
from lr_torch.estimator import LogisticClassifier, LogisticClassifierCV
from tests.reference import T8_X, T8_Y, objective, peer_optimum, sample

NAMES = np.array(["ant", "bee", "cat"])


@parametrize_with_checks([LogisticClassifier(), LogisticClassifierCV(Cs=[0.1, 10], cv=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 0.02, "class_weight": "balanced"},
        {"class_weight": {"bee": 4}, "fit_intercept": False},
        {"C": 0.05, "l1_ratio": 0.6},
        {"C": np.inf},
    ],
)
def test_shared_names_mean_the_same(classes, options):
    x, y = sample(classes=classes)
    weight = np.linspace(0.5, 2, len(y))
    ours = LogisticClassifier(**options).fit(x, NAMES[y], weight)
    solver = "saga" if "l1_ratio" in options else "newton-cg"
    peer = Peer(solver=solver, tol=1e-11, max_iter=10_000, random_state=0, **options).fit(x, NAMES[y], weight)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.predict_proba(x), peer.predict_proba(x), atol=1e-6)
    np.testing.assert_allclose(ours.predict_log_proba(x), peer.predict_log_proba(x), atol=1e-5)
    assert ours.predict(x).tolist() == peer.predict(x).tolist()


def test_tensors_give_tensors_and_the_module_is_exposed():
    x, y = map(torch.tensor, sample(classes=3))
    estimator = LogisticClassifier().fit(x.float(), y)
    assert isinstance(estimator.module_, LogisticRegression)
    torch.testing.assert_close(estimator.predict_proba(x.float()), estimator.module_(x.float()))
    assert estimator.score(x, y) == (estimator.module_.predict(x.float()) == y).double().mean()


def test_float32_input_whose_weights_need_float64_gets_it():
    x, y = sample()
    x = (x + 3e5).astype(np.float32)
    estimator = LogisticClassifier().fit(x, y)
    assert objective(x, y, estimator.coef_, estimator.intercept_) <= peer_optimum(x, y) * (1 + 1e-6)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc"])
def test_cross_validation_agrees_with_a_grid_search_of_the_peer(scoring):
    x, y = sample(200, 30)
    grid = [0.001, 0.02, 0.3, 10]
    ours = LogisticClassifierCV(Cs=grid, scoring=scoring, tol=1e-12).fit(x, NAMES[y])
    peer = GridSearchCV(Peer(solver="newton-cholesky", tol=1e-10), {"C": grid}, scoring=scoring).fit(
        x, NAMES[y]
    )
    np.testing.assert_allclose(ours.scores_.mean(0), peer.cv_results_["mean_test_score"], rtol=1e-5)
    assert peer.best_params_["C"] == ours.C_
    np.testing.assert_allclose(ours.coef_, peer.best_estimator_.coef_, atol=1e-5)


def test_in_a_pipeline_under_grid_search():
    x, y = sample(200, 30)

    def search(estimator):
        pipeline = make_pipeline(StandardScaler(), estimator)
        return GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__C": [0.01, 1]}).fit(pd.DataFrame(x), y)

    ours, peer = search(LogisticClassifier()), search(Peer(tol=1e-10))
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], peer.cv_results_["mean_test_score"])


def test_a_spam_filter():
    mail = [
        "win a free prize now",
        "free money, claim now",
        "lunch at noon?",
        "notes from the meeting at noon",
    ]
    kinds = ["spam", "spam", "ham", "ham"]
    ours = make_pipeline(TfidfVectorizer(), LogisticClassifier()).fit(mail, kinds)
    peer = make_pipeline(TfidfVectorizer(), Peer(tol=1e-10)).fit(mail, kinds)
    new = ["claim your free prize", "meeting after lunch"]
    assert ours.predict(new).tolist() == ["spam", "ham"]
    np.testing.assert_allclose(ours.predict_proba(new), peer.predict_proba(new), atol=1e-7)


def test_the_summary_names_a_frames_columns():
    frame = pd.DataFrame(T8_X, columns=["dose"])
    estimator = LogisticClassifier(C=np.inf).fit(frame, T8_Y)
    # With one indicator the model is saturated, so the sandwich errors equal the usual ones.
    for summary in (estimator.summary(), estimator.summary(frame, T8_Y, robust=True)):
        assert summary.table["term"] == ["intercept", "dose"]
        assert summary.table["std_err"] == pytest.approx([1.154701, 1.632993], abs=1e-6)


def test_separation_is_a_convergence_warning_that_names_the_column():
    with pytest.warns(ConvergenceWarning, match="dose"):
        LogisticClassifier(C=np.inf).fit(pd.DataFrame({"dose": [-2.0, -1, 1, 2]}), [0, 0, 1, 1])


def test_a_warm_start_goes_on_from_the_last_fit():
    x, y = sample(3000, 100)
    estimator = LogisticClassifier(warm_start=True)
    cold = estimator.fit(x, y).n_iter_[0]
    assert estimator.fit(x, y).n_iter_[0] < cold
    assert estimator.set_params(fit_intercept=False).fit(x + 3, y).intercept_ == 0


def test_autocast_does_not_reach_the_probabilities():
    x, y = sample()
    estimator = LogisticClassifier().fit(x.astype(np.float32), y)
    with torch.autocast("cpu"):
        inside = estimator.predict_proba(x)
    assert np.array_equal(inside, estimator.predict_proba(x))
