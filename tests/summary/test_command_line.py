"""Published fits, and what a run says when there is no fit, through `train` and `predict`."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.api import families

from lr_torch import predict, train
from lr_torch.run import results

ADMISSIONS = "--data.target admit --data.categorical rank --fit.l2 0"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Train on a file or a data frame. Gives coefficients.csv and metrics.json."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(results, "write_figures", lambda *_: None)

    def run(table, flags, *more, status=0):
        if isinstance(table, pd.DataFrame):
            table.to_csv("table.csv", index=False)
            table = "table.csv"
        assert train.main(["--data.path", str(table), "--run_dir", "run", *flags.split(), *more]) == status
        metrics = json.loads((tmp_path / "run/metrics.json").read_text())
        return pd.read_csv("run/coefficients.csv", index_col="term"), metrics

    return run


@pytest.fixture
def tables(public_data):
    return public_data / "tables"


def assert_published(table, published):
    assert set(table.index) == set(published)
    for term, figures in published.items():
        assert table.loc[term, ["coef", "std_err"]].tolist() == pytest.approx(figures, abs=1e-4), term


def test_admissions(run, tables, capsys):
    table, metrics = run(tables / "binary.csv", ADMISSIONS)
    published = {
        "intercept": (-3.989979, 1.139951),
        "gre": (0.002264, 0.001094),
        "gpa": (0.804038, 0.331819),
        "rank=2": (-0.675443, 0.316490),
        "rank=3": (-1.340204, 0.345306),
        "rank=4": (-1.551464, 0.417832),
    }
    assert_published(table, published)
    assert list(table) == ["coef", "odds_ratio", "std_err", "z", "p", "ci_low", "ci_high"]
    assert metrics["statistics"]["deviance"] == pytest.approx(458.52, abs=5e-3)
    assert metrics["statistics"]["null_deviance"] == pytest.approx(499.98, abs=5e-3)
    printed = capsys.readouterr().out
    assert "400 rows" in printed and "458.5175" in printed and "redundant" not in printed


@pytest.mark.parametrize("name", ["Default.csv", "Default.xlsx"])
def test_credit_default(run, tables, name):
    table, _ = run(tables / name, "--data.target default --data.features student balance income --fit.l2 0")
    table.loc["income", ["coef", "std_err"]] *= 1000
    published = {
        "intercept": (-10.8690, 0.4923),
        "balance": (0.0057, 0.0002),
        "income": (0.0030, 0.0082),
        "student=Yes": (-0.6468, 0.2362),
    }
    assert_published(table, published)


def test_exam_scores(run, tables):
    table, metrics = run(tables / "ex2data1.txt", "--data.target -1 --fit.l2 0")
    assert table.coef.tolist() == pytest.approx([-25.161, 0.206, 0.201], abs=5e-4)
    assert metrics["train"]["loss"] == pytest.approx(0.203, abs=5e-4)
    assert metrics["train"]["accuracy"] == pytest.approx(0.89)


def test_endometrial_has_no_finite_fit(run, tables, capsys):
    table, metrics = run(tables / "Endometrial.dat", "--data.target HG --fit.l2 0", status=1)
    assert metrics["converged"] is False and "p" not in table
    assert table.loc["NV"].isna().all()
    # The others tend to their fit on the rows that NV does not decide.
    rest = pd.read_csv(tables / "Endometrial.dat", sep=r"\s+").query("NV == 0")
    limit = smf.logit("HG ~ PI + EH", rest).fit(disp=False).params
    assert table.coef.drop("NV").tolist() == pytest.approx(limit.tolist(), abs=1e-6)
    printed = capsys.readouterr()
    assert "separated by NV (quasi-complete" in printed.err
    assert "fit.firth" in printed.err and "fit.l2" in printed.err and "no finite estimate" in printed.out


def test_endometrial_by_firth(run, tables):
    table, _ = run(tables / "Endometrial.dat", "--data.target HG --fit.firth true")
    published = {
        "intercept": (3.77456, 1.48869),
        "NV": (2.92927, 1.55076),
        "PI": (-0.03475, 0.03958),
        "EH": (-2.60416, 0.77602),
    }
    assert_published(table, published)


def test_choice_of_programme(run, tables):
    flags = "--data.target prog --data.features ses write --fit.l2 0 --data.reference"
    table, metrics = run(tables / "hsbdemo.csv", flags, "{ses: low}")
    terms = ["intercept", "ses=middle", "ses=high", "write"]
    published = {
        "general": [
            (2.852198, 1.166441),
            (-0.533281, 0.443732),
            (-1.162823, 0.514220),
            (-0.057929, 0.021411),
        ],
        "vocation": [
            (5.218260, 1.163552),
            (0.291386, 0.476374),
            (-0.982665, 0.595567),
            (-0.113604, 0.022220),
        ],
    }
    assert set(table["class"]) == set(published)
    for name, figures in published.items():
        assert_published(table[table["class"] == name], dict(zip(terms, figures, strict=True)))
    assert metrics["statistics"]["deviance"] == pytest.approx(359.9635, abs=1e-4)


def test_tumours_are_completely_separated(run, tables, capsys):
    table, _ = run(tables / "wdbc_kaggle.csv", "--data.target diagnosis --fit.l2 0", status=1)
    assert table.coef.isna().all() and "(complete separation)" in capsys.readouterr().err


def test_the_churn_table_s_shared_level_is_redundant(run, tables, capsys):
    table, _ = run(
        tables / "Telco-Customer-Churn.csv", "--data.target Churn --fit.l2 0 --data.complete_cases true"
    )
    assert "InternetService=No" in table.index and not table.index.str.contains("No internet service").any()
    assert capsys.readouterr().out.count("No internet service") == 6
    assert table.std_err.max() < 5


@pytest.fixture
def trial():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"age": random.normal(50, 9, 300).round(1), "site": random.choice(list("abc"), 300)})
    log_odds = (frame.age - 50) / 10 + (frame.site == "b")
    return frame.assign(cured=(log_odds + random.logistic(size=300) > 0).astype(int))


def test_references_robust_errors_and_intervals(run, trial):
    flags = "--data.target cured --fit.l2 0 --summary.robust true --summary.level 0.9 --data.reference"
    table, _ = run(trial, flags, "{site: c, cured: 1}")
    formula = "I(1 - cured) ~ C(site, Treatment('c')) + age"
    theirs = smf.glm(formula, trial, family=families.Binomial()).fit(tol=1e-13, cov_type="HC0")
    ours = table.loc[["intercept", "site=a", "site=b", "age"], ["coef", "std_err", "ci_low", "ci_high"]]
    np.testing.assert_allclose(ours, np.c_[theirs.params, theirs.bse, theirs.conf_int(0.1)], rtol=1e-6)
    assert predict.main(["--model", "run", "--input", "table.csv", "--output", "out.csv", "--interval"]) == 0
    limits = pd.read_csv("out.csv")[["ci_low_0", "ci_high_0"]]
    np.testing.assert_allclose(limits, theirs.get_prediction().conf_int(), atol=1e-7)


def test_a_penalised_run_says_how_to_get_p_values(run, trial, capsys):
    table, _ = run(trial, "--data.target cured")
    assert list(table) == ["coef", "odds_ratio"] and list(table.index) == [
        "intercept",
        "age",
        "site=b",
        "site=c",
    ]
    assert "No p-values: the fit is penalised. To get them, fit with fit.l2: 0." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flag", "words", "rows"), [("false", "Filled-in cells: 20,", 300), ("true", "280 rows", 280)]
)
def test_missing_cells(run, trial, capsys, flag, words, rows):
    trial.loc[:19, "age"] = np.nan
    _, metrics = run(trial, f"--data.target cured --fit.l2 0 --data.complete_cases {flag}")
    assert metrics["statistics"]["rows"] == rows and words in capsys.readouterr().out


def test_a_redundant_column_is_named_and_left_out(run, trial, capsys):
    table, _ = run(trial.assign(months=12 * trial.age), "--data.target cured --fit.l2 0")
    theirs = smf.logit("cured ~ age + site", trial).fit(disp=False)
    assert "months" not in table.index and "earlier terms): months." in capsys.readouterr().out
    assert table.loc["age", ["coef", "std_err"]].tolist() == pytest.approx(
        [theirs.params.age, theirs.bse.age]
    )


@pytest.mark.parametrize(
    ("site", "named", "finite"),
    [("a", "site=a (the reference level) (", ["age"]), ("c", "site=c (", ["intercept", "age", "site=b"])],
)
def test_a_level_of_one_class(run, trial, capsys, site, named, finite):
    trial.loc[trial.site == site, "cured"] = 1
    table, _ = run(trial, "--data.target cured --fit.l2 0", status=1)
    assert f"separated by {named}" in capsys.readouterr().err
    assert list(table.dropna().index) == finite
