"""Generated tables, fitted here and by statsmodels. They must agree to 1e-6 of a standard error."""

import numpy as np
import pytest
import statsmodels.api as sm
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, logit, softmax
from scipy.stats import norm

from lr_torch import LogisticRegression, fit
from lr_torch.rows.labelled import Rows
from lr_torch.summary.inference import summarise
from lr_torch.summary.options import SummaryOptions

NEWTON = {"method": "newton", "tol": 1e-12, "maxiter": 100, "disp": False}


@st.composite
def tables(draw, classes=(2, 2)):
    """Correlated, skewed and 0/1 columns, with enough rows that the classes overlap."""
    k, width, count = draw(st.integers(*classes)), draw(st.integers(1, 5)), draw(st.integers(250, 600))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    x = random.normal(size=(count, width)) + draw(st.floats(0, 1)) * random.normal(size=(count, 1))
    for column, kind in zip(x.T, random.integers(3, size=width), strict=True):
        column[:] = (column, column > 0, np.exp(column / 2))[kind]
    logits = (x - x.mean(0)) @ random.normal(scale=0.4, size=(width, k))
    y = (logits + random.gumbel(size=(count, k))).argmax(1)
    return x, y, random.integers(1, 5, size=count)


def summary_of(x, y, weight=None, bias=True, class_weight=None, **options):
    model = LogisticRegression(x.shape[1], int(y.max()) + 1, bias=bias, dtype=torch.float64)
    result = fit(model, x, y, sample_weight=weight, l2=0.0, class_weight=class_weight)
    rows = Rows.of(x, y, weight, num_classes=model.num_classes, device="cpu")
    return model, summarise(model, result, options=SummaryOptions(**options), rows=rows)


def peer(x, y, **options):
    kind = sm.Logit if y.max() == 1 else sm.MNLogit
    return kind(y, sm.add_constant(x)).fit(**NEWTON, **options)


def assert_agrees(summary, coefficients, errors):
    coefficients, errors = coefficients.T.ravel(), errors.T.ravel()
    assert_allclose((summary.table["coef"] - coefficients) / errors, 0, atol=1e-6)
    assert_allclose(summary.table["std_err"], errors, rtol=1e-6)


@given(tables(classes=(2, 4)), st.sampled_from([0.8, 0.95, 0.99]))
def test_every_figure(table, level):
    x, y, _ = table
    _, summary = summary_of(x, y, level=level)
    theirs = peer(x, y)
    assert_agrees(summary, theirs.params, theirs.bse)
    limits = theirs.conf_int(1 - level).reshape(-1, 2)
    for key, values in {
        "z": theirs.tvalues.T,
        "p": theirs.pvalues.T,
        "odds_ratio": np.exp(theirs.params.T),
        "ci_low": limits[:, 0],
        "ci_high": limits[:, 1],
    }.items():
        assert_allclose(summary.table[key], values.ravel(), rtol=1e-5, atol=1e-6 * (key != "p"), err_msg=key)
    null = np.bincount(y) @ np.log(np.bincount(y) / len(y))
    assert null == pytest.approx(theirs.llnull, abs=1e-4)  # which statsmodels finds by iteration
    theirs.set_null_options(llnull=null)
    expected = {
        "rows": theirs.nobs,
        "log_likelihood": theirs.llf,
        "deviance": -2 * theirs.llf,
        "null_deviance": -2 * null,
        "lr_chi2": theirs.llr,
        "lr_df": theirs.df_model,
        "lr_p": theirs.llr_pvalue,
        "aic": theirs.aic,
        "bic": theirs.bic,
        "mcfadden_r2": theirs.prsquared,
    }
    assert {key: summary.statistics[key] for key in expected} == pytest.approx(expected, rel=1e-7, abs=0)


@given(tables(classes=(2, 4)), st.booleans())
def test_a_frequency_weight_repeats_its_row(table, robust):
    x, y, weight = table
    weight = weight - 1  # some are 0
    _, summary = summary_of(x, y, weight, robust=robust)
    theirs = peer(x.repeat(weight, 0), y.repeat(weight), cov_type="HC0" if robust else "nonrobust")
    assert_agrees(summary, theirs.params, theirs.bse)
    assert summary.statistics["bic"] == pytest.approx(theirs.bic)
    assert summary.statistics["rows"] == np.count_nonzero(weight)
    assert "frequencies" in str(summary)


@given(tables(classes=(2, 3)))
def test_robust_errors(table):
    x, y, _ = table
    theirs = peer(x, y, cov_type="HC0")
    assert_agrees(summary_of(x, y, robust=True)[1], theirs.params, theirs.bse)


