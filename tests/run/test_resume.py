import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from lr_torch import load
from lr_torch.run.checkpoints import read_checkpoint
from lr_torch.run.record import Recorder

SGD = "--data.path arrays --fit.solver sgd --fit.epochs 6 --fit.momentum 0.5 --fit.lr_decay 0.9"


@pytest.fixture
def stopped(run, monkeypatch):
    """Run until `error` is raised just after a step has been recorded."""

    def stopped(words, last_step, error=KeyboardInterrupt):
        record = Recorder.record

        def record_and_stop(self, progress, *rest):
            record(self, progress, *rest)
            if progress.step == last_step:
                raise error

        with monkeypatch.context() as patch:
            patch.setattr(Recorder, "record", record_and_stop)
            return run(words)

    return stopped


@pytest.mark.parametrize(
    "words", [SGD, f"{SGD} --fit.patience 9", "--data.path arrays", "--data.path arrays --fit.l2 cv"]
)
def test_after_ctrl_c_resume_ends_as_the_unbroken_run(run, stopped, arrays, metrics, curves, capsys, words):
    assert run(words, "--run_dir whole") == 0
    assert stopped(f"{words} --run_dir broken", 2) == 130
    assert "--resume" in capsys.readouterr().err
    assert [step for step, _ in curves("broken")["loss/train"]] == [0, 1, 2]
    assert stopped("--resume broken", 4) == 130
    assert run("--resume broken") == 0
    assert torch.equal(load("broken").linear.weight, load("whole").linear.weight)
    assert (metrics("broken"), curves("broken")) == (metrics("whole"), curves("whole"))


@pytest.mark.parametrize("penalty", ["", "--fit.l2 0"])
def test_a_far_shifted_float32_column_reaches_the_optimum(run, stopped, arrays, metrics, penalty):
    shift = np.float32([3e5, 0, 0, 0])
    x = np.load(arrays / "x.npy").astype(np.float32) + shift
    np.save(arrays / "x.npy", x - shift)  # exactly the same problem, but for the intercept
    assert run(f"--data.path arrays {penalty} --run_dir near") == 0
    assert load("near").linear.weight.dtype == (torch.float64 if penalty else torch.float32)
    np.save(arrays / "x.npy", x)
    assert run(f"--data.path arrays {penalty} --run_dir far") == 0
    assert metrics("far")["objective"] == pytest.approx(metrics("near")["objective"], rel=1e-9)
    assert metrics("far")["test"]["loss"] == pytest.approx(metrics("near")["test"]["loss"], rel=1e-6)
    assert stopped(f"--data.path arrays {penalty} --run_dir broken", 2) == 130
    assert run("--resume broken") == 0
    assert torch.equal(load("broken").linear.bias, load("far").linear.bias)


def test_an_exception_leaves_its_points_and_a_checkpoint(stopped, arrays, curves):
    with pytest.raises(ZeroDivisionError):
        stopped(f"{SGD} --run_dir a", 2, ZeroDivisionError)
    assert len(curves("a")["error/test"]) == 3
    assert read_checkpoint(Path("a/checkpoint.safetensors")).step == 2


def test_changed_data_are_noticed(run, stopped, arrays, capsys):
    stopped(f"{SGD} --run_dir a", 2)
    np.save(arrays / "x.npy", np.load(arrays / "x.npy")[:, :3])
    assert run("--resume a") == 2
    assert "data have changed" in capsys.readouterr().err


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_sigkill_at_50_seeded_moments(run, arrays, curves):
    words = SGD.replace("epochs 6", "epochs 3")
    subprocess.run(
        [sys.executable, Path(__file__).with_name("killed_runs.py"), "50", *words.split()], check=True
    )
    found = set()
    for folder in map(str, range(50)):
        if Path(folder, "metrics.json").exists():
            found.add("finished")
        elif (checkpoint := Path(folder, "checkpoint.safetensors")).exists():
            found.add(read_checkpoint(checkpoint).step)
        started = Path(folder, "config.yaml").exists()
        assert run(f"--resume {folder}" if started else f"{words} --run_dir {folder}") == 0
        assert torch.equal(load(folder).linear.weight, load("whole").linear.weight)
        assert curves(folder) == curves("whole")
        assert not list(Path(folder).glob("*.partial")) or not started
    assert found >= {0, 1, 2, 3}
