import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression as Peer

from lr_torch import InputError
from lr_torch.rows.splits import fold_weights
from tests.reference import fitted, objective, sample


@pytest.mark.parametrize("classes", [2, 3])
def test_the_curve_is_the_peers_and_its_lowest_point_is_fitted(classes):
    x, y = sample(200, 25, classes)
    _, result = fitted(x, y, l2="cv", folds=3, seed=4)
    folds = fold_weights(torch.tensor(y), None, 3, 4).numpy().argmax(0)

    def held_out_loss(fold, l2):
        train = folds != fold
        peer = Peer(alpha=l2 * train.sum(), solver="newton-cholesky", tol=1e-10).fit(x[train], y[train])
        return objective(x[~train], y[~train], peer.coef_, peer.intercept_, l2=0)

    expected = np.array([[held_out_loss(fold, l2) for l2 in result.cv.l2s.tolist()] for fold in range(3)])
    np.testing.assert_allclose(result.cv.losses, expected, rtol=2e-3)
    best = expected.mean(0).argmin()
    assert 0 < best < expected.shape[1] - 1
    assert result.l2 == result.cv.l2s[best]
    assert result.objective == pytest.approx(fitted(x, y, l2=result.l2)[1].objective)


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_the_path_follows_the_features_scale(scale):
    x, y = sample(200, 25)
    assert fitted(scale * x, y, l2="cv")[1].l2 == pytest.approx(scale**2 * fitted(x, y, l2="cv")[1].l2)


def test_a_class_with_one_row_is_refused():
    with pytest.raises(InputError, match="two rows of each class"):
        fitted(sample(20)[0], np.arange(20) == 0, l2="cv")
