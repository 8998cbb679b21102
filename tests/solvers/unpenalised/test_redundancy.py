import numpy as np
import pytest
import torch

from lr_torch import InputError, LogisticRegression, fit
from lr_torch.summary.inference import summarise

X = np.repeat([0.0, 1.0], 4)
Y = np.array([0, 0, 0, 1, 0, 1, 1, 1])


def fitted(x, y=Y, bias=True, **options):
    model = LogisticRegression(x.shape[1], int(y.max()) + 1, bias=bias, dtype=torch.float64)
    return model, fit(model, x, y, l2=0.0, **options)


def probabilities(model, x):
    return model(torch.from_numpy(x).double()).detach().numpy()


@pytest.mark.parametrize("second", [X, 1 - X, 0 * X, 0 * X + 0.1, 1e-8 * X, 1e6 * X + 1.7e9])
def test_the_later_column_is_named_and_gets_no_weight(second):
    x = np.c_[X, second]
    model, result = fitted(x, names=["first", "second"])
    assert result.converged and result.redundant == (1,) and "second" in result.message
    assert model.linear.weight[0, 1] == 0
    assert probabilities(model, x) == pytest.approx(0.25 + X / 2)
    table = summarise(model, result).table
    assert table["term"] == ["intercept", "x0"]
    assert table["std_err"] == pytest.approx([1.154701, 1.632993], abs=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("classes", [2, 3])
def test_rounded_combinations_change_no_prediction(dtype, classes):
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, 300)).astype(dtype)
    y = random.integers(classes, size=300)
    x, plain = np.c_[a, b, a / 3 + b, c, c + 20, a - c], np.c_[a, b, c]
    model, result = fitted(x, y)
    assert result.converged and result.redundant == (2, 4, 5)
    assert probabilities(model, x) == pytest.approx(probabilities(fitted(plain, y)[0], plain), abs=1e-9)


def test_a_close_copy_is_kept():
    random = np.random.default_rng(0)
    a, noise = random.normal(size=(2, 300))
    y = random.integers(2, size=300)
    model, result = fitted(np.c_[a, a + 1e-6 * noise], y)
    assert result.converged and result.redundant == ()
    assert model.linear.weight[0, 1].item() * 1e-6 == pytest.approx(
        fitted(np.c_[a, noise], y)[0].linear.weight[0, 1].item()
    )


def test_rows_of_no_weight_do_not_make_a_column_independent():
    x = np.r_[np.c_[X, X], [[5, -5]]]
    assert fitted(x, np.r_[Y, 0], sample_weight=[1] * 8 + [0])[1].redundant == (1,)


def test_only_the_intercept_is_left():
    model, result = fitted(np.ones((8, 1)), np.array([0, 1, 1, 1] * 2))
    summary = summarise(model, result)
    assert summary.table["coef"] == pytest.approx([np.log(3)])
    assert (summary.statistics["lr_df"], summary.statistics["lr_p"]) == (0, 1)


def test_without_an_intercept_a_constant_is_needed():
    x = np.c_[X, 0 * X + 2, 1 - X]
    model, result = fitted(x, bias=False)
    assert result.redundant == (2,) and probabilities(model, x) == pytest.approx(0.25 + X / 2)
    with pytest.raises(InputError, match="nothing to fit"):
        fitted(np.zeros((8, 2)), bias=False)


@pytest.mark.filterwarnings("ignore::lr_torch.FitWarning")
def test_more_columns_than_rows():
    _, result = fitted(np.random.default_rng(0).normal(size=(8, 30)))
    assert result.redundant == tuple(range(7, 30)) and result.separating


def test_one_huge_row_does_not_make_two_columns_alike():
    random = np.random.default_rng(0)
    x = np.r_[random.normal(size=(200, 2)), [[1e9, 1e9]]]
    y = (x.sum(1) + random.logistic(size=201) > 0).astype(int)
    model, result = fitted(x, y)
    assert result.converged and result.redundant == ()
    torch.testing.assert_close(model.linear.weight, fitted(x[:-1], y[:-1])[0].linear.weight)


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_sizes_beyond_float64_s_squares_are_refused(scale):
    with pytest.raises(InputError, match="Rescale"):
        fitted(scale * X[:, None])
