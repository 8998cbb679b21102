"""Files of format 1, which every later version must read. Never write them again.

The table and the arrays are synthetic. The two pictures are from MNIST's test set (Yann LeCun, Corinna
Cortes and Christopher Burges). No expected value comes from lr_torch:

    table_expected.csv      statsmodels' GLM: the probability of `yes`, and its 95% interval
    pictures_expected.csv   NumPy: the sigmoid of the file's weights times the pixels over 255
    sgd_expected.csv        torch.optim.SGD, after the five epochs of sgd/config.yaml
    exact_expected.csv      scikit-learn's optimum at C=1

but for awkward_expected.csv, which release 0.1.0 predicted.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lr_torch import load_predictor, predict, train
from lr_torch.run import results

FILES = Path(__file__).parent


def expected(name):
    return np.loadtxt(FILES / f"{name}_expected.csv", delimiter=",")


def test_a_tables_model(tmp_path):
    words = ["--model", FILES / "table.safetensors", "--input", FILES / "table.csv", "--interval"]
    assert predict.main([*map(str, words), "--output", str(tmp_path / "out.csv")]) == 0
    written = pd.read_csv(tmp_path / "out.csv")
    np.testing.assert_allclose(written.filter(regex="yes"), expected("table"), atol=1e-7)
    assert written["prediction"].tolist() == np.where(expected("table")[:, 0] > 0.5, "yes", "no").tolist()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_table_is_read_by_the_rules_that_its_model_was_trained_under(tmp_path):
    """NA as a level, merged genotypes and codes, `none` among numbers, and marks that the file shows."""
    load_predictor(FILES / "awkward.safetensors").save(tmp_path / "again.safetensors")
    for path in (FILES / "awkward.safetensors", tmp_path / "again.safetensors"):
        probabilities = load_predictor(path).predict_proba(FILES / "awkward.csv")
        np.testing.assert_allclose(probabilities[:, 1], expected("awkward"), atol=1e-10)


def test_a_pictures_model():
    predictor = load_predictor(FILES / "pictures.safetensors")
    np.testing.assert_allclose(
        predictor.predict_proba(FILES / "pictures")[:, 1], expected("pictures"), atol=1e-8
    )
    assert predictor.predict(FILES / "pictures").tolist() == [1, 0]


@pytest.mark.parametrize("solver", ["sgd", "exact"])
def test_a_checkpoint(tmp_path, monkeypatch, capsys, solver):
    monkeypatch.setattr(results, "write_figures", lambda *_: None)
    for folder in (solver, "arrays"):
        shutil.copytree(FILES / folder, tmp_path / folder)
    assert train.main(["--resume", str(tmp_path / solver)]) == 0
    assert "Resuming after step 2" in capsys.readouterr().err
    probabilities = load_predictor(tmp_path / solver).predict_proba(tmp_path / "arrays")
    np.testing.assert_allclose(probabilities[:, 1], expected(solver), atol=1e-7)
