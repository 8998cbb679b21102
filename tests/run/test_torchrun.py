import multiprocessing
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from lr_torch import load, train
from lr_torch.run import results
from lr_torch.run.measure import Watcher

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and names the loopback interface")


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def worker(environment, folder, words, fate):
    """One process as torchrun would start it. `fate` is a signal that the second gives itself at epoch 3."""
    os.environ.update(environment)
    os.chdir(folder)
    results.write_figures = lambda *_: None
    if fate and environment["RANK"] == "1":
        watch = Watcher.__call__
        Watcher.__call__ = lambda self, now: os.kill(os.getpid(), fate) if now.step == 3 else watch(self, now)
    sys.stderr = Path(f"{environment['RANK']}.log").open("w", buffering=1)  # noqa: SIM115
    sys.exit(train.main(words.split()))


def together(words, size=2, fate=None):
    """Exit statuses of `size` processes, forked from a server that has imported torch once."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["lr_torch.run.job", "pytest"])
    common = {"WORLD_SIZE": str(size), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    workers = [
        context.Process(
            target=worker, args=(common | {"RANK": str(rank)}, Path.cwd(), f"{words} --device cpu", fate)
        )
        for rank in range(size)
    ]
    for process in workers:
        process.start()
    for process in workers[:1] if fate else workers:
        process.join(120)
    for process in workers:
        process.kill()
        process.join()
    return [process.exitcode for process in workers]


def assert_same_model(folder, other):
    torch.testing.assert_close(load(folder).state_dict(), load(other).state_dict(), atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    "words",
    [
        "--data.path arrays",  # sorted, so the first share holds only one class
        "--data.path arrays --data.classes 1 2",  # so the first share has no weight at all
        "--data.path arrays --fit.solver sgd --fit.batch_size 50 --fit.patience 3 --fit.epochs 4",
        "--data.source points --fit.epochs 3",
        "--data.path rows.libsvm --fit.l1 0.01",
        "--data.path rows.csv --data.target y --fit.l2 0 --summary.robust",
    ],
)
def test_two_processes_give_the_model_and_scores_of_one(run, arrays, metrics, words):
    rows = [(i % 7, i % 5, int(i % 3 == 0)) for i in range(41)]
    Path("rows.csv").write_text("a,b,y\n" + "".join(f"{a},{b},{y}\n" for a, b, y in rows))
    Path("rows.libsvm").write_text("".join(f"{y} 1:{a} {2 + b}:1\n" for a, b, y in rows))
    assert run(words, "--run_dir one") == 0
    assert together(words) == [0, 0]
    [two] = Path("runs").iterdir()
    assert_same_model("one", two)
    for name in metrics("one").keys() & {"train", "test"}:
        one, both = metrics("one")[name], metrics(two)[name]
        assert both.pop("confusion") == one.pop("confusion")
        assert both == pytest.approx(one, abs=1e-6)
    assert Path("1.log").read_text() == ""


@pytest.mark.parametrize("solver", ["sgd", "exact"])
@pytest.mark.parametrize(
    ("x", "y", "accuracy"), [([-1, -1, 1, 1, 1], [0, 0, 1, 1, 0], 0.8), ([1], [1], 1.0)], ids=["five", "one"]
)
def test_each_row_counts_once_and_a_share_may_be_empty(run, metrics, solver, x, y, accuracy):
    for folder, features, labels in (("train", [-1, 1], [0, 1]), ("test", x, y)):
        Path(folder).mkdir()
        np.save(f"{folder}/x.npy", np.float64(features))
        np.save(f"{folder}/y.npy", labels)
    words = f"--data.path train --data.test_path test --fit.solver {solver} --fit.epochs 2"
    size = 3 if len(x) == 1 else 2
    assert together(f"{words} --run_dir many", size) == [0] * size
    assert (metrics("many")["test"]["rows"], metrics("many")["test"]["accuracy"]) == (len(x), accuracy)
    assert run(words, "--run_dir one") == 0
    assert_same_model("one", "many")


@pytest.mark.parametrize("fate", ["SIGKILL", "SIGSTOP"])
def test_losing_a_process_ends_the_other_and_resume_carries_on(run, arrays, curves, fate):
    words = "--data.path arrays --fit.solver sgd --fit.epochs 5"
    timeout = 3 if fate == "SIGSTOP" else 600
    assert together(f"{words} --run_dir two --timeout {timeout}", fate=getattr(signal, fate))[0] == 1
    assert "lost contact with another process" in Path("0.log").read_text()
    assert together("--resume two") == [0, 0]
    assert "Resuming after step 2" in Path("0.log").read_text()
    assert run(words, "--run_dir one") == 0
    assert_same_model("one", "two")
    assert [step for step, _ in curves("two")["loss/train"]] == list(range(6))


@pytest.mark.parametrize("data", ["arrays", "rows.libsvm"])
def test_the_checksums_of_the_data_are_those_of_one_process_and_cover_every_share(run, arrays, data):
    rows = [f"{i % 2} {1 + i % 5}:{i % 7}.5\n" for i in range(41)]
    Path("rows.libsvm").write_text("".join(rows))
    words = f"--data.path {data} --fit.solver sgd --fit.epochs 5 --run_dir two"
    assert together(words, fate=signal.SIGKILL)[0] == 1
    shutil.copytree("two", "one")
    assert run("--resume one") == 0
    Path("rows.libsvm").write_text("".join(rows[:-1]) + "0 1:9\n")
    np.load(arrays / "x.npy", mmap_mode="r+")[-1, -1] += 1
    assert together("--resume two")[0] == 2
    assert "training values" in Path("0.log").read_text()


def test_torchrun_as_two_nodes(run, arrays):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
    launcher += [f"--master-port={free_port()}", "--local-addr=127.0.0.1"]
    job = ["-m", "lr_torch.train", "--data.path", arrays, "--run_dir", "two", "--device", "cpu"]
    Path("elsewhere").mkdir()
    nodes = [
        subprocess.Popen([*launcher, f"--node-rank={rank}", *job], cwd=folder)
        for rank, folder in enumerate([".", "elsewhere"])
    ]
    try:
        assert [node.wait(300) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()
    assert run("--data.path arrays --run_dir one") == 0
    assert_same_model("one", "two")
    assert not any(Path("elsewhere").iterdir())


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus(run, arrays):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    subprocess.run([*launcher, "-m", "lr_torch.train", "--data.path", arrays, "--run_dir", "two"], check=True)
    assert "device: cuda" in Path("two/config.yaml").read_text()
    assert run("--data.path arrays --device cpu --run_dir one") == 0
    assert_same_model("one", "two")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the threads' names from /proc")
def test_no_thread_of_gloo_is_left_when_python_shuts_down(arrays):
    Path("job.py").write_text(
        "from pathlib import Path\n"
        "from lr_torch import train\n"
        "from lr_torch.cli.command import launch\n"
        "from lr_torch.run import results\n"
        "import torch\n"
        "results.write_figures = lambda *_: None\n"
        "try:\n"
        "    launch(train.main)\n"
        "finally:\n"
        "    assert not any('gloo' in name.read_text() for name in Path('/proc/self/task').glob('*/comm'))\n"
    )
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    subprocess.run([*launcher, "job.py", "--data.path", arrays, "--device", "cpu"], check=True, timeout=300)