@given(tables(), st.sampled_from([1e-3, 1, 250]))
def test_sampling_weights_have_no_scale_and_no_likelihood(table, unit):
    x, y, weight = table
    _, summary = summary_of(x, y, weight * unit, weights="sampling")
    glm = sm.GLM(y, sm.add_constant(x), sm.families.Binomial(), var_weights=weight)
    theirs = glm.fit(tol=1e-13, cov_type="HC0")
    assert_agrees(summary, theirs.params, theirs.bse)
    assert summary.statistics == {"rows": len(y)}


@given(tables())
def test_class_weights_give_sandwich_errors(table):
    x, y, _ = table
    _, summary = summary_of(x, y, class_weight=[1.0, 7.0])
    glm = sm.GLM(y, sm.add_constant(x), sm.families.Binomial(), var_weights=1 + 6 * y)
    theirs = glm.fit(tol=1e-13, cov_type="HC0")
    assert_agrees(summary, theirs.params, theirs.bse)
    assert "class weights" in str(summary) and "AIC " not in str(summary)


@given(tables(classes=(2, 3)), st.integers(-30, 30), st.sampled_from([0, 2020, 1.7e9]))
def test_units_and_offsets_cost_no_digits(table, exponent, offset):
    x, y, _ = table
    x = (x + offset) - offset  # what survives the shift
    theirs = peer(x, y)
    _, summary = summary_of((x + offset) * 2.0**exponent, y)
    is_slope = np.array(summary.table["term"]) != "intercept"
    coefficients, errors = (
        np.array(summary.table[key])[is_slope] * 2.0**exponent for key in ("coef", "std_err")
    )
    assert_allclose((coefficients - theirs.params[1:].T.ravel()) / errors, 0, atol=1e-6)
    assert_allclose(errors, theirs.bse[1:].T.ravel(), rtol=1e-6)


@given(tables())
def test_no_intercept(table):
    x, y, _ = table
    _, summary = summary_of(x, y, bias=False)
    theirs = sm.Logit(y, x).fit(**NEWTON)
    assert_agrees(summary, theirs.params, theirs.bse)
    assert summary.statistics["null_deviance"] == pytest.approx(2 * len(y) * np.log(2))
    assert summary.statistics["lr_df"] == x.shape[1]


@given(tables())
def test_intervals_of_probabilities(table):
    x, y, _ = table
    model, summary = summary_of(x, y)
    glm = sm.GLM(y, sm.add_constant(x), sm.families.Binomial()).fit(method="newton", tol=1e-12)
    theirs = glm.get_prediction().conf_int(alpha=0.1)
    low, high = summary.uncertainty.interval(model, torch.from_numpy(x), 0.9)
    assert_allclose(np.c_[low[:, 1], high[:, 1]], theirs, atol=1e-8)
    assert_allclose(np.c_[high[:, 0], low[:, 0]], 1 - theirs, atol=1e-8)


@given(tables(classes=(3, 4)))
def test_intervals_of_many_classes_follow_the_delta_method(table):
    x, y, _ = table
    model, summary = summary_of(x, y)
    theirs, row = peer(x, y), np.r_[1, x[0]]

    def log_odds(flat):
        return logit(softmax(np.r_[0, flat.reshape(-1, len(row)) @ row]))

    flat = theirs.params.T.ravel()
    slopes = (
        np.array([log_odds(flat + step) - log_odds(flat - step) for step in 1e-5 * np.eye(len(flat))]) / 2e-5
    )
    width = norm.ppf(0.975) * np.sqrt(np.diag(slopes.T @ theirs.cov_params() @ slopes))
    low, high = summary.uncertainty.interval(model, torch.from_numpy(x[:1]), 0.95)
    assert_allclose([low[0], high[0]], expit([log_odds(flat) - width, log_odds(flat) + width]), atol=1e-7)


def test_a_large_table_in_many_blocks():
    random = np.random.default_rng(0)
    x = random.normal(size=(60_000, 12))
    y = (x @ random.normal(size=12) + random.logistic(size=len(x)) > 0).astype(int)
    theirs = peer(x, y, cov_type="HC0")
    assert_agrees(summary_of(x, y, robust=True)[1], theirs.params, theirs.bse)


def test_nearly_collinear_powers_of_a_year():
    """The top coefficient and its error do not depend on the year's origin, so the peer gets an easy one."""
    random = np.random.default_rng(0)
    year = random.integers(2000, 2021, 500).astype(float)[:, None]
    y = ((year[:, 0] - 2010) / 5 + random.logistic(size=500) > 0).astype(int)
    theirs = peer((year - 2010) ** [1, 2, 3], y)
    _, summary = summary_of(year ** [1, 2, 3], y)
    assert summary.table["coef"][3] == pytest.approx(theirs.params[3], abs=1e-6 * theirs.bse[3])
    assert summary.table["std_err"][3] == pytest.approx(theirs.bse[3], rel=1e-6)
