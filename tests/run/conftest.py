import json

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from lr_torch import train
from lr_torch.run import results


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def figures(request, monkeypatch):
    """Drawing takes most of a small run's time, so it is left out unless a test asks for `figures`."""
    if "figures" not in request.function.__code__.co_varnames:
        monkeypatch.setattr(results, "write_figures", lambda *_: None)


@pytest.fixture
def run():
    """`run("--fit.epochs 3", path)`: text is split at its spaces, and a path is not."""

    def run(*parts):
        return train.main(
            [word for part in parts for word in (part.split() if isinstance(part, str) else [str(part)])]
        )

    return run


@pytest.fixture
def arrays(tmp_path):
    """A folder of 301 rows in three overlapping classes, sorted by class."""
    y = np.repeat([0, 1, 2], [151, 100, 50])
    x = np.random.default_rng(0).normal(size=(301, 4)) + np.eye(4)[y]
    (tmp_path / "arrays").mkdir()
    np.save(tmp_path / "arrays/x.npy", x)
    np.save(tmp_path / "arrays/y.npy", y)
    return tmp_path / "arrays"


@pytest.fixture
def metrics(tmp_path):
    return lambda folder: json.loads((tmp_path / folder / "metrics.json").read_text())


@pytest.fixture
def curves(tmp_path):
    """Every point on disk, as tag -> [(step, value)]. This reader is told to hide nothing."""

    def curves(folder):
        events = EventAccumulator(str(tmp_path / folder), {"scalars": 0}, purge_orphaned_data=False).Reload()
        return {
            tag: [(point.step, point.value) for point in events.Scalars(tag)]
            for tag in events.Tags()["scalars"]
        }

    return curves
