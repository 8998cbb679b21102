import json
import subprocess
import sys
import tracemalloc
from datetime import timedelta

import numpy as np
import pytest
import torch
import torch.distributed as dist
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.special import expit, softmax
from sklearn import metrics as peer
from sklearn.calibration import calibration_curve

from lr_torch import InputError, LogisticRegression
from lr_torch.metrics import ranking
from lr_torch.metrics.ranking import GRID
from lr_torch.metrics.scores import assess, loss_and_error
from lr_torch.rows.labelled import Rows


def score(model, rows, threshold=0.5):
    return assess(model, rows, threshold).scores


def identity(classes, dtype=torch.float64):
    """A model whose logits are its input."""
    outputs = 1 if classes == 2 else classes
    model = LogisticRegression(outputs, classes, bias=False, dtype=dtype)
    model.linear.weight.data = torch.eye(outputs, dtype=dtype)
    return model


def rows_of(logits, y, weight=None, classes=2, device="cpu", group=None):
    x = np.asarray(logits, float).reshape(len(y), 1 if classes == 2 else classes)
    return Rows.of(x, np.asarray(y, int), weight, num_classes=classes, device=device, group=group)


def sample(seed, count, classes, ties=False):
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(count) % classes)
    if classes == 2:
        logits = random.normal(size=count) + 1.5 * y - 1
        return (logits.round() if ties else logits), y
    logits = random.normal(size=(count, classes)) + np.eye(classes)[y]
    return (logits[random.integers(count // 4, size=count)] if ties else logits), y


def expected_scores(logits, y, weight, threshold=0.5):
    two = logits.ndim == 1
    p = expit(logits) if two else softmax(logits, 1)
    said = (p > threshold).astype(int) if two else p.argmax(1)
    options = {"sample_weight": weight, "average": "binary" if two else "macro", "zero_division": 0}
    return {
        "loss": peer.log_loss(y, p, sample_weight=weight),
        "accuracy": peer.accuracy_score(y, said, sample_weight=weight),
        "baseline_accuracy": max(np.average(y == c, weights=weight) for c in set(y)),
        "precision": peer.precision_score(y, said, **options),
        "recall": peer.recall_score(y, said, **options),
        "f1": peer.f1_score(y, said, **options),
        "auc": peer.roc_auc_score(y, p, sample_weight=weight, multi_class="ovr"),
        "brier": peer.brier_score_loss(y, p, sample_weight=weight),
        "confusion": peer.confusion_matrix(y, said, sample_weight=weight),
    }


def assert_scores(found, expected):
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=1e-10, err_msg=name)


@given(st.integers(0, 10**6), st.sampled_from([2, 3, 7]), st.booleans(), st.booleans())
def test_every_score_matches_scikit_learn(seed, classes, ties, weighted):
    logits, y = sample(seed, 90, classes, ties)
    weight = np.random.default_rng(seed).uniform(0.1, 3, len(y)) if weighted else None
    rows = rows_of(logits, y, weight, classes)
    scores = score(identity(classes), rows)
    assert_scores(scores, expected_scores(logits, y, weight))
    assert loss_and_error(identity(classes), rows) == pytest.approx((scores["loss"], 1 - scores["accuracy"]))
    assert json.loads(json.dumps(scores, allow_nan=False))["rows"] == 90


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("mask_type", [bool, float])
def test_rows_of_weight_zero_are_absent_across_blocks(classes, mask_type, monkeypatch):
    monkeypatch.setattr("lr_torch.rows.features.CPU_BLOCK_BYTES", 1)
    monkeypatch.setattr(ranking, "_LOGITS_AT_ONCE", 50)
    monkeypatch.setattr(ranking, "_LEAST_ROWS", 50)
    logits, y = sample(0, 700, classes, ties=True)
    present = (np.random.default_rng(0).random(700) < 0.6) & (np.arange(700) // 150 != 1)
    logits[~present] = np.nan
    scores = score(identity(classes), rows_of(logits, y, present.astype(mask_type), classes))
    assert scores["rows"] == present.sum()
    assert_scores(scores, expected_scores(logits[present], y[present], None))


@pytest.mark.parametrize("threshold", [0.1, 0.8, 0.9999])
def test_the_threshold_moves_the_decisions(threshold):
    logits, y = sample(1, 200, 2)
    assert_scores(
        score(identity(2), rows_of(logits, y), threshold), expected_scores(logits, y, None, threshold)
    )


@pytest.mark.parametrize(("classes", "threshold"), [(2, 0), (2, 1.5), (2, float("nan")), (3, 0.3)])
def test_a_threshold_that_makes_no_sense_is_refused(classes, threshold):
    with pytest.raises(InputError, match="threshold"):
        score(identity(classes), rows_of(*sample(0, 12, classes), classes=classes), threshold)


def test_probabilities_that_round_to_one_keep_their_order_and_loss():
    scores = score(identity(2, torch.float32), rows_of([20, 30], [0, 1]))
    assert scores["auc"] == 1
    assert scores["loss"] == pytest.approx(10)
    many = rows_of([[200, 0, 0], [300, 0, 0], [0, 0, 50]], [1, 0, 2], classes=3)
    assert assess(identity(3, torch.float32), many).curves[0].auc == 1


def test_absent_classes():
    assert score(identity(2), rows_of([1, -1], [1, 1]))["auc"] is None
    logits, y = sample(0, 60, 3)
    logits, y = logits[y > 0], y[y > 0]
    scores = score(identity(3), rows_of(logits, y, classes=3))
    p = softmax(logits, 1)
    assert scores["auc"] == pytest.approx(np.mean([peer.roc_auc_score(y == c, p[:, c]) for c in (1, 2)]))
    assert scores["f1"] == pytest.approx(peer.f1_score(y, p.argmax(1), average="macro"))


def test_a_nan_feature_is_named():
    with pytest.raises(InputError, match="row 1, column 0"):
        score(identity(2), rows_of([0, np.nan], [0, 1]))


def test_curves_match_scikit_learn():
    logits, y = sample(3, 300, 2)
    assessment, p = assess(identity(2), rows_of(logits, y)), expit(logits)
    false, true = assessment.curves[1].roc()
    assert np.trapezoid(true, false) == pytest.approx(peer.roc_auc_score(y, p))
    assert set(zip(false, true, strict=True)) <= set(
        zip(*peer.roc_curve(y, p, drop_intermediate=False)[:2], strict=True)
    )

    *counts, precision, recall = assessment.curves[1].precision_recall()
    for position in (0, 30, 70, GRID - 1):
        said = p >= position / (GRID - 1)
        tn, fp, fn, tp = peer.confusion_matrix(y, said).ravel()
        assert [count[position] for count in counts] == [tp, fp, tn, fn]
        assert precision[position] == pytest.approx(peer.precision_score(y, said, zero_division=0))
        assert recall[position] == pytest.approx(peer.recall_score(y, said))

    came_true, stated = calibration_curve(y, p, n_bins=10, strategy="uniform")
    np.testing.assert_allclose(assessment.calibration[1:], [stated, came_true])


def test_sparse_rows_score_as_dense_ones():
    logits, y = sample(0, 80, 3)
    sparse = Rows.of(csr_array(logits), y, num_classes=3, device="cpu")
    assert_scores(score(identity(3), sparse), expected_scores(logits, y, None))


def test_memory_is_about_one_number_a_positive_row():
    logits, y = sample(0, 2_000_000, 2)
    rows = rows_of(logits, y)
    tracemalloc.start()
    score(identity(2, torch.float32), rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * y.sum() + 8 * 2**20


def test_scores_on_a_gpu(gpu):
    logits, y = sample(0, 200, 3)
    logits = logits.astype(np.float32).astype(float)
    model = identity(3, torch.float32).to(gpu)
    scores = score(model, rows_of(logits, y, classes=3, device=gpu))
    assert_scores(scores, expected_scores(logits, y, None))


SHARED_CASES = {
    "five rows, one wrong": ([2, 1, -1, -2, -3], [1, 0, 0, 0, 0], None, 2, 3),
    "one row": ([2], [1], None, 2, 0),
    "weighted, sorted by class": (sample(0, 60, 3)[0], np.arange(60) // 20, np.linspace(0, 2, 60), 3, 15),
}


def score_shares(rank, folder):
    dist.init_process_group(
        "gloo", init_method=f"file://{folder}/meeting", rank=rank, world_size=2, timeout=timedelta(minutes=2)
    )
    found = {}
    for name, (logits, y, weight, classes, cut) in SHARED_CASES.items():
        mine = slice(cut, None) if rank else slice(cut)
        weight = None if weight is None else weight[mine]
        found[name] = score(
            identity(classes), rows_of(logits[mine], y[mine], weight, classes, group=dist.group.WORLD)
        )
    (folder / f"{rank}.json").write_text(json.dumps(found))
    dist.destroy_process_group()


def test_two_processes_count_each_row_once(tmp_path):
    script = (
        "import runpy, sys, pathlib as p; runpy.run_path(sys.argv[1])['score_shares'](1, p.Path(sys.argv[2]))"
    )
    with subprocess.Popen([sys.executable, "-c", script, __file__, tmp_path]) as other:
        score_shares(0, tmp_path)
    assert other.returncode == 0
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first == second
    five, one, weighted = first.values()
    assert (five["rows"], five["accuracy"], five["auc"]) == (5, 0.8, 1)
    assert (one["rows"], one["accuracy"], one["auc"]) == (1, 1, None)
    assert_scores(weighted, expected_scores(*SHARED_CASES["weighted, sorted by class"][:3]))


def test_very_many_rows_are_ranked_in_half_the_memory(monkeypatch):
    monkeypatch.setattr(ranking, "_MOST_IN_FLOAT64", 100)
    random = np.random.default_rng(0)
    logits = random.normal(size=10_000).round(2)  # ties, at values that float32 must round alike
    y = (logits + random.logistic(size=len(logits)) > -3).astype(np.int8)
    model, rows = identity(2), rows_of(logits, y)
    assert model.linear.weight.dtype == torch.float64
    assert ranking.Positives(model, rows).scores.nbytes == 4 * y.sum()
    assert score(model, rows)["auc"] == pytest.approx(peer.roc_auc_score(y, logits), abs=1e-12)
