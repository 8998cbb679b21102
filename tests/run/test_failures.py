import errno
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from lr_torch import load
from lr_torch.run import folder
from lr_torch.run.checkpoints import read_checkpoint
from lr_torch.train import EXAMPLES

POINTS = "--data.source points --fit.epochs 3"


def contents(path):
    return {file: file.read_bytes() for file in Path(path).rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", str(EXAMPLES)),
        ("--config configs/mnist01.yaml", str(EXAMPLES)),
        (f"{POINTS} --fit.lr -1", "fit.lr"),
        (f"{POINTS} --device cuda:99", "device is cuda:99"),
        (f"{POINTS} --fit.class_weight 1 2 3", "fit.class_weight"),
        ("--data.source mnist --data.classes 0 11", "data.classes"),
        (f"{POINTS} --summary.robust", "fit.l2: 0"),
        (f"{POINTS} --summary.level 0.9 --fit.l2 0", "fit.solver: exact"),
        (f"{POINTS} --summary.weights sampling --fit.solver exact", "summary.weights does not apply"),
        (f"{POINTS} --summary.robust --fit.firth", "without fit.firth"),
        ("--resume nowhere", "no run to resume"),
        ("--resume nowhere --fit.lr 1", "Only --device"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(run, capsys, words, message):
    assert run(words) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().glob("runs/*"))


@pytest.mark.parametrize("row", range(4))
def test_a_nan_is_named_whether_its_row_trains_or_tests(run, capsys, row):
    x = np.ones((4, 2))
    x[row, 1] = np.nan
    np.save("x.npy", x)
    np.save("y.npy", [0, 0, 1, 1])
    assert run("--data.path . --data.test_fraction 0.5") == 2
    assert f"row {row}, column 1" in capsys.readouterr().err


def test_a_run_is_never_overwritten(run, capsys):
    assert run(POINTS, "--run_dir a") == 0
    before = contents("a")
    assert run(POINTS, "--run_dir a --seed 1") == 2
    assert "never overwrites" in capsys.readouterr().err
    assert run("--resume a") == 0
    assert "already finished" in capsys.readouterr().err
    assert contents("a") == before


def test_a_run_that_is_going_is_left_alone(run, capsys):
    with folder.new_run("a", "", "seed: 0"):
        assert run(POINTS, "--run_dir a") == 2
        assert run("--resume a") == 2
    assert capsys.readouterr().err.count("still going") == 2


def test_two_runs_in_the_same_second_get_a_folder_each(run, monkeypatch):
    monkeypatch.setattr(folder, "strftime", lambda _: "noon")
    assert run(POINTS) == run(POINTS) == 0
    assert {file.parent.name for file in Path().glob("runs/*/metrics.json")} == {
        "points-noon",
        "points-noon-2",
    }


def test_divergence_names_the_rate_and_keeps_the_last_good_checkpoint(run, capsys):
    assert run(POINTS, "--fit.lr 1e30 --run_dir a") == 1
    assert "fit.lr" in capsys.readouterr().err
    assert read_checkpoint(Path("a/checkpoint.safetensors")).step == 0
    assert not Path("a/model.safetensors").exists()


def test_an_unconverged_fit_exits_1_and_says_so_in_its_files(run, arrays, metrics, capsys):
    assert run("--data.path arrays --fit.max_iter 1 --run_dir a") == 1
    assert capsys.readouterr().err.count("max_iter") == 1
    assert metrics("a")["converged"] is False
    assert run("--resume a") == 1


def test_a_disk_that_fills_at_any_write_loses_nothing(run, monkeypatch, capsys, curves):
    assert run(POINTS, "--run_dir whole") == 0
    monkeypatch.setattr("lr_torch.run.record.CHECKPOINT_SHARE", float("inf"))
    writes_left = 0

    def sync(descriptor):
        nonlocal writes_left
        writes_left -= 1
        if writes_left < 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    for room in range(100):
        writes_left = room
        if (status := run(POINTS, f"--run_dir {room}")) == 0:
            break
        assert status == 2
        assert "No space left on device" in capsys.readouterr().err
        writes_left = 100
        assert run(f"--resume {room}" if Path(str(room)).exists() else f"{POINTS} --run_dir {room}") == 0
        assert torch.equal(load(str(room)).linear.weight, load("whole").linear.weight)
        assert curves(str(room)) == curves("whole")
    assert 10 < room < 99


def test_a_read_only_folder_is_named(run, monkeypatch, capsys):
    def refuse(path, *_):  # permissions do not stop root, whom tests may run as
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    monkeypatch.setattr(os, "mkdir", refuse)
    assert run(POINTS) == 2
    assert "runs: Permission denied" in capsys.readouterr().err


def test_a_run_finishes_though_its_output_pipe_is_closed(run, monkeypatch):
    pipes = [os.pipe(), os.pipe()]
    with (
        os.fdopen(pipes[0][1], "w") as out,
        os.fdopen(pipes[1][1], "w") as err,
        monkeypatch.context() as patch,
    ):
        for reading_end, _ in pipes:
            os.close(reading_end)
        patch.setattr(sys, "stdout", out)
        patch.setattr(sys, "stderr", err)
        assert run(POINTS, "--run_dir a") == 141
    assert Path("a/metrics.json").is_file()
