import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file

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


def swap_first_rows(values):
    return np.concatenate([values[1::-1], values[2:]])


def nudge_last(values):
    values.flat[-1] = np.nextafter(values.flat[-1], np.inf)
    return values


@pytest.mark.parametrize(
    ("file", "change", "part"),
    [
        ("arrays/x.npy", lambda x: x[:, :3], "features"),
        ("arrays/x.npy", np.negative, "training values"),
        ("arrays/x.npy", swap_first_rows, "training values"),
        ("arrays/x.npy", nudge_last, "training values"),
        ("arrays/y.npy", np.flip, "training labels"),
        ("held/x.npy", nudge_last, "test values"),
        ("held/y.npy", np.flip, "test labels"),
    ],
)
def test_a_run_goes_on_only_with_the_very_same_data(run, stopped, arrays, capsys, file, change, part):
    shutil.copytree(arrays, "held")
    stopped(f"{SGD} --data.test_path held --run_dir a", 2)
    original = np.load(file)
    np.save(file, change(original.copy()))
    assert run("--resume a") == 2
    assert part in capsys.readouterr().err
    np.save(file, np.asfortranarray(original))  # the same values in other bytes
    assert run("--resume a") == 0


def test_a_run_that_stopped_at_its_start_is_held_to_its_data_too(run, stopped, arrays, metrics, capsys):
    """Its config.yaml already has the l2 that these rows gave."""
    assert stopped("--data.path arrays --run_dir a", 0) == 130
    np.save("arrays/x.npy", -np.load("arrays/x.npy"))
    assert run("--resume a") == 2
    assert "data have changed" in capsys.readouterr().err
    np.save("arrays/x.npy", -np.load("arrays/x.npy"))
    assert run("--resume a") == run("--data.path arrays --run_dir whole") == 0
    assert metrics("a") == metrics("whole")


@pytest.mark.parametrize(
    ("old", "new"), [("solver: exact", "solver: sgd"), ("l2: 0.5", "l2: 0"), ("l2: 0.5", "l2: cv")]
)
def test_a_checkpoint_is_not_handed_to_another_solver(run, stopped, arrays, capsys, old, new):
    assert stopped("--data.path arrays --fit.l2 0.5 --run_dir a", 2) == 130
    config = Path("a/config.yaml")
    config.write_text(config.read_text().replace(old, new))
    assert run("--resume a") == 2
    assert "began as solver exact with a given penalty" in capsys.readouterr().err


TABLE = "x,n,y\n" + "".join(f"{i % 7}.5,{1 + i % 3},{i % 2}\n" for i in range(40))
LIBSVM = "".join(f"{i % 2} {1 + i % 3}:{i % 7}.5\n" for i in range(40))


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [(TABLE, "6.5,1,0", "6.5,2,0"), (TABLE, ".5,", ".5e1,"), (LIBSVM, "1 2:1.5", "1 3:1.5")],
    ids=["a weight", "a unit", "an index"],
)
def test_a_changed_file_is_noticed(run, stopped, capsys, text, old, new):
    Path("rows.txt").write_text(text)
    roles = "--data.target y --data.weight n" if text is TABLE else ""
    assert stopped(f"--data.path rows.txt {roles} --fit.solver sgd --run_dir a", 2) == 130
    Path("rows.txt").write_text(text.replace(old, new))
    assert run("--resume a") == 2
    assert "data have changed" in capsys.readouterr().err


def test_a_tables_checkpoint_of_format_1_is_fitted_again(run, stopped, curves, capsys):
    Path("rows.csv").write_text(TABLE)
    words = "--data.path rows.csv --data.target y --fit.solver sgd"
    assert run(words, "--run_dir whole") == 0
    stopped(f"{words} --run_dir old", 2)
    with safe_open("old/checkpoint.safetensors", "pt") as file:
        header, state = (
            file.metadata(),
            {name: torch.zeros_like(file.get_tensor(name)) for name in file.offset_keys()},
        )
    data = json.dumps({"rows": 32, "features": 2, "classes": ["0", "1"]})
    save_file(state, "old/checkpoint.safetensors", header | {"format_version": "1", "data": data})
    assert run("--resume old") == 0
    assert "Fitting again from step 0" in capsys.readouterr().err
    assert torch.equal(load("old").linear.weight, load("whole").linear.weight)
    assert curves("old") == curves("whole")


@pytest.mark.parametrize("content", [b"", b"{not json", b"[1]", b"{}", b"\xff\xfe\xfd"])
def test_a_damaged_metrics_file_is_named_and_kept(run, stopped, arrays, capsys, content):
    stopped(f"{SGD} --run_dir a", 2)
    Path("a/metrics.json").write_bytes(content)
    assert run("--resume a") == 2
    assert "metrics.json is damaged" in capsys.readouterr().err
    assert Path("a/metrics.json").read_bytes() == content


def test_a_folder_with_a_config_of_the_users_own_is_no_run(run, capsys):
    Path("config.yaml").write_text(text := "data: {source: points}  # mine\n")
    assert run("--resume .") == 2
    assert "use --config" in capsys.readouterr().err
    assert [file.read_text() for file in Path().iterdir()] == [text]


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
