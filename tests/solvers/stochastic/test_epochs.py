import copy

import numpy as np
import pytest
import scipy.sparse
import torch
import torch.nn.functional as F
from scipy.special import expit

from lr_torch import FitError, LogisticRegression, fit
from lr_torch.rows import features
from lr_torch.rows.labelled import Rows
from lr_torch.solvers.stochastic.batches import Batches
from tests.reference import fitted, flat, objective, peer_optimum, sample, weights_of


def sgd(x, y, **options):
    return fitted(x, y, solver="sgd", **options)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("batch_size", [32, "full"])
@pytest.mark.parametrize(("momentum", "decay", "l2"), [(0, 1, 0), (0.9, 0.7, 0.05)])
def test_it_matches_torch_optim_step_for_step(classes, batch_size, momentum, decay, l2):
    x, y = map(torch.tensor, sample(96, 4, classes))
    model = LogisticRegression(4, classes, dtype=torch.float64)
    twin, seen = copy.deepcopy(model), []
    options = {"lr": 0.3, "momentum": momentum, "lr_decay": decay, "l2": l2, "batch_size": batch_size}
    fit(model, x, y, solver="sgd", epochs=4, seed=5, callback=seen.append, **options)

    groups = [{"params": [twin.linear.weight], "weight_decay": l2}, {"params": [twin.linear.bias]}]
    optimiser = torch.optim.SGD(groups, lr=0.3, momentum=momentum)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, decay)
    for epoch, progress in enumerate(seen[1:]):
        order = torch.tensor(np.random.default_rng([5, epoch]).permutation(96))
        losses = []
        for batch in order.split(96 if batch_size == "full" else batch_size):
            logits = twin.logits(x[batch])
            if classes == 2:
                loss = F.binary_cross_entropy_with_logits(logits, y[batch].double())
            else:
                loss = F.cross_entropy(logits, y[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        schedule.step()
        np.testing.assert_allclose(progress.batch_losses, losses, rtol=1e-12)
        np.testing.assert_allclose(progress.parameters()[0], weights_of(twin)[0], rtol=1e-11)
    assert len(seen) == 5
    np.testing.assert_allclose(flat(model), flat(twin), rtol=1e-11)


def test_a_short_last_batch_takes_a_short_step():
    x, y = sample(129, 10)
    seen = []
    model, _ = sgd(x, y, init="zeros", lr=0.5, epochs=1, l2=0.0, callback=seen.append)
    order, weight, bias = np.random.default_rng([0, 0]).permutation(129), np.zeros((1, 10)), 0.0
    for batch, logged in zip((order[:128], order[128:]), seen[1].batch_losses, strict=True):
        assert logged.item() == pytest.approx(objective(x[batch], y[batch], weight, bias, l2=0))
        errors = expit(x[batch] @ weight[0] + bias) - y[batch]
        weight, bias = weight - 0.5 * errors @ x[batch] / 128, bias - 0.5 * errors.sum() / 128
    np.testing.assert_allclose(flat(model)[0], [*weight[0], bias])


@pytest.mark.parametrize("seed", range(5))
def test_one_row_past_a_full_batch_does_not_upset_the_default_rate(seed):
    x, y = sample(129, 10, seed=seed)
    assert sgd(x, y, init="zeros", epochs=30)[1].objective == pytest.approx(peer_optimum(x, y), rel=0.02)


def test_the_seed_decides_the_weights():
    first, again, other = (
        flat(sgd(*sample(), init="random", seed=seed, batch_size=16)[0]) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_an_epoch_holds_each_present_row_once():
    weight = torch.arange(5000) % 3
    rows = Rows.of(torch.zeros(5000, 1), torch.arange(5000) % 2, weight, num_classes=2, device="cpu")
    taken = [
        batch
        for group in Batches(rows, 7, 0, torch.float32).epoch(0)
        for batch in group.positions.split(list(group.lengths))
    ]
    assert {len(batch) for batch in taken[:-1]} == {7}
    assert torch.equal(torch.cat(taken).sort().values, weight.nonzero()[:, 0])


def test_a_batch_larger_than_a_block_gives_the_same_step(monkeypatch):
    whole = flat(sgd(*sample(), batch_size=200)[0])
    monkeypatch.setattr(features, "CPU_BLOCK_BYTES", 1)
    np.testing.assert_allclose(flat(sgd(*sample(), batch_size=200)[0]), whole, rtol=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
def test_gradient_descent_reaches_the_weighted_optimum(classes):
    x, y = sample(classes=classes)
    weight = np.linspace(0, 3, len(y))
    _, result = sgd(
        x, y, sample_weight=weight, batch_size="full", init="zeros", epochs=200, lr=1.0, momentum=0.8
    )
    assert result.objective == pytest.approx(peer_optimum(x, y, weight), rel=1e-9)


def test_l1_and_class_weights_mean_what_they_mean_to_the_exact_solver():
    x, y = sample(columns=12)
    options = {"l1": 0.04, "class_weight": [1, 4]}
    model, _ = sgd(x, y, batch_size="full", epochs=200, lr=0.5, momentum=0.7, **options)
    exact, _ = fitted(x, y, **options)
    np.testing.assert_allclose(flat(model), flat(exact), atol=1e-6)
    assert np.array_equal(flat(model) == 0, flat(exact) == 0) and (flat(model) == 0).any()


@pytest.mark.parametrize("scale", [1, 1e3, 1e6])
@pytest.mark.parametrize(("batch_size", "momentum"), [(1, 0), (32, 0.9), ("full", 0)])
def test_the_default_rate_descends_at_any_scale(scale, batch_size, momentum):
    x, y = sample(200, classes=3)
    model, result = sgd(scale * x, y, init="zeros", batch_size=batch_size, momentum=momentum, epochs=5)
    assert result.objective == pytest.approx(objective(scale * x, y, *weights_of(model)))
    assert result.objective < 0.8 * np.log(3)


@pytest.mark.parametrize("lr", [1e3, 1e30])
def test_too_high_a_rate_fails_and_offers_no_bad_checkpoint(lr):
    seen = []
    with pytest.raises(FitError, match=r"fit\.lr"):
        sgd(*sample(), lr=lr, init="zeros", dtype=torch.float32, callback=seen.append)
    assert [progress.step for progress in seen if progress.state] == [0]


def test_early_stopping_keeps_the_best_epoch():
    seen = []
    options = {
        "epochs": 200,
        "lr": 0.5,
        "l2": 0.0,
        "batch_size": 16,
        "init": "zeros",
        "validation_fraction": 0.3,
    }
    model, _ = sgd(*sample(100, 60), patience=3, callback=seen.append, **options)
    best = min(seen[1:], key=lambda progress: progress.validation_loss)
    assert seen[-1].step == best.step + 3 < 200
    assert np.array_equal(weights_of(model)[0], best.parameters()[0])


def test_resuming_from_any_epoch_gives_the_unbroken_weights():
    x, y = sample(classes=3)
    options = {"epochs": 6, "momentum": 0.9, "lr_decay": 0.8, "batch_size": 32, "patience": 2}
    seen = []
    unbroken, result = sgd(x, y, callback=seen.append, **options)
    for progress in seen:
        resumed, again = sgd(x, y, resume=progress.state, init="zeros", **options)
        assert np.array_equal(flat(resumed), flat(unbroken))
        assert again.history == result.history


def test_rows_sorted_by_class_learn_as_well_as_shuffled_ones():
    x, y = sample(3000, 10, 3)
    order = np.argsort(y)
    _, result = sgd(x[order], y[order], epochs=5, lr_decay=0.5)
    assert result.objective == pytest.approx(peer_optimum(x, y), rel=0.02)


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_with_no_rate_a_huge_column_does_not_starve_the_others(layout):
    x = np.c_[[-3, -2, -1, 1, 2, 3], [30000, 50000, 70000, 40000, 60000, 80000]].astype(np.float32)
    model, result = sgd(layout(x), np.arange(6) // 3, init="zeros", dtype=torch.float32)
    assert model.predict(x).tolist() == [0, 0, 0, 1, 1, 1]
    assert result.lr is None  # no single rate repeats this fit


@pytest.mark.parametrize("classes", [2, 3])
def test_columns_of_any_scales_learn_as_scaled_ones_do(classes):
    x, y = sample(2000, 8, classes)
    scaled = sgd(x, y, init="zeros", l2=0, lr_decay=0.7)[1]
    unscaled = sgd(x * np.logspace(-4, 6, 8), y, init="zeros", l2=0, lr_decay=0.7)[1]
    assert scaled.lr and unscaled.objective == pytest.approx(fitted(x, y, l2=0)[1].objective, rel=0.01)


def test_a_huge_row_of_weight_zero_has_no_effect():
    x, y = np.float32([1, 2, 3, 4, 5, 6, 1e20])[:, None], np.array([0, 0, 1, 0, 1, 1, 1])
    model, _ = sgd(x, y, sample_weight=[1] * 6 + [0], dtype=torch.float32)
    assert np.array_equal(flat(model), flat(sgd(x[:6], y[:6], dtype=torch.float32)[0]))
