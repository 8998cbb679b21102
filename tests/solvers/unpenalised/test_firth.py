import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lr_torch import InputError, LogisticRegression, fit
from lr_torch.summary.inference import summarise


def summary_of(x, y, bias=True, **options):
    model = LogisticRegression(x.shape[1], bias=bias, dtype=torch.float64)
    result = fit(model, x, y, firth=True, **options)
    assert result.converged and result.separating == ()
    return summarise(model, result)


@given(st.tuples(st.integers(1, 30), st.integers(0, 30), st.integers(0, 30), st.integers(1, 30)))
def test_a_two_by_two_table_gains_a_half_in_each_cell(counts):
    x, y = np.array([[0.0], [0], [1], [1]]), np.array([0, 1, 0, 1])
    a, b, c, d = np.array(counts) + 0.5
    expected = pytest.approx(np.log([b / a, a * d / (b * c)]), abs=1e-6)
    assert summary_of(x, y, sample_weight=counts).table["coef"] == expected
    assert summary_of(x.repeat(counts, 0), y.repeat(counts)).table["coef"] == expected


@given(st.integers(0, 2**32), st.booleans())
def test_separated_data_reach_the_penalised_optimum(seed, bias):
    x = torch.from_numpy(np.random.default_rng(seed).normal(size=(30, 3)))
    y = x[:, 0] > x[:, 0].median()
    z = torch.cat([torch.ones(30, int(bias)), x], dim=1)

    def information(beta):
        return z.T @ (z * ((z @ beta).sigmoid() * (-z @ beta).sigmoid())[:, None])

    def penalised(beta):
        return (
            torch.distributions.Bernoulli(logits=z @ beta).log_prob(y.double()).sum()
            + information(beta).logdet() / 2
        )

    summary = summary_of(x, y, bias)
    beta = torch.tensor(summary.table["coef"], dtype=torch.float64)
    assert torch.func.grad(penalised)(beta).abs().max() < 1e-6
    assert summary.table["std_err"] == pytest.approx(information(beta).inverse().diagonal().sqrt().tolist())
    null = torch.zeros_like(beta)  # the classes are of equal size
    assert summary.statistics["lr_chi2"] == pytest.approx(2 * float(penalised(beta) - penalised(null)))


def test_offsets_and_redundant_columns_change_nothing():
    x, y = np.array([[-2.0], [-1], [1], [2]]), np.array([0, 0, 1, 1])
    shifted = summary_of(np.c_[x + 1.7e9, x], y)
    assert shifted.table["coef"][1:] == pytest.approx(summary_of(x, y).table["coef"][1:])


def test_many_classes_are_refused():
    with pytest.raises(InputError, match=r"fit\.firth needs two classes"):
        fit(LogisticRegression(3, 3), np.eye(3), [0, 1, 2], firth=True)
