"""The keys that reach a table from the command line."""

import pandas as pd
import pytest

from lr_torch import train
from lr_torch.config.settings import read_settings
from lr_torch.run import results


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Trains with these flags, and gives the run's coefficients by term."""
    monkeypatch.setattr(results, "write_figures", lambda *_: None)

    def run(name, *flags):
        assert train.main([*map(str, flags), "--run_dir", str(tmp_path / name)]) == 0
        return pd.read_csv(tmp_path / name / "coefficients.csv", index_col="term")

    return run


def test_missing_marks_by_column_survive_the_saved_config(run, write, tmp_path):
    rows = [[["NA", "EU", "no"][at % 3], [1, 2, 3, 99][at % 4], at % 5 < 2] for at in range(40)]
    path = write([["region", "no", "y"], *rows])
    first = run(
        "first", "--data.path", path, "--data.target", "y", "--data.missing", "{no: [99], region: []}"
    )
    assert list(first.index) == ["intercept", "region=NA", "region=no", "no", "no=(missing)"]
    assert read_settings(tmp_path / "first/config.yaml")["data.missing"] == {"no": [99], "region": []}
    assert run("again", "--config", tmp_path / "first/config.yaml").equals(first)


def test_sampling_weights_are_scaled_before_the_penalty(run, write, case):
    path = write(pd.read_csv(case("loans")).assign(w=0.005).to_csv(index=False))
    flags = "--data.target default --data.weight w --data.test_fraction 0 --summary.weights sampling"
    found = run("run", "--data.path", path, *flags.split())
    assert found.loc["used", "odds_ratio"] == pytest.approx(2.94, abs=0.005)


def test_sgd_learns_the_other_columns_beside_a_huge_cell(run, write, case):
    frame = pd.read_csv(case("loans"))
    frame.loc[0, "income"] = 9_999_999_999
    flags = "--data.target default --data.test_fraction 0 --fit.solver sgd --fit.epochs 30"
    found = run("run", "--data.path", write(frame.to_csv(index=False)), *flags.split())
    assert found.loc["used", "odds_ratio"] > 2


def test_only_test_rows_are_counted_as_unseen(read):
    rows = [[f"rare {at}" if at % 3 == 0 else "usual", at % 2] for at in range(60)]
    dataset = read([["x", "y"], *rows], test_fraction=0.5)
    unseen = 21 - dataset.preparation.columns[0].width
    assert dataset.test.notes[0].startswith(
        f"'x': {unseen} test rows with a category that no training row has"
    )
