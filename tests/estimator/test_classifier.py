import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression as Peer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from lr_torch import InputError, LogisticRegression
from lr_torch.estimator import LogisticClassifier
from tests.reference import T8_X, T8_Y, objective, peer_optimum, sample

NAMES = np.array(["ant", "bee", "cat"])


@parametrize_with_checks([LogisticClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 50, "class_weight": "balanced"},
        {"class_weight": {"bee": 4}, "fit_intercept": False},
        {"alpha": 20, "l1_ratio": 0.6},
        {"alpha": 0},
        {"alpha": np.float32(4), "l1_ratio": np.float32(0.5)},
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


def test_in_a_pipeline_under_grid_search():
    x, y = sample(200, 30)

    def search(estimator):
        pipeline = make_pipeline(StandardScaler(), estimator)
        return GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__alpha": [100, 1]}).fit(pd.DataFrame(x), y)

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
    estimator = LogisticClassifier(alpha=0).fit(frame, T8_Y)
    # With one indicator the model is saturated, so the sandwich errors equal the usual ones.
    for summary in (estimator.summary(), estimator.summary(frame, T8_Y, robust=True)):
        assert summary.table["term"] == ["intercept", "dose"]
        assert summary.table["std_err"] == pytest.approx([1.154701, 1.632993], abs=1e-6)


def test_separation_is_a_convergence_warning_that_names_the_column():
    with pytest.warns(ConvergenceWarning, match="dose"):
        LogisticClassifier(alpha=0).fit(pd.DataFrame({"dose": [-2.0, -1, 1, 2]}), [0, 0, 1, 1])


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


def test_C_is_the_deprecated_inverse_of_alpha():
    x, y = sample()
    with pytest.warns(FutureWarning, match="alpha=1/C") as caught:
        old = LogisticClassifier(C=0.1).fit(x, y)
    assert caught[0].filename == __file__
    np.testing.assert_allclose(old.coef_, Peer(alpha=10, tol=1e-12).fit(x, y).coef_, atol=1e-7)


def test_the_peers_parameters_are_all_accepted():
    x, y = sample()
    options = Peer(solver="saga", random_state=0, verbose=1).get_params() | {"tol": None}
    estimator = LogisticClassifier(**options).fit(x, y)
    assert np.array_equal(estimator.coef_, LogisticClassifier().fit(x, y).coef_)
    assert estimator.solver_ == "saga"


@pytest.mark.parametrize("options", [{"dual": False}, {"intercept_scaling": 2}, {"solver": "liblinear"}])
def test_what_the_peer_deprecates_warns(options):
    with pytest.warns(FutureWarning, match="deprecated"):
        LogisticClassifier(**options).fit(*sample())


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": -1},
        {"alpha": np.inf},
        {"alpha": "1"},
        {"C": 0},
        {"C": 2, "alpha": 2},
        {"l1_ratio": 1.5},
        {"tol": -1},
        {"max_iter": 1.5},
        {"solver": "sgd"},
        {"fit_intercept": "no"},
        {"class_weight": {0: -1}},
        {"class_weight": {"0": 2}},
        {"class_weight": [1, 2]},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        LogisticClassifier(**options).fit(*sample())


def test_a_failed_fit_leaves_the_estimator_as_it_was():
    x, y = sample()
    bad, other_labels = sample(columns=7, classes=3)
    good = bad.copy()
    bad[5, 2] = np.nan
    estimator = LogisticClassifier(warm_start=True)
    with pytest.raises(InputError, match="row 5, column 2"):
        estimator.fit(bad, other_labels)
    with pytest.raises(NotFittedError):
        estimator.predict(good)

    before, result = estimator.fit(x, y).predict_proba(x), estimator.result_
    with pytest.raises(InputError):
        estimator.fit(pd.DataFrame(bad).add_prefix("x"), other_labels)
    with warnings.catch_warnings(action="error"), pytest.raises(ConvergenceWarning):
        estimator.set_params(max_iter=1).fit(good, NAMES[other_labels])
    assert np.array_equal(estimator.predict_proba(x), before)
    assert estimator.result_ is result and estimator.classes_.tolist() == [0, 1]


def test_a_refit_leaves_the_earlier_arrays_alone():
    x, y = sample()
    estimator = LogisticClassifier(warm_start=True)
    path = [(estimator.set_params(alpha=alpha).fit(x, y).coef_, estimator.intercept_) for alpha in (100, 1)]
    peer = Peer(alpha=100, tol=1e-12).fit(x, y)
    np.testing.assert_allclose(path[0][0], peer.coef_, atol=1e-7)
    np.testing.assert_allclose(path[0][1], peer.intercept_, atol=1e-7)


def test_weights_can_be_swapped_out_and_back():
    x, y = sample()
    estimator = LogisticClassifier(fit_intercept=False).fit(x, y)
    kept, logits = estimator.coef_, estimator.decision_function(x)
    assert estimator.module_.linear.bias is None
    estimator.coef_, estimator.intercept_ = np.zeros((1, 5)), np.array([2.0])
    assert (estimator.decision_function(x) == 2).all()
    assert (estimator.module_.logits(torch.tensor(x)) == 2).all()
    estimator.coef_, estimator.intercept_ = kept, 0.0
    assert np.array_equal(estimator.decision_function(x), logits)


@pytest.mark.parametrize(
    ("name", "value"), [("coef_", [[7.0]]), ("coef_", np.ones((3, 5))), ("intercept_", [1, 2])]
)
def test_weights_of_the_wrong_shape_are_refused(name, value):
    x, y = sample()
    estimator = LogisticClassifier().fit(x, y)
    setattr(estimator, name, value)
    with pytest.raises(InputError, match=name):
        estimator.predict(x)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_model_can_be_set_without_a_fit(classes):
    x, y = sample(classes=classes)
    peer, estimator = Peer().fit(x, NAMES[y]), LogisticClassifier()
    estimator.classes_, estimator.coef_, estimator.intercept_ = peer.classes_, peer.coef_, peer.intercept_
    np.testing.assert_allclose(estimator.predict_proba(x), peer.predict_proba(x))
    assert estimator.predict(x).tolist() == peer.predict(x).tolist()


def test_the_module_shares_the_weights_after_pickling_too():
    x, y = sample()
    estimator = LogisticClassifier().fit(x, y)
    assert estimator.module_ is estimator.module_
    for one in (pickle.loads(pickle.dumps(estimator)), estimator):
        one.module_.linear.weight.detach().zero_()
        one.intercept_[:] = 3
        assert (one.decision_function(x) == 3).all() and one.module_.linear.bias.item() == 3


def test_sparsify_and_densify():
    x, y = sample(classes=3)
    estimator = LogisticClassifier(alpha=20, l1_ratio=1).fit(x, y)
    coef, expected = estimator.coef_, estimator.predict_proba(x)
    assert estimator.sparsify().coef_.nnz == np.count_nonzero(coef) < coef.size
    np.testing.assert_allclose(estimator.predict_proba(sparse.csr_array(x)), expected)
    assert np.array_equal(estimator.densify().coef_, coef)


def test_select_from_model_keeps_all_of_a_lassos_weights():
    x, y = load_breast_cancer(return_X_y=True)
    selector = SelectFromModel(LogisticClassifier(l1_ratio=1)).fit(StandardScaler().fit_transform(x), y)
    assert selector.get_support().sum() == 16


def test_threads_leave_the_warning_filters_alone():
    x, y = sample()
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: LogisticClassifier().fit(x, y).predict(x), range(24)))
    assert warnings.filters == before


