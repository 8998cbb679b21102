import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from sklearn import datasets, linear_model
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from torchvision.datasets import MNIST

from lr_torch import closed_form, load, load_predictor
from lr_torch.data import mnist
from lr_torch.run import measure as watcher
from lr_torch.train import EXAMPLES
from tests.reference import peer_optimum


def test_mnist_0_against_1_as_a_new_user_runs_it(tmp_path, metrics, curves):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "lr_torch.train",
        "--config",
        EXAMPLES / "mnist01.yaml",
    ]
    done = subprocess.run([*command, "--data.root", "cache"], capture_output=True, text=True, check=True)
    [folder] = Path("runs").iterdir()
    assert f"tensorboard --logdir {folder.as_posix()}" in done.stdout
    assert "Penalty: l2 7.89578e-05" in done.stderr  # 1 / 12,665
    assert "epoch 10/10" in done.stderr
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"torchvision", "polars", "scipy", "pandas"} == {"torchvision"}

    scores = metrics(folder)
    assert (scores["train"]["rows"], scores["test"]["rows"]) == (12_665, 2_115)
    assert round((1 - scores["test"]["accuracy"]) * 2_115) <= 2
    assert scores["gradient_check"]["max_relative_error"] <= 1e-10
    drawn = {file.stem for file in folder.glob("figures/*.png")}
    assert drawn >= {"learning_curves", "filter", "confusion_matrix", "worst_mistakes"}

    logged = curves(folder)
    assert [step for step, _ in logged["loss/batch"]] == list(range(1, 991))
    assert logged["loss/train"][0] == (0, pytest.approx(np.log(2)))
    assert logged["loss/test"][-1] == (10, pytest.approx(scores["test"]["loss"]))
    assert logged["error/train"][-1] == (10, pytest.approx(100 - 100 * scores["train"]["accuracy"]))
    shown = EventMultiplexer().AddRunsFromDirectory("runs").Reload()
    assert list(shown.Runs()) == [folder.name]  # hyperparameters make no second run
    assert shown.ActivePlugins() == {"scalars", "images", "pr_curves", "hparams", "text"}
    assert "filter" in shown.PluginRunToTagToContent("images")[folder.name]


def test_ten_digits(tmp_path, run, metrics, public_data):
    mnist.unpack(MNIST, tmp_path, public_data / "mnist")
    assert run("--config", EXAMPLES / "mnist10.yaml", "--data.root . --run_dir ten") == 0
    assert metrics("ten")["test"]["accuracy"] >= 0.923


def test_a1a_t_scores_with_a_model_from_a1a(run, metrics, public_data):
    train, test = public_data / "tables/a1a", public_data / "tables/a1a.t"
    assert run("--data.path", train, "--data.test_path", test, "--run_dir a1a") == 0
    x, y, test_x, test_y = datasets.load_svmlight_files([train, test])
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(x, y)
    assert metrics("a1a")["test"]["accuracy"] == pytest.approx(peer.score(test_x, test_y), abs=1e-4)
    with pytest.warns(UserWarning, match="indices that the training file lacks"):
        ours = load_predictor("a1a").predict_proba(test)
    np.testing.assert_allclose(ours, peer.predict_proba(test_x), atol=1e-5)


def test_the_exact_solver_reaches_scikit_learns_optimum_and_is_logged(run, arrays, metrics, curves):
    assert run("--data.path arrays --data.test_fraction 0 --run_dir a") == 0
    x, y = np.load(arrays / "x.npy"), np.load(arrays / "y.npy")
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(x, y)
    assert load_predictor("a").predict_proba(arrays) == pytest.approx(peer.predict_proba(x), abs=1e-6)
    assert metrics("a")["converged"] is True
    assert [step for step, _ in curves("a")["loss/train"]] == list(range(metrics("a")["steps"] + 1))


def test_the_gap_is_printed_logged_and_kept_and_bounds_the_distance(run, arrays, metrics, curves, capsys):
    assert run("--data.path arrays --data.test_fraction 0 --fit.tol 0.1 --fit.max_iter 3 --run_dir a") == 0
    gap, objective, last = (metrics("a")[key] for key in ("gap", "objective", "steps"))
    assert 1e-12 < objective - peer_optimum(np.load(arrays / "x.npy"), np.load(arrays / "y.npy")) <= gap
    assert gap <= 0.1 * objective
    assert f"is proved to be within {gap:.1e} of the optimum" in capsys.readouterr().out
    assert curves("a")["gap"] == [(last, pytest.approx(gap))]


