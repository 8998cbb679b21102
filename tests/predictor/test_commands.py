"""`evaluate`, `predict`, `explain` and `load_predictor`, on a trained run of each source."""

import io
import json
import re
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import torch
from PIL import Image, ImageDraw
from scipy.special import expit, softmax
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

from lr_torch import (
    FitWarning,
    LogisticRegression,
    evaluate,
    explain,
    load,
    load_predictor,
    predict,
    save,
    train,
)
from lr_torch.report.figures.choice import row_figure
from lr_torch.storage import load_with_metadata

SOURCES = ["table", "three_classes", "images", "arrays", "libsvm", "points"]


def customers(count=120):
    random = np.random.default_rng(0)
    age, plan = random.integers(20, 70, count), random.choice(["basic", "plus", "=max"], count)
    risk = (age - 45) / 15 + (plan == "plus") + random.logistic(size=count)
    return pd.DataFrame(
        {
            "id": [f"{row:03}" for row in range(count)],
            "age": age,
            "plan": plan,
            "churn": np.where(risk > 0, "yes", "no"),
            "tier": np.digitize(risk, [-1, 1]) - 1,
        }
    )


def inputs(folder):
    """For each source: the input, and the flags that train on it."""
    random = np.random.default_rng(0)
    x = random.normal(size=(60, 5)) * (random.random((60, 5)) < 0.6)
    y = (x[:, 0] + random.normal(size=60) > 0).astype(int)
    customers().to_csv(table := folder / "customers.csv", index=False)
    (arrays := folder / "arrays").mkdir()
    np.save(arrays / "x.npy", x)
    np.save(arrays / "y.npy", y)
    dump_svmlight_file(x, 2 * y - 1, str(libsvm := folder / "rows.txt"), zero_based=False)
    pd.DataFrame({"x1": x[:, 0], "x2": x[:, 1], "label": np.array(["blue", "red"])[y]}).to_csv(
        points := folder / "points.csv", index=False
    )
    for row in range(20):
        (pictures := folder / "pictures" / ("cat", "not cat")[y[row]]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(150 + 60 * y[row], size=(9, 7, 3), dtype="u1")).save(
            pictures / f"{row}.png"
        )
    on_table = ["--data.path", table, "--data.features", "age", "plan", "--data.target"]
    return {
        "table": (table, [*on_table, "churn", "--data.test_fraction", 0]),
        "unpenalised": (table, [*on_table, "churn", "--fit.l2", 0]),
        "three_classes": (table, [*on_table, "tier"]),
        "images": (pictures.parent, ["--data.path", pictures.parent, "--data.image_size", 4]),
        "arrays": (arrays, ["--data.path", arrays]),
        "libsvm": (libsvm, ["--data.path", libsvm]),
        "points": (points, ["--data.source", "points", "--fit.epochs", 1]),
        "mnist": (
            None,
            ["--data.source", "mnist", "--data.classes", 0, 1, "--data.root", folder, "--fit.epochs", 1],
        ),
    }


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Gives the run and the input of a source. Each is trained once, without its figures."""
    folder = tmp_path_factory.mktemp("runs")
    known = inputs(folder)

    def run_of(source):
        path, flags = known[source]
        if not (run := folder / f"{source}_run").exists():
            with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()):
                patch.setattr("lr_torch.run.results.write_figures", lambda *_: None)
                assert train.main([*map(str, flags), "--run_dir", str(run), "--device", "cpu"]) == 0
        return run, path

    return run_of


def call(command, model, source, *flags):
    return command.main(list(map(str, ["--model", model, "--input", source, *flags])))


def parsed(text):
    as_text = dict.fromkeys(["id", "prediction", "explained_class"], str)
    return pd.read_csv(io.StringIO(text), dtype=as_text)


def by_hand(run, source):
    """The labels and the logits, from the saved weights and NumPy."""
    predictor = load_predictor(run)
    examples, weights = predictor.read(source, labelled=True), load(run).double().state_dict()
    x = examples.x.to_dense().double().numpy()
    return examples.y.numpy(), x @ weights["linear.weight"].numpy().T + weights["linear.bias"].numpy()


def as_probabilities(logits):
    return np.hstack([expit(-logits), expit(logits)]) if logits.shape[1] == 1 else softmax(logits, 1)


@pytest.mark.parametrize("source", SOURCES)
def test_predict_writes_every_row_in_order_at_full_precision(source, trained, capsys, monkeypatch):
    monkeypatch.setattr("lr_torch.predictor.predictions.CELLS_AT_ONCE", 32)
    run, path = trained(source)
    assert call(predict, run, path) == 0
    found, predictor = parsed(capsys.readouterr().out), load_predictor(run)
    names, expected = predictor.classes.names, as_probabilities(by_hand(run, path)[1])
    ids = {"table": ["id"], "three_classes": ["id"], "images": ["file"]}.get(source, [])
    assert list(found) == [*ids, "prediction", *(f"p_{name}" for name in names)]
    np.testing.assert_allclose(found.iloc[:, -len(names) :], expected, rtol=1e-11)
    np.testing.assert_allclose(predictor.predict_proba(path), expected, rtol=1e-11)
    assert found.prediction.tolist() == [names[c] for c in expected.argmax(1)]
    assert found.prediction.tolist() == list(map(str, predictor.predict(path)))


@pytest.mark.parametrize("source", SOURCES)
def test_evaluate_matches_scikit_learn(source, trained, capsys):
    run, path = trained(source)
    assert call(evaluate, run, path) == 0
    scores, (y, logits) = json.loads(capsys.readouterr().out), by_hand(run, path)
    p = as_probabilities(logits)
    assert scores["rows"] == len(y)
    assert scores["loss"] == pytest.approx(log_loss(y, p))
    assert scores["accuracy"] == pytest.approx(accuracy_score(y, p.argmax(1)))
    assert scores["auc"] == pytest.approx(
        roc_auc_score(y, p if p.shape[1] > 2 else p[:, 1], multi_class="ovr")
    )
    assert scores.items() >= load_predictor(run).evaluate(path).items()


@pytest.mark.parametrize("source", SOURCES)
def test_contributions_add_up_to_the_logit(source, trained, tmp_path, monkeypatch):
    monkeypatch.setattr("lr_torch.predictor.contributions.CELLS_AT_ONCE", 32)
    run, path = trained(source)
    assert call(explain, run, path, "--output", tmp_path, "--rows", 2) == 0
    found, logits = parsed((tmp_path / "contributions.csv").read_text()), by_hand(run, path)[1].max(1)
    if source == "libsvm":
        totals, found = found.groupby("row").contribution.sum(), found.drop_duplicates("row")
    else:
        totals = found.loc[:, "intercept":].sum(axis=1)
    np.testing.assert_allclose(totals, logits, atol=1e-12)
    np.testing.assert_allclose(found.logit, logits, atol=1e-12)
    (figure,) = tmp_path.glob("*_2*.png")
    with Image.open(figure) as picture:
        assert picture.width > 500

    predictor = load_predictor(run)
    axes = row_figure(predictor, predictor.read(path), 1).axes
    if source == "images":
        drawn = axes[-1].lines[-1].get_xdata()[0]
    else:
        drawn = sum(bar.get_width() for bar in axes[0].patches[:-1])
    assert drawn == pytest.approx(logits[1])


def test_a_tables_contributions_are_by_column_in_the_users_terms(trained, tmp_path):
    run, path = trained("table")
    assert call(explain, run, path, "--output", tmp_path, "--rows", 1) == 0
    found, table = parsed((tmp_path / "contributions.csv").read_text()), customers()
    coefficients = pd.read_csv(run / "coefficients.csv", index_col="term").coef
    assert list(found)[-3:] == ["intercept", "age", "plan"]
    np.testing.assert_allclose(found.age, coefficients["age"] * (table.age - table.age.mean()), atol=1e-5)
    assert found.plan.groupby(table.plan).nunique().tolist() == [1, 1, 1]

    predictor = load_predictor(run)
    examples = predictor.read(pd.DataFrame({"age": [0, 31], "plan": ["plus", "new"]}))
    ticks = [row_figure(predictor, examples, row).axes[0].get_yticklabels() for row in (0, 1)]
    labels = [{tick.get_text() for tick in row[1:-1]} for row in ticks]
    assert labels == [{"age = 0", "plan = plus"}, {"age = 31", "plan (unseen category)"}]


@pytest.mark.parametrize("reference", ["east", "south"])
def test_a_categorys_contributions_do_not_depend_on_the_reference_level(reference, tmp_path, monkeypatch):
    monkeypatch.setattr("lr_torch.run.results.write_figures", lambda *_: None)
    loans, run = Path(__file__).with_name("loans.csv"), tmp_path / "run"
    flags = ["--data.target", "default", "--fit.l2", "0", "--data.reference", f"{{region: {reference}}}"]
    assert train.main(["--data.path", str(loans), "--run_dir", str(run), *flags]) == 0
    assert call(explain, run, loans, "--output", tmp_path / "why", "--rows", 1) == 0
    found = pd.read_csv(tmp_path / "why/contributions.csv")
    by_region = found.region.groupby(pd.read_csv(loans).region).mean().to_dict()
    assert by_region == pytest.approx({"east": -0.266002, "north": -0.124619, "south": 0.413762}, abs=1e-6)
    assert found.intercept.tolist() == pytest.approx([-0.680394] * len(found), abs=1e-6)
    predictor = load_predictor(run)
    bars = row_figure(predictor, predictor.read(loans), 0).axes[0].patches[:-1]
    assert sorted(bar.get_width() for bar in bars) == pytest.approx(sorted(found.loc[0, "intercept":]))


@pytest.mark.parametrize("row", ["40,gold", ",plus", "4000,plus"])
def test_strict_refuses_a_row_that_is_patched_or_out_of_range(row, trained, tmp_path, capsys):
    (new := tmp_path / "new.csv").write_text("age,plan\n40,basic\n")
    assert call(predict, trained("table")[0], new, "--strict") == 0
    assert len(parsed(capsys.readouterr().out)) == 1
    new.write_text(f"age,plan\n40,basic\n{row}\n")
    for output in ([], ["--output", tmp_path / "out.csv"]):
        assert call(predict, trained("table")[0], new, "--strict", *output) == 2
        printed = capsys.readouterr()
        assert "1 of 2 rows" in printed.err
        assert "first is row 2" in printed.err
        assert not printed.out
    assert list(tmp_path.iterdir()) == [new]


def test_strict_refuses_a_libsvm_index_that_training_lacked(trained, tmp_path):
    (new := tmp_path / "new.txt").write_text("1 1:0.5\n1 1:0.5 9:1\n")
    assert [call(predict, trained("libsvm")[0], new, *flags) for flags in ([], ["--strict"])] == [0, 2]


@pytest.mark.parametrize("command", [predict, evaluate, explain])
def test_a_message_names_only_flags_that_its_command_takes(command, trained, tmp_path, capsys):
    (new := tmp_path / "new.csv").write_text("age,plan,churn\n30,basic,no\nunknown,plus,yes\n50,plus,no\n")
    output = ["--output", tmp_path / "why", "--rows", 1] if command is explain else []
    assert call(command, trained("table")[0], new, *output) == 2
    assert set(re.findall(r"data\.\w+", capsys.readouterr().err)) == {"data.missing"}
    assert call(command, trained("table")[0], new, *output, "--data.missing", "unknown") == 0


def test_an_unseen_level_gets_no_interval(trained, tmp_path, capsys):
    (new := tmp_path / "new.csv").write_text("age,plan\n40,basic\n40,gold\n")
    assert call(predict, trained("unpenalised")[0], new, "--interval") == 0
    found = parsed(capsys.readouterr().out)
    assert found.filter(like="ci_").isna().values.tolist() == [[False] * 4, [True] * 4]
    assert found.p_yes.notna().all()


def test_ids_and_labels_stay_the_users_own_and_stay_text(trained, tmp_path, capsys):
    (new := tmp_path / "new.csv").write_text("plan,age,id\nbasic,20,007\ngold,20,=1+1\n")
    assert call(predict, trained("three_classes")[0], new) == 0
    output = capsys.readouterr()
    assert [line.split(",")[:2] for line in output.out.splitlines()[1:]] == [["007", "-1"], ["'=1+1", "-1"]]
    assert "1 row with an unseen category" in output.err
    assert output.err.count("written after an apostrophe") == 1
    with pytest.warns(UserWarning, match="unseen category"):
        assert load_predictor(trained("three_classes")[0]).predict(new).tolist() == [-1, -1]


def test_the_threshold_moves_predictions_and_scores(trained, capsys):
    run, path = trained("table")
    assert call(predict, run, path, "--threshold", 0.8) == 0
    found = parsed(capsys.readouterr().out)
    assert found.p_yes.between(0.5, 0.8).any()
    assert ((found.prediction == "yes") == (found.p_yes > 0.8)).all()
    assert call(evaluate, run, path, "--threshold", 0.8) == 0
    accuracy = json.loads(capsys.readouterr().out)["accuracy"]
    assert accuracy == pytest.approx((found.prediction == customers().churn).mean())


@pytest.mark.parametrize(("flags", "level"), [([], 0.95), ([0.8], 0.8)])
def test_intervals_match_statsmodels(flags, level, trained, capsys):
    run, path = trained("unpenalised")
    assert call(predict, run, path, "--interval", *flags) == 0
    found, table = parsed(capsys.readouterr().out), customers()
    x = sm.add_constant(pd.get_dummies(table[["age", "plan"]], drop_first=True).astype(float))
    peer = sm.GLM((table.churn == "yes") * 1, x, sm.families.Binomial()).fit(tol=1e-12)
    expected = peer.get_prediction(x).conf_int(alpha=1 - level)
    np.testing.assert_allclose(found[["ci_low_yes", "ci_high_yes"]], expected, atol=1e-7)
    np.testing.assert_allclose(found[["ci_high_no", "ci_low_no"]], 1 - expected, atol=1e-7)
    np.testing.assert_allclose(load_predictor(run).intervals(path, level)[0][:, 1], expected[:, 0], atol=1e-7)


def test_an_mnist_model_reads_a_dark_digit_and_torchvisions_root(trained, tmp_path, capsys):
    run, _ = trained("mnist")
    for label, draw in enumerate(("ellipse", "rectangle")):
        page = Image.new("RGB", (300, 200), "white")
        getattr(ImageDraw.Draw(page), draw)((30, 20, 110 - 70 * label, 130), outline="navy", width=10)
        page.save(tmp_path / f"{label}.jpg")
    assert call(predict, run, tmp_path) == 0
    output = capsys.readouterr()
    assert parsed(output.out).prediction.tolist() == ["0", "1"]
    assert "2 of 2 pictures inverted" in output.err

    (raw,) = run.parent.glob("*/MNIST/raw")
    assert call(evaluate, run, raw.parent.parent) == 0
    recorded = json.loads((run / "metrics.json").read_text())["test"]
    assert json.loads(capsys.readouterr().out)["confusion"] == recorded["confusion"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_bare_model_file_takes_arrays(dtype, trained, tmp_path, capsys):
    _, arrays = trained("arrays")
    model = LogisticRegression(5, 3, output="logits", bias=False, dtype=dtype)
    save(model, file := tmp_path / "head.safetensors")
    x = np.load(arrays / "x.npy")
    expected = softmax(x @ model.linear.weight.detach().double().numpy().T, 1)
    assert call(predict, file, arrays / "x.npy") == 0
    np.testing.assert_allclose(parsed(capsys.readouterr().out)[["p_0", "p_1", "p_2"]], expected)
    assert load_predictor(file).predict(x).tolist() == expected.argmax(1).tolist()
    assert call(explain, file, arrays, "--output", tmp_path / "why", "--rows", 1) == 0


def test_a_tiny_probability_is_not_rounded_to_zero(tmp_path):
    model = LogisticRegression(1, bias=False)
    model.linear.weight.data.fill_(1)
    save(model, tmp_path / "model.safetensors")
    assert load_predictor(tmp_path).predict_proba([[100.0]])[0, 0] == pytest.approx(
        np.exp(-100), rel=1e-12, abs=0
    )


def test_evaluate_draws_its_figures(trained, tmp_path):
    assert call(evaluate, *trained("table"), "--output", tmp_path) == 0
    assert {file.stem for file in tmp_path.iterdir()} == {"roc", "calibration", "confusion_matrix"}


@pytest.mark.parametrize(
    ("command", "source", "flags", "message"),
    [
        (predict, "table", ["--interval"], "--fit.l2 0"),
        (predict, "table", ["--interval", 95], "--interval must be"),
        (predict, "table", ["--threshold", 50], "between 0 and 1"),
        (predict, "three_classes", ["--threshold", 0.3], "needs two classes"),
        (predict, "table", ["--output", "out.xlsx"], "CSV file"),
        (predict, "table", ["--input", "absent.csv"], "absent.csv"),
        (predict, "table", ["--model", "absent"], "no model at absent"),
        (predict, "table", ["--data.decimal", "dot"], "point or comma"),
        (evaluate, "table", ["--treshold", 0.2], "Did you mean '--threshold'"),
        (explain, "table", ["--output", "why", "--rows", 121], "no row 121"),
    ],
)
def test_bad_flags_exit_2_and_write_nothing(
    command, source, flags, message, trained, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert call(command, *trained(source), *flags) == 2
    output = capsys.readouterr()
    assert message in output.err
    assert not output.out
    assert not list(tmp_path.iterdir())


def test_a_nan_in_arrays_is_named_and_leaves_no_file(trained, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("lr_torch.predictor.predictions.CELLS_AT_ONCE", 4)
    np.save(tmp_path / "x.npy", np.where(np.arange(9)[:, None] == 6, np.nan, np.ones(5)))
    assert call(predict, trained("arrays")[0], tmp_path / "x.npy", "--output", tmp_path / "out.csv") == 2
    assert "Row 7 holds NaN" in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["x.npy"]


def test_no_output_replaces_an_input(trained, tmp_path, capsys):
    run, path = trained("table")
    table = shutil.copy(path, tmp_path / "contributions.csv")
    (link := tmp_path / "link.csv").symlink_to(table)
    arrays_run, arrays = trained("arrays")
    (labels := tmp_path / "labels.csv").symlink_to(arrays / "y.npy")
    attempts = [
        (predict, run, table, table),
        (predict, run, table, link),
        (predict, run, table, run / "model.safetensors"),
        (predict, arrays_run, arrays, labels),
        (explain, run, table, tmp_path),
    ]
    for command, model, source, output in attempts:
        assert call(command, model, source, "--output", output) == 2
        assert "would replace" in capsys.readouterr().err
    assert table.read_bytes() == path.read_bytes()
    assert call(explain, *trained("images"), "--output", trained("images")[1] / "why") == 2


@pytest.mark.parametrize(
    "content",
    [
        b"age,plan,churn\n40,basic,no\n",
        b"Remember the milk.\n",
        b"term,coef,odds_ratio\nage,0.1,1.1\n",
        b'{"train": {"rows": 3}}',
        b"\x88\x00\x00\xff" * 100_000,
        b"id,prediction,p_no,p_yes,my notes\n1,no,0.9,0.1,call her\n",
        b"id,age,prediction,p_no,p_yes\n1,40,no,0.9,0.1\n",
        b"prediction,p_value\n1,0.05\n",
        b"id,prediction,p_no,p_yes,p_mine\n1,no,0.9,0.1,0.3\n",
        b"id,prediction,explained_class,probability,logit,intercept,age,notes\n1,no,yes,0.1,-2,-1,-1,\n",
        b"id,prediction,explained_class,probability,logit,intercept,age,rank\n1,no,yes,0.1,-2,-1,-1,4\n",
    ],
    ids=[
        "data",
        "notes",
        "coefficients",
        "metrics",
        "binary",
        "annotated",
        "joined",
        "look-alike",
        "own p",
        "own notes",
        "own numbers",
    ],
)
@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_no_command_replaces_a_file_that_it_did_not_write(content, link, trained, tmp_path, capsys):
    (theirs := tmp_path / "theirs").write_bytes(content)
    for command, name in [(predict, "out.csv"), (explain, "contributions.csv"), (explain, "row_2.png")]:
        (folder := tmp_path / name.replace(".", "_")).mkdir()
        link(folder / name, theirs) if link else shutil.copy(theirs, folder / name)
        assert (
            call(command, *trained("table"), "--output", folder / name if command is predict else folder) == 2
        )
        assert f"would replace {folder / name}" in capsys.readouterr().err
        assert [file.read_bytes() for file in folder.iterdir()] == [content]


def test_a_command_replaces_its_own_output_and_not_another_commands(trained, tmp_path):
    (out := tmp_path / "contributions.csv").touch()
    for source, flags in [("unpenalised", ["--interval"]), ("three_classes", []), ("table", [])]:
        assert call(predict, *trained(source), "--output", out, *flags) == 0
    assert list(parsed(out.read_text())) == ["id", "prediction", "p_no", "p_yes"]
    assert call(explain, *trained("table"), "--output", tmp_path, "--rows", 1) == 2
    out.unlink()
    for source in ("libsvm", "table", "table"):
        assert call(explain, *trained(source), "--output", tmp_path, "--rows", 1) == 0
    assert call(predict, *trained("table"), "--output", out) == 2

    shutil.copy(tmp_path / "row_1.png", tmp_path / "roc.png")
    assert call(evaluate, *trained("table"), "--output", tmp_path) == 2
    assert not (tmp_path / "calibration.png").exists()
    (tmp_path / "roc.png").unlink()
    assert [call(evaluate, *trained("table"), "--output", tmp_path) for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    "damage",
    [
        {"classes": 3},
        {"classes": {"names": ["a", "a"], "rest": False, "kept": None}},
        {"classes": {"names": ["a", "b", "c"], "rest": False, "kept": None}},
        {"preparation": {"kind": "pictures", "settings": {"shape": [3, 10**6, 10**6], "subject_side": 1}}},
    ],
)
def test_damaged_metadata_is_refused(damage, trained, tmp_path, capsys):
    run, path = trained("images")
    model, saved = load_with_metadata(run)
    save(model, tmp_path / "model.safetensors", saved | damage)
    assert call(predict, tmp_path, path) == 2
    assert "damaged" in capsys.readouterr().err


def test_a_model_that_did_not_converge_says_so(trained, tmp_path):
    model, saved = load_with_metadata(trained("arrays")[0])
    save(model, tmp_path / "model.safetensors", saved | {"converged": False})
    with pytest.warns(FitWarning, match="did not reach an optimum"):
        load_predictor(tmp_path)


def test_predict_on_a_table_imports_nothing_for_pictures(trained):
    run, path = trained("table")
    command = [sys.executable, "-X", "importtime", "-m", "lr_torch.predict", "--model", run, "--input", path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert len(parsed(done.stdout)) == 120
    assert "polars" in imported
    assert not imported & {"torchvision", "matplotlib", "PIL", "tensorboard"}
