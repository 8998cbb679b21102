"""Weights, scorers and bad input on a GPU. tests/test_devices.py has the plain fits."""

from functools import partial

import pytest
import torch

from lr_torch import InputError
from lr_torch.estimator import LogisticClassifier, LogisticClassifierCV
from tests.reference import sample


@pytest.mark.parametrize(
    "make",
    [
        partial(LogisticClassifier, class_weight={0: 0, 1: 2}),
        partial(LogisticClassifierCV, alphas=[10, 1], cv=2, scoring="neg_brier_score"),
    ],
    ids=["a class of no weight", "a scorer"],
)
def test_weighted_tensors_give_the_cpus_answer(gpu, make):
    x, y = sample(60, 3, classes=3)
    x, y, weight = torch.tensor(x).float(), torch.tensor(y), torch.linspace(1, 2, 60)
    expected, estimator = make().fit(x, y, weight), make().fit(x.to(gpu), y.to(gpu), weight.to(gpu))
    torch.testing.assert_close(estimator.predict_proba(x.to(gpu)).cpu(), expected.predict_proba(x))
    assert estimator.score(x.to(gpu), y.to(gpu)) == pytest.approx(expected.score(x, y), rel=1e-5)


def test_weights_that_need_float64_are_not_rounded(gpu):
    x, y = sample()
    x = torch.tensor(x + 3e5).float()
    expected, estimator = LogisticClassifier().fit(x, y), LogisticClassifier().fit(x.to(gpu), y)
    assert estimator.module_.weight.dtype == torch.float64
    found = estimator.predict_proba(x.to(gpu)).cpu()
    torch.testing.assert_close(found.float(), expected.predict_proba(x).float())


def test_a_nan_is_named(gpu):
    with pytest.raises(InputError, match="row 1, column 0"):
        LogisticClassifier().fit(torch.tensor([[0.0], [torch.nan]], device=gpu), [0, 1])