@pytest.mark.parametrize("options", ["--fit.epochs 1", "--fit.solver exact --fit.firth"])
def test_sgd_and_firth_claim_no_gap(run, metrics, curves, capsys, options):
    assert run("--data.source points --run_dir a", options) == 0
    assert "gap" not in metrics("a") | curves("a")
    assert "Gap" not in capsys.readouterr().out


def test_folds_that_stop_short_are_reported(run, arrays, capsys):
    run("--data.path arrays --fit.l2 cv --fit.folds 2 --fit.max_iter 1")
    assert "Warning: Fold 1, at l2 = " in capsys.readouterr().err


def test_a_rate_for_each_column_stays_null_in_the_config(run, arrays, capsys):
    np.save(arrays / "x.npy", np.load(arrays / "x.npy") * [1, 1, 1, 1e5])
    assert run("--data.path arrays --fit.solver sgd --run_dir a") == 0
    assert "a rate for each column" in capsys.readouterr().err
    assert yaml.safe_load(Path("a/config.yaml").read_text())["fit"]["lr"] is None


def test_a_large_exact_fit_is_scored_at_few_steps_and_at_the_last(run, arrays, metrics, curves, monkeypatch):
    monkeypatch.setattr(watcher, "SMALL_PASS", 0)
    assert run("--data.path arrays --run_dir a") == 0
    last, logged = metrics("a")["steps"], curves("a")
    assert [step for step, _ in logged["objective"]] == list(range(last + 1))
    assert [step for step, _ in logged["loss/test"]] == [*(s for s in (0, 1, 4, 16) if s < last), last]
    assert logged["loss/test"][-1][1] == pytest.approx(metrics("a")["test"]["loss"])


@pytest.mark.parametrize(
    "options", ["--fit.solver sgd --fit.init random --fit.patience 2", "--fit.l1 0.01", "--fit.l2 cv"]
)
def test_the_written_config_repeats_the_run(run, arrays, monkeypatch, options):
    assert run("--data.path arrays --seed 5 --run_dir first", options) == 0
    resolved = yaml.safe_load(Path("first/config.yaml").read_text())
    assert None not in (resolved["data"]["source"], resolved["fit"]["solver"], resolved["fit"]["l2"])
    assert (resolved["fit"]["lr"] is not None) == ("sgd" in options)
    monkeypatch.chdir("first")
    assert run("--config config.yaml") == 0
    [second] = Path("runs").iterdir()
    assert torch.equal(load(second).linear.weight, load(".").linear.weight)
    assert (second / "config.yaml").read_text() == Path("config.yaml").read_text()


@pytest.mark.parametrize("weights", ["first", "last"])
def test_a_wrong_gradient_fails_the_run(run, monkeypatch, capsys, weights):
    right = closed_form.gradients

    def planted(weight, *rest):
        by_weight, by_bias = right(weight, *rest)
        return by_weight + 1e-6 * (bool(weight.any()) == (weights == "last")), by_bias

    monkeypatch.setattr(closed_form, "gradients", planted)
    assert run("--data.source points --fit.epochs 1 --run_dir a") == 1
    assert "closed form disagree" in capsys.readouterr().err
    assert not Path("a/model.safetensors").exists()


def test_an_exact_fit_names_the_sgd_settings_that_it_ignores(run, arrays, capsys):
    assert run("--data.path arrays --fit.lr 0.1 --fit.epochs 2") == 0
    assert "does not use fit.lr, fit.epochs." in capsys.readouterr().err
    for words in ("", "--fit.lr 0.1 --fit.epochs 2 --fit.solver sgd"):
        assert run("--data.path arrays", words) == 0
        assert "does not use" not in capsys.readouterr().err