def test_a_fit_leaves_torchs_seed_alone():
    state = torch.get_rng_state()
    LogisticClassifier().fit(*sample())
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_whole_weights_are_repeated_rows(class_weight):
    x, y = sample(classes=3)
    counts = np.arange(len(y)) % 4
    weighted = LogisticClassifier(class_weight=class_weight).fit(x, y, counts)
    repeated = LogisticClassifier(class_weight=class_weight).fit(x.repeat(counts, 0), y.repeat(counts))
    np.testing.assert_allclose(weighted.predict_proba(x), repeated.predict_proba(x), atol=1e-8)


@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize("absent", [0, 1])
def test_a_class_of_no_weight_keeps_its_column(classes, absent):
    x, y = sample(classes=classes)
    options = {"alpha": 10, "class_weight": {absent: 0}}
    estimator = LogisticClassifier(**options, warm_start=True).fit(x, y).fit(x, y)
    peer = Peer(**options, tol=1e-10, max_iter=1000).fit(x, y)
    np.testing.assert_allclose(estimator.predict_proba(x), peer.predict_proba(x), atol=1e-6)
    assert estimator.predict_proba(1000 * x)[:, absent].max() < 1e-15


def test_bagging_with_a_rare_class():
    x, y = sample(60)
    y[:2] = 2
    bag = BaggingClassifier(LogisticClassifier(), 20, random_state=0).fit(x, y)
    assert any(member.predict_proba(x)[:, 2].max() < 1e-15 for member in bag.estimators_)
    peer = BaggingClassifier(Peer(tol=1e-10, max_iter=1000), 20, random_state=0).fit(x, y)
    np.testing.assert_allclose(bag.predict_proba(x), peer.predict_proba(x), atol=1e-5)


