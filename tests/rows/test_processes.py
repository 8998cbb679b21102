"""`fit` on three processes against one. The shares are uneven: one lacks a class and one is empty."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta

import numpy as np
import pytest
import scipy.sparse
import torch
import torch.distributed as dist

from lr_torch import InputError, LogisticRegression, fit
from tests.reference import flat, sample

CASES = {
    "small": ((200, 5, 3), {}),
    "tall": ((20_000, 20, 2), {"class_weight": "balanced"}),
    "classes": ((3000, 60, 8), {}),
    "wide": ((100, 3000, 2), {}),
    "sparse": ((3000, 60, 2), {}),
    "l1": ((3000, 60, 3), {"l1": 0.01}),
    "unpenalised": ((3000, 60, 2), {"l2": 0.0}),
    "cv": ((200, 5, 2), {"l2": "cv"}),
    "sgd": ((200, 1, 2), {"solver": "sgd", "batch_size": 16, "momentum": 0.5, "patience": 3, "epochs": 3}),
    "sgd classes": ((200, 5, 3), {"solver": "sgd", "batch_size": "full", "l1": 0.01}),
}


def run(case, rank=0, group=None):
    shape, options = CASES[case]
    x, y = sample(*shape)
    x, y = x[np.argsort(y)], np.sort(y)
    if group is not None:
        share = slice(*[0, len(y) // 7, len(y) // 7, len(y)][rank : rank + 2])
        x, y = x[share], y[share]
    torch.manual_seed(rank)  # the first process's start must win
    model = LogisticRegression(shape[1], shape[2], dtype=torch.float64)
    result = fit(model, scipy.sparse.csr_array(x) if case == "sparse" else x, y, group=group, **options)
    return flat(model), result.objective, result.converged


def worker(rank, meeting):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{meeting}", timedelta(seconds=120), world_size=3, rank=rank)
    results = {case: run(case, rank, dist.group.WORLD) for case in CASES}
    if rank == 1:  # with no group given, a fit inside a distributed job must not wait for the others
        results["alone"] = run("small")
    try:
        fit(LogisticRegression(1), np.ones((2, 1)), [0, 1 + (rank == 2)], group=dist.group.WORLD)
    except InputError as error:
        results["refusal"] = str(error)
    dist.destroy_process_group()
    return results


@pytest.fixture(scope="module")
def by_process(tmp_path_factory):
    meeting = tmp_path_factory.mktemp("group") / "meeting"
    with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(worker, range(3), [meeting] * 3))


@pytest.mark.parametrize("case", CASES)
def test_processes_agree_with_each_other_and_with_one(by_process, case):
    weights, objective, converged = run(case)
    for results in by_process:
        assert np.array_equal(results[case][0], by_process[0][case][0])
        assert results[case][1:] == (pytest.approx(objective, rel=1e-6), converged)
    if case.startswith("sgd"):
        np.testing.assert_allclose(by_process[0][case][0], weights, atol=1e-12)


def test_no_group_means_no_communication(by_process):
    np.testing.assert_allclose(by_process[1]["alone"][0], run("small")[0], atol=1e-10)


def test_bad_labels_in_one_share_stop_every_process(by_process):
    assert all("class indices" in results["refusal"] for results in by_process)
