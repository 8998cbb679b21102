from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn import config_context, linear_model, metrics
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, StratifiedKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from lr_torch import InputError
from lr_torch.estimator import LogisticClassifierCV
from tests.reference import sample

NAMES = np.array(["ant", "bee", "cat", "dog"])
COMMON = {"alphas": [1, 100, 10], "scoring": "neg_log_loss", "cv": 3}
Ours = partial(LogisticClassifierCV, **COMMON, tol=1e-13)
Peer = partial(linear_model.LogisticRegressionCV, **COMMON, solver="newton-cg", tol=1e-10, max_iter=1000)


def assert_alike(ours, peer, names=("alpha_", "l1_ratio_", "alphas_", "scores_", "coefs_paths_", "coef_")):
    for name in names:
        np.testing.assert_allclose(
            getattr(ours, name), getattr(peer, name), atol=1e-5, strict=True, err_msg=name
        )


@parametrize_with_checks([LogisticClassifierCV(alphas=[10, 0.1], cv=2, scoring="neg_log_loss")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scoring": None, "class_weight": "balanced"},
        {"scoring": "balanced_accuracy", "class_weight": {"bee": 3}, "fit_intercept": False},
        {"alphas": [1, 0]},
        {"alphas": 3, "refit": False},
        {"l1_ratios": (0, 0.5), "solver": "newton-cd-gram"},
        {"l1_ratios": (0.5, 0), "solver": "newton-cd-gram", "refit": False},
    ],
    ids=str,
)
def test_shared_names_mean_the_same(classes, options):
    x, y = sample(120, 4, classes)
    weight = np.linspace(0.5, 2, len(y))
    ours, peer = (kind(**options).fit(x, NAMES[y], weight) for kind in (Ours, Peer))
    assert_alike(ours, peer)
    assert ours.n_iter_.shape == peer.n_iter_.shape
    expected = peer.score(x, NAMES[y], sample_weight=weight)
    assert ours.score(x, NAMES[y], sample_weight=weight) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc"])
@pytest.mark.parametrize(
    "kind", [pd.DataFrame, sparse.csr_array, torch.tensor, lambda x: torch.tensor(x).to_sparse()]
)
def test_any_kind_of_x_agrees_with_a_grid_search(scoring, kind):
    x, y = sample(200, 30)
    ours = Ours(scoring=scoring).fit(kind(x), NAMES[y])
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10)
    search = GridSearchCV(peer, {"alpha": COMMON["alphas"]}, scoring=scoring, cv=3).fit(x, NAMES[y])
    np.testing.assert_allclose(ours.scores_.mean(0)[0], search.cv_results_["mean_test_score"], rtol=1e-5)
    assert ours.score(kind(x), NAMES[y]) == pytest.approx(search.score(x, NAMES[y]), rel=1e-5)


def test_the_defaults_are_the_peers():
    x, y = sample(120, 4)
    with pytest.warns(FutureWarning, match="'scoring' will change"):
        ours = LogisticClassifierCV().fit(x, y)
    peer = Peer(alphas=10, cv=None, scoring="accuracy").fit(x, y)
    assert_alike(ours, peer, ["scores_", "alphas_", "alpha_", "coef_"])
    assert ours.get_params().keys() == peer.get_params().keys() | {"device"}


def test_Cs_are_the_deprecated_inverse_of_alphas():
    x, y = sample(120, 4)
    with pytest.warns(FutureWarning, match="'Cs'"):
        ours = Ours(alphas=10, Cs=[np.inf, 0.3]).fit(x, y)
    peer = Peer(alphas=[0, 1 / 0.3]).fit(x, y)
    assert_alike(ours, peer)
    with pytest.warns(FutureWarning, match="Cs?_"):
        assert ours.Cs_.tolist() == [np.inf, 0.3] and ours.Cs_[peer.scores_.sum(0).argmax()] == ours.C_
    with pytest.warns(FutureWarning, match="'Cs'"):
        assert Ours(alphas=10, Cs=[np.inf]).fit(x, y).alpha_ == 0