def test_the_summary_leaves_out_a_class_of_no_weight():
    x, y = np.vstack([T8_X, [[5.0]]]), np.append(T8_Y + 1, 0)
    estimator = LogisticClassifier(alpha=0).fit(x, y, y > 0)
    for summary in (estimator.summary(), estimator.summary(x, y, y > 0, robust=True)):
        assert summary.table["coef"] == pytest.approx([-np.log(3), np.log(9)])
        assert summary.table["std_err"] == pytest.approx([1.154701, 1.632993], abs=1e-6)


def test_firth_adds_a_half_to_each_cell():
    estimator = LogisticClassifier(firth=True).fit(T8_X, T8_Y)
    assert estimator.coef_.item() == pytest.approx(2 * np.log(3.5 / 1.5))


def test_no_iterations_leave_the_start():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        estimator = LogisticClassifier(max_iter=0).fit(*sample())
    assert estimator.n_iter_ == 0 and not estimator.coef_.any()
    with pytest.raises(InputError, match="no summary"):
        estimator.summary()


def test_float64_rows_are_not_rounded_for_a_float32_model():
    x, y = sample()
    estimator = LogisticClassifier().fit(x.astype(np.float32), y)
    np.testing.assert_allclose(
        estimator.decision_function(x), x @ estimator.coef_[0] + estimator.intercept_, rtol=1e-12
    )


def test_large_integers_in_a_tensor_keep_their_digits():
    x, y = sample()
    small = (10 * x).astype(int)
    large = torch.tensor(small + 10**9)
    expected = Peer(tol=1e-10).fit(small, y).predict_proba(small)
    np.testing.assert_allclose(LogisticClassifier().fit(large, y).predict_proba(large), expected, atol=1e-6)


def test_a_masked_value_is_refused():
    x, y = sample()
    with pytest.raises(InputError, match="masked"):
        LogisticClassifier().fit(np.ma.masked_greater(x, 2), y)


def test_array_api_dispatch_keeps_the_attributes_as_tensors():
    x, y = map(torch.tensor, sample())
    with config_context(array_api_dispatch=True):
        estimator = LogisticClassifier().fit(x, y)
        torch.testing.assert_close(
            estimator.predict(x), (x @ estimator.coef_[0] + estimator.intercept_ > 0).long()
        )
