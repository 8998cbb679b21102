import csv
import io
from pathlib import Path

import numpy as np
import pytest
import torch

from lr_torch.data.options import DataOptions
from lr_torch.data.table import load
from lr_torch.predictor.training import Training
from lr_torch.solvers.options import FitOptions
from lr_torch.summary.options import SummaryOptions


@pytest.fixture
def write(tmp_path):
    """Saves text, bytes or rows of cells, and gives the path."""

    def write(content, name="table.csv", **dialect):
        if isinstance(content, list):
            text = io.StringIO()
            csv.writer(text, lineterminator="\n", **dialect).writerows(content)
            content = text.getvalue()
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    """The dataset of every row of a table, in float64. The target is `y` unless another is named."""

    def read(content, unpenalised=True, **options):
        path = content if hasattr(content, "suffix") else write(content)
        return load(DataOptions(path=str(path), **{"target": "y"} | options), 0, unpenalised)

    return read


@pytest.fixture
def read_column(read, write):
    """The dataset of a table whose column `x` holds these cells, beside a column that always varies."""

    def read_column(cells, name="x", separator=",", **options):
        rows = [[cell, "ab"[row % 3 == 0], row % 2] for row, cell in enumerate(cells)]
        return read(write([[name, "other", "y"], *rows], delimiter=separator), **options)

    return read_column


@pytest.fixture
def in_units():
    """Each term's values as the user wrote them, from the features."""

    def in_units(dataset, examples=None):
        x = np.asarray((examples or dataset.train).x, float)
        terms = dataset.preparation.terms
        return {term.name: x[:, at] * term.scale + term.centre for at, term in enumerate(terms)}

    return in_units


@pytest.fixture
def case():
    """The path of one of the generated tables in files/."""
    return lambda name: Path(__file__).parent / "files" / f"{name}.csv"


@pytest.fixture
def fitted(write):
    """A table's predictor, and its coefficients by term. Every row is fitted unless a split is asked for."""

    def fitted(content, fit=None, seed=0, sampling=False, **options):
        path = content if isinstance(content, Path) else write(content)
        data = DataOptions(path=str(path), **{"target": "y", "test_fraction": 0} | options)
        settings = FitOptions(solver="exact", **fit or {})
        dataset = load(data, seed, settings.unpenalised, sampling)
        done = Training.of(dataset, settings, torch.device("cpu")).fit(SummaryOptions(), seed)
        assert done.result.converged
        return done.predictor, dict(zip(done.summary.table["term"], done.summary.table["coef"], strict=True))

    return fitted