@pytest.mark.parametrize("classes", [2, 3])
def test_the_legacy_layout(classes):
    x, y = sample(120, 4, classes)
    with pytest.warns(FutureWarning, match="use_legacy_attributes"):
        ours, peer = (kind(use_legacy_attributes=True).fit(x, NAMES[y]) for kind in (Ours, Peer))
    assert_alike(ours, peer, ["alpha_", "l1_ratio_"])
    assert ours.n_iter_.shape == peer.n_iter_.shape and ours.scores_.keys() == peer.scores_.keys()
    for label in peer.scores_:
        np.testing.assert_allclose(ours.scores_[label], peer.scores_[label], atol=1e-5)
        np.testing.assert_allclose(ours.coefs_paths_[label], peer.coefs_paths_[label], atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"alphas": 0},
        {"alphas": 0.5},
        {"alphas": [1, -1]},
        {"alphas": [np.nan]},
        {"Cs": [1]},
        {"l1_ratios": []},
        {"l1_ratios": [2]},
        {"cv": []},
        {"refit": "no"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Ours(**options).fit(*sample())


def test_a_failed_fit_leaves_the_estimator_as_it_was():
    x, y = sample()
    estimator = Ours().fit(x, y)
    before = estimator.predict_proba(x)
    with pytest.raises(ZeroDivisionError):
        estimator.set_params(scoring=lambda *_: 1 / 0).fit(*sample(columns=3, classes=3))
    assert np.array_equal(estimator.predict_proba(x), before)


def test_a_path_that_stops_short_warns():
    with pytest.warns(ConvergenceWarning, match="fold 0"):
        Ours(max_iter=1, refit=False).fit(*sample())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("refit", [True, False])
def test_a_fold_with_no_score_is_left_out(refit):
    x, y = sample(120, 20)
    splits = list(StratifiedKFold(3).split(x, y))
    of_one_class = np.arange(20, 120), np.flatnonzero(y[:20])
    options = {"scoring": "roc_auc", "alphas": [0.01, 1e4, 10], "refit": refit}
    with pytest.warns(UserWarning, match=r"folds \[0\] have no score"):
        ours = Ours(cv=[of_one_class, *splits], **options).fit(x, y)
    assert_alike(ours, Peer(cv=splits, **options).fit(x, y), ["alpha_", "coef_"])
    assert ours.alpha_ > 0.01
    with pytest.raises(InputError, match="No fold has a score"):
        Ours(cv=[of_one_class], **options).fit(x, y)


@pytest.mark.parametrize("scoring", ["neg_brier_score", "f1", "average_precision"])
def test_the_last_of_two_classes_is_the_positive_one(scoring):
    x, y = sample(120, 4)
    ours, peer = Ours(scoring=scoring).fit(x, NAMES[y]), Peer(scoring=scoring).fit(x, y)
    assert_alike(ours, peer)
    assert ours.score(x, NAMES[y]) == pytest.approx(peer.score(x, y))


def test_a_scorers_own_positive_class_wins():
    x, y = sample(120, 4)
    ours = Ours(scoring=metrics.make_scorer(metrics.f1_score, pos_label="ant")).fit(x, NAMES[y])
    assert_alike(ours, Peer(scoring="f1").fit(x, 1 - y), ["scores_"])


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("rare_rows", [1, 3])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_class_that_some_folds_lack(classes, rare_rows):
    x, y = sample(120, 4, classes)
    y[:rare_rows] = classes
    ours, peer = (kind(scoring="neg_brier_score", cv=5).fit(x, NAMES[y]) for kind in (Ours, Peer))
    assert_alike(ours, peer, ["scores_", "alpha_", "coef_"])


@pytest.mark.parametrize("classes", [2, 3])
def test_unshuffled_folds_of_sorted_classes(classes):
    y = np.arange(classes).repeat(10)
    x = sample(len(y))[0] + y[:, None]
    ours = Ours(cv=KFold(classes)).fit(x, y)
    np.testing.assert_allclose(ours.scores_, np.log(np.finfo(float).eps))  # a clipped probability of 0
    assert ours.coef_.any()


def test_torchs_default_device_is_not_used():
    x, y = sample()
    with torch.device("meta"):
        ours = Ours().fit(x, y)
    assert_alike(ours, Peer().fit(x, y))


def test_masks_are_as_indices():
    x, y = sample()
    mask = x[:, 0] > 0
    assert_alike(
        Ours(cv=[(mask, ~mask)]).fit(x, y), Peer(cv=[(mask.nonzero()[0], (~mask).nonzero()[0])]).fit(x, y)
    )


def test_a_splitter_gets_x_and_no_groups():
    class BySign:
        def split(self, X, y):
            yield np.flatnonzero(X[:, 0] > 0), np.flatnonzero(X[:, 0] <= 0)

    x, y = sample()
    assert_alike(Ours(cv=BySign()).fit(x, y), Peer(cv=list(BySign().split(x, y))).fit(x, y))


def test_groups_and_weights_go_by_metadata_routing():
    x, y = sample()
    groups, weight = np.arange(len(y)) % 7, np.arange(len(y)) % 3 / 2
    with config_context(enable_metadata_routing=True):
        for is_weighted in (False, True):
            scorer = metrics.get_scorer("neg_log_loss").set_score_request(sample_weight=is_weighted)
            options = {"cv": GroupKFold(3), "scoring": scorer}
            ours, peer = (kind(**options).fit(x, y, weight, groups=groups) for kind in (Ours, Peer))
            assert_alike(ours, peer)
    assert_alike(Ours(cv=GroupKFold(3)).fit(x, y, weight, groups=groups), peer)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        Ours().fit(x, y, colour=groups)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc"])
def test_whole_weights_are_repeated_rows(scoring):
    x, y = sample(120, 4)
    counts, folds = np.arange(120) % 4, np.arange(120) % 3

    def fitted(x, y, folds, weight=None):
        splits = [(folds != fold, folds == fold) for fold in range(3)]
        return Ours(cv=splits, scoring=scoring, class_weight="balanced").fit(x, y, weight)

    assert_alike(fitted(x, y, folds, counts), fitted(*(part.repeat(counts, 0) for part in (x, y, folds))))


def test_select_from_model_keeps_all_of_a_lassos_weights():
    selector = SelectFromModel(Ours(alphas=[8], l1_ratios=[1])).fit(*sample(200, 20))
    assert selector.get_support().tolist() == (selector.estimator_.coef_[0] != 0).tolist()


def test_array_api_dispatch_keeps_the_attributes_as_tensors():
    x, y = sample()
    peer = Peer().fit(x, y)
    with config_context(array_api_dispatch=True):
        ours = Ours().fit(torch.tensor(x), torch.tensor(y))
        assert ours.score(torch.tensor(x), torch.tensor(y)) == pytest.approx(peer.score(x, y))
    torch.testing.assert_close(ours.coefs_paths_, torch.tensor(peer.coefs_paths_), atol=1e-5, rtol=0)
