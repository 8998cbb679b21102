"""However the rows are held, a fit without a penalty gives the same summary."""

import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
from scipy.sparse import csr_array

from lr_torch import FitWarning, InputError, LogisticRegression, fit
from lr_torch.rows.labelled import Rows
from lr_torch.solvers.unpenalised.solve import MAX_COEFFICIENTS
from lr_torch.summary.inference import summarise
from lr_torch.summary.options import SummaryOptions

pytestmark = pytest.mark.filterwarnings("ignore::lr_torch.FitWarning")

CASES = ["two classes", "three classes", "firth", "redundant", "separated", "linear program"]


def case(name):
    random = np.random.default_rng(0)
    x = random.poisson(1.0, (240, 4)).astype(float)
    k = 3 if name == "three classes" else 2
    y = (x[:, :k] + random.gumbel(size=(240, k))).argmax(1)
    if name in ("redundant", "separated", "linear program"):
        x[:, 3] = x[:, 0] + x[:, 1]
    if name in ("separated", "linear program"):
        x[np.flatnonzero(y)[-3:], 3] += 1
    return x, y, k, {"firth": {"firth": True}, "linear program": {"max_iter": 1}}.get(name, {})


def figures(x, y, k, options, device="cpu", group=None):
    model = LogisticRegression(4, k, dtype=torch.float64, device=device)
    result = fit(model, x, y, l2=0.0, init="zeros", group=group, **options)
    rows = Rows.of(x, y, num_classes=k, device=device, group=group)
    table = summarise(model, result, rows=rows, options=SummaryOptions(robust=True)).table
    estimates = [] if "max_iter" in options else table["coef"] + table.get("std_err", [])
    verdict = f"{result.converged} {result.redundant} {result.separating}"
    return verdict, np.array(estimates, float).tolist()


def assert_same(found, expected):
    assert found[0] == expected[0]
    np.testing.assert_allclose(found[1], expected[1], rtol=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_sparse_mapped_and_integer_rows(name, tmp_path):
    x, *rest = case(name)
    np.save(tmp_path / "x.npy", x.astype("uint8"))
    for stored in (csr_array(x), np.load(tmp_path / "x.npy", mmap_mode="r")):
        assert_same(figures(stored, *rest), figures(x, *rest))


@pytest.mark.parametrize("gpu", ["cuda"], indirect=True)  # Apple's cannot hold a float64 model
@pytest.mark.parametrize("name", CASES)
def test_gpu(name, gpu):
    assert_same(figures(*case(name), device=gpu), figures(*case(name)))


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
def test_three_processes_of_which_one_has_no_rows(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    subprocess.run([sys.executable, __file__, tmp_path], check=True, timeout=300)
    (text,) = {(tmp_path / f"{rank}.json").read_text() for rank in range(3)}
    for name in CASES:
        assert_same(json.loads(text)[name], figures(*case(name)))


@pytest.mark.parametrize("name", ["two classes", "three classes", "separated"])
def test_history_objective_and_resume(name):
    x, y, k, _ = case(name)
    model, states = LogisticRegression(4, k, dtype=torch.float64), []
    result = fit(model, x, y, l2=0.0, callback=lambda progress: states.append(progress.state))
    assert all(later <= earlier + 1e-12 for earlier, later in pairwise(result.history))
    loss = model.likelihood.loss(model.logits(torch.from_numpy(x)), torch.from_numpy(y)).mean()
    assert result.objective == pytest.approx(loss.item(), rel=1e-12)
    resumed = LogisticRegression(4, k, dtype=torch.float64)
    assert fit(resumed, x, y, l2=0.0, resume=next(filter(None, states))).history == pytest.approx(
        result.history
    )
    torch.testing.assert_close(resumed.state_dict(), model.state_dict())


def test_float32_weights_that_cannot_hold_the_fit():
    x, y, _, _ = case("two classes")
    with pytest.warns(FitWarning, match="float64"):
        assert not fit(LogisticRegression(4), x + 1.7e9, y, l2=0.0).converged


def test_bad_input():
    with pytest.raises(InputError, match=r"limited to 3,000 coefficients.*fit\.l2"):
        fit(LogisticRegression(MAX_COEFFICIENTS), csr_array((2, MAX_COEFFICIENTS)), [0, 1], l2=0.0)
    with pytest.raises(InputError, match="row 1, column 0"):
        fit(LogisticRegression(1), [[0.0], [np.nan]], [0, 1], l2=0.0)
    with pytest.raises(InputError, match="2 names for 1 features"):
        fit(LogisticRegression(1), [[0.0], [1.0]], [0, 1], l2=0.0, names=["a", "b"])


def share_of_every_case(rank, folder):
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=3)
    share = [slice(0, 0), slice(0, 100), slice(100, None)][rank]
    found = {}
    for name in CASES:
        x, y, k, options = case(name)
        found[name] = figures(x[share], y[share], k, options, group=dist.group.WORLD)
    Path(folder, f"{rank}.json").write_text(json.dumps(found))
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.start_processes(share_of_every_case, (sys.argv[1],), 3, start_method="fork")
