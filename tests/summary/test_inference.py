import json
import pickle

import numpy as np
import pytest
import torch

from lr_torch import FitWarning, InputError, LogisticRegression, fit
from lr_torch.rows.terms import Term
from lr_torch.summary.inference import summarise
from lr_torch.summary.options import SummaryOptions
from lr_torch.summary.uncertainty import Uncertainty

X = np.repeat([0.0, 1.0], 4)[:, None]
Y = np.array([0, 0, 0, 1, 0, 1, 1, 1])


def fitted(x=X, dtype=torch.float64, **options):
    model = LogisticRegression(x.shape[1], dtype=dtype)
    return model, fit(model, x, Y, init="zeros", **options)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_two_by_two_table(dtype):
    summary = summarise(*fitted(dtype=dtype, l2=0.0))
    assert summary.table["term"] == ["intercept", "x"]
    assert summary.table["coef"] == pytest.approx([-np.log(3), np.log(9)], abs=1e-12)
    assert summary.table["std_err"] == pytest.approx([1.154701, 1.632993], abs=1e-6)
    assert summary.table["odds_ratio"] == pytest.approx([1 / 3, 9])
    for words in ("8 rows", "95% low", "2.19722", "null deviance 11.0904", "AIC", "BIC", "McFadden"):
        assert words in str(summary)
    assert str(pickle.loads(pickle.dumps(summary))) == repr(summary)


@pytest.mark.parametrize(
    ("options", "advice"),
    [({}, "fit.l2: 0"), ({"l2": 0.0, "l1": 0.01}, "fit.l1: 0"), ({"l2": 0.0, "solver": "sgd"}, "fit.solver")],
)
def test_other_fits_have_no_p_values(options, advice):
    model, result = fitted(**options)
    summary = summarise(model, result)
    assert list(summary.table) == ["term", "coef", "odds_ratio"]
    assert summary.table["coef"] == [model.linear.bias.item(), model.linear.weight.item()]
    assert (summary.statistics, summary.uncertainty) == ({}, None)
    assert [note for note in summary.notes if "No p-values" in note and advice in note]


def test_an_unconverged_fit_has_no_p_values():
    with pytest.warns(FitWarning, match="max_iter"):
        summary = summarise(*fitted(l2=0.0, max_iter=1))
    assert "p" not in summary.table and "did not converge" in str(summary)


@pytest.mark.parametrize("l2", [0.0, 0.1])
def test_coefficients_in_user_units_give_the_model_s_logits(l2):
    dose = np.array([3.0, 9, 4, 7, 5, 1, 8, 2])
    x = np.c_[(dose - 5) / 2, 1 - X, X]
    terms = [
        Term("dose", "dose", centre=5, scale=2),
        Term("arm=a", "arm", is_level=True),
        Term("arm=b", "arm", is_level=True, is_reference=True),
    ]
    model, result = fitted(x, l2=l2, names=terms)
    summary = summarise(model, result, terms=terms)
    assert summary.table["term"] == ["intercept", "dose", "arm=a"] and result.redundant == ()
    logits = np.c_[np.ones(8), dose, 1 - X] @ summary.table["coef"]
    assert logits == pytest.approx(model.logits(torch.from_numpy(x)).tolist())


def test_sandwich_errors_need_the_rows():
    with pytest.raises(InputError, match="rows"):
        summarise(*fitted(l2=0.0), options=SummaryOptions(robust=True))


def test_firth_says_which_errors_it_cannot_give():
    plain = summarise(*fitted(firth=True))
    robust = summarise(*fitted(firth=True), options=SummaryOptions(robust=True))
    assert robust.table == plain.table and "summary.robust was not applied" in str(robust)
    weighted = summarise(*fitted(firth=True, class_weight=[1.0, 2.0]))
    assert "p" not in weighted.table and "class weights" in str(weighted)


def test_a_long_table_is_cut_short_only_on_request():
    summary = summarise(*fitted(np.random.default_rng(0).normal(size=(8, 50))))
    assert "x49" in str(summary)
    assert "x49" not in summary.text(10) and "41 more" in summary.text(10)


@pytest.mark.parametrize("options", [{"level": 95}, {"level": 0}, {"level": float("nan")}, {"weights": "x"}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=f"summary.{next(iter(options))}"):
        SummaryOptions(**options)


def test_uncertainty_survives_json():
    x = np.c_[X, X, [3, 9, 4, 7, 5, 1, 8, 2]]
    model, result = fitted(x, l2=0.0)
    before = summarise(model, result).uncertainty
    after = Uncertainty.from_json(json.loads(json.dumps(before.to_json())), model)
    for rows in (torch.from_numpy(x), torch.zeros(0, 3)):
        torch.testing.assert_close(after.interval(model, rows, 0.9), before.interval(model, rows, 0.9))
    with pytest.raises(InputError, match="between 0 and 1"):
        after.interval(model, torch.from_numpy(x), 95)


@pytest.mark.parametrize("damage", [{"columns": [7]}, {"centre": []}, {"root": "AAAA"}, {"root": None}])
def test_damaged_uncertainty_is_refused(damage):
    model, result = fitted(l2=0.0)
    with pytest.raises(InputError, match="damaged"):
        Uncertainty.from_json(summarise(model, result).uncertainty.to_json() | damage, model)
