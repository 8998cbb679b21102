"""Every command gives the CPU's answers on a GPU."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch.distributed as dist
from PIL import Image
from polars.testing import assert_frame_equal
from sklearn.datasets import dump_svmlight_file

from lr_torch import FitError, load
from lr_torch.__main__ import dispatch
from lr_torch.run import record, torchrun
from tests.reference import flat, sample

SGD = "--fit.solver sgd --fit.epochs 2"
RUNS = {
    "table": ("rows.csv", "--data.target y"),
    "table by SGD": ("rows.csv", f"--data.target y --data.weight w {SGD}"),
    "table with errors": ("rows.csv", "--data.target y --fit.l2 0 --summary.robust"),
    "arrays by SGD": ("arrays", f"{SGD} --fit.class_weight balanced"),
    "sparse rows": ("rows.libsvm", ""),
    "sparse rows by SGD": ("rows.libsvm", SGD),
    "pictures by SGD": ("pictures", f"--data.image_size 2 {SGD}"),
}


@pytest.fixture
def sources(arrays):
    x, y = sample(40, 2)
    pl.DataFrame({"a": x[:, 0], "b": ["u", "v"] * 20, "w": 1 + x[:, 1] ** 2, "y": y}).write_csv("rows.csv")
    dump_svmlight_file(x, y, "rows.libsvm")
    for row in range(10):
        Path(f"pictures/{row % 2}").mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (2, 2), (20 * row, 200 * (row % 2), 0)).save(f"pictures/{row % 2}/{row}.png")


@pytest.mark.parametrize("name", RUNS)
def test_every_command(gpu, sources, run, metrics, capsys, monkeypatch, name):
    monkeypatch.setattr("lr_torch.explain.write_figures", lambda *_: None)
    (path, options), scores = RUNS[name], []
    for device in (gpu.type, "cpu"):
        assert run(f"--data.path {path} {options} --device {device} --run_dir {device}") == 0
        capsys.readouterr()
        flags = f"--model {gpu.type} --input {path} --device {device}".split()
        interval = ["--interval"] * ("errors" in name)
        assert dispatch(["predict", *flags, *interval, "--output", f"{device}/predictions.csv"]) == 0
        assert dispatch(["explain", *flags, "--output", device]) == 0
        assert dispatch(["evaluate", *flags]) == 0
        scores.append(json.loads(capsys.readouterr().out))
    np.testing.assert_allclose(flat(load(gpu.type)), flat(load("cpu")), atol=1e-6)
    assert metrics(gpu.type)["train"]["loss"] == pytest.approx(metrics("cpu")["train"]["loss"])
    for table in ("predictions.csv", "contributions.csv"):
        assert_frame_equal(*(pl.read_csv(f"{device}/{table}") for device in (gpu.type, "cpu")), rel_tol=1e-12)
    for key in ("loss", "accuracy", "auc"):
        assert scores[0][key] == pytest.approx(scores[1][key], rel=1e-12)


@pytest.mark.parametrize(
    "source", ["points --data.dimensions 1", "images --data.path pictures --data.image_size 2"]
)
def test_figures_are_drawn_from_the_device(gpu, sources, run, figures, capsys, source):
    assert run(f"--data.source {source} {SGD} --device {gpu.type} --run_dir a") == 0
    assert f"On {gpu.type}" in capsys.readouterr().err
    assert {"cost_surface", "worst_mistakes"} & {file.stem for file in Path("a/figures").iterdir()}


@pytest.mark.parametrize("solver", ["sgd", "exact"])
def test_a_run_is_resumed_on_the_device(gpu, run, monkeypatch, capsys, solver):
    def interrupted(self, progress, *rest):
        recorded(self, progress, *rest)
        if progress.step == 2:
            raise KeyboardInterrupt

    recorded, options = record.Recorder.record, f"--data.source points --fit.solver {solver} --fit.epochs 4"
    assert run(options, "--device cpu --run_dir whole") == 0
    with monkeypatch.context() as patched:
        patched.setattr(record.Recorder, "record", interrupted)
        assert run(options, f"--device {gpu.type} --run_dir broken") == 130
    assert run("--resume broken") == 0
    assert "Resuming after step 2" in capsys.readouterr().err
    np.testing.assert_allclose(flat(load("broken")), flat(load("whole")), atol=1e-6)


def test_float64_rows_are_never_rounded_to_float32(gpu, run, metrics):
    x, noise = np.random.default_rng(0).normal(size=(2, 200, 1))
    np.save("x.npy", 1.7e9 + 5 * x)
    np.save("y.npy", 2 * x > noise)
    for device in (gpu.type, "cpu"):
        assert run(f"--data.path . --fit.l2 0 --device {device} --run_dir {device}") == 0
    assert metrics(gpu.type)["train"]["auc"] == pytest.approx(metrics("cpu")["train"]["auc"])
    assert metrics(gpu.type)["train"]["auc"] > 0.8
    np.testing.assert_allclose(flat(load(gpu.type)), flat(load("cpu")), rtol=1e-6)


def test_nccls_own_text_is_shown(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setattr(dist, "init_process_group", lambda *_, **__: None)
    with pytest.raises(FitError, match="Duplicate GPU detected") as error, torchrun.joined(1):
        raise dist.DistBackendError("NCCL error: invalid usage\nLast error:\nDuplicate GPU detected")
    assert "lost contact" not in str(error.value)