def test_class_weights_come_with_a_line_about_the_probabilities(run, arrays, capsys):
    for words, lines in (("", 0), ("--fit.class_weight balanced", 1)):
        assert run("--data.path arrays", words) == 0
        assert capsys.readouterr().err.count("not the population's") == lines


def test_one_against_the_rest_says_when_the_positive_label_is_absent(run, arrays):
    assert run("--data.path arrays --data.positive 2 --run_dir a") == 0
    np.save(arrays / "y.npy", np.char.add("class ", np.load(arrays / "y.npy").astype(str)))
    with pytest.warns(UserWarning, match="No row has the label '2', so all count as 'not 2'"):
        load_predictor("a").evaluate(arrays)


def test_a_terminal_gets_a_bar(run, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert run("--data.source points --fit.epochs 3") == 0
    shown = capsys.readouterr().err
    assert "100%" in shown
    assert "epoch 1/3" not in shown


def test_help_and_mistakes_import_no_torch_and_a_table_no_torchvision():
    Path("rows.csv").write_text("x,y\n" + "".join(f"{i % 7},{i % 2}\n" for i in range(40)))
    script = """if True:
        import contextlib, sys
        from lr_torch.__main__ import COMMANDS, dispatch
        for name in COMMANDS:
            with contextlib.suppress(SystemExit):
                dispatch([name, "--help"])
        assert dispatch(["train", "--data.source", "mnist", "--fit.lr", "fast"]) == 2
        assert dispatch(["train", "--data.path", ".", "--data.weight", "w"]) == 2  # taken for pictures
        assert dispatch(["train", "--data.path", "rows.csv", "--summary.robust"]) == 2
        assert dispatch(["predict", "--model", "a", "--input", "b", "--data.header_row", "-1"]) == 2
        assert not {"torch", "numpy"} & sys.modules.keys()
        assert dispatch(["train", "--data.path", "rows.csv", "--data.target", "y", "--run_dir", "a"]) == 0
        assert "torchvision" not in sys.modules
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert str(EXAMPLES) in done.stdout
    assert Path("a/figures/coefficients.png").is_file()


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA counts all private memory only on Linux")
def test_arrays_larger_than_the_memory_allowed(metrics):
    rows = 1_000_000
    x = np.lib.format.open_memmap("x.npy", "w+", np.float32, (rows, 150))  # 600 MB, nearly all of it a hole
    x[:2000, 0] = np.tile([-1, 1], 1000)
    x.flush()
    np.save("y.npy", np.arange(rows) % 2)
    script = """if True:
        import re, resource, polars, lr_torch.run.job
        from lr_torch.__main__ import dispatch
        used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
        resource.setrlimit(resource.RLIMIT_DATA, (used + 500_000_000,) * 2)
        lr_torch.run.results.write_figures = lambda *_: None
        assert dispatch("train --data.path . --device cpu --run_dir a".split()) == 0
        assert dispatch("evaluate --model a --input .".split()) == 0
        assert dispatch("predict --model a --input . --output a.csv".split()) == 0
    """
    threads = dict.fromkeys(["OMP_NUM_THREADS", "POLARS_MAX_THREADS"], "1")  # each one's stack counts too
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | threads)
    assert metrics("a")["train"]["rows"] + metrics("a")["test"]["rows"] == rows
    with Path("a.csv").open() as predictions:
        assert [line[0] for line in predictions][1:2001] == ["0", "1"] * 1000


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes only on Linux")
def test_a_huge_libsvm_index_costs_only_a_few_copies_of_the_model():
    for index in (2, 5_000_000):
        Path(f"{index}.txt").write_text("".join(f"{i % 2} 1:{i + 1} {index}:{2 + i % 3}\n" for i in range(6)))
    script = """if True:
        import resource
        from lr_torch import train
        for index in ("2", "5000000"):
            assert train.main(f"--data.path {index}.txt --device cpu --run_dir {index}".split()) == 0
            print("peak", 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    narrow, wide = (int(line.split()[1]) for line in done.stdout.splitlines() if line.startswith("peak"))
    assert wide - narrow < 6 * load("5000000").weight.nbytes
    assert load("5000000").weight[0, [0, -1]].tolist() == pytest.approx(load("2").weight[0].tolist())
    assert Path("5000000/figures/coefficients.png").is_file()
