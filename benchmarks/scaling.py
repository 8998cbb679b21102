"""The exact solver on two processes against one, and on a mapped file against the same rows in memory.

    python -m benchmarks.scaling [processes] [mapped]

`mapped` writes a 6 GB file to the temporary folder, and needs about 8 GB of memory.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.measure import duration, print_table
from benchmarks.workloads import WORKLOADS, tall

CAP = 1_500_000_000
SPAWN = multiprocessing.get_context("spawn")


def timed_fits(x: np.ndarray, y: np.ndarray, classes: int, group: object = None) -> tuple[float, float]:
    """The best of three times, and the objective."""
    from lr_torch import LogisticRegression, fit

    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = fit(LogisticRegression(x.shape[1], classes), x, y, group=group)
        times.append(time.perf_counter() - start)
    return min(times), result.objective


def one_share(workload: str, rank: int, size: int, meeting: str) -> tuple[float, float]:
    import torch
    import torch.distributed as dist

    torch.set_num_threads(1)
    x, y = WORKLOADS[workload]()
    if size > 1:
        dist.init_process_group("gloo", f"file://{meeting}", world_size=size, rank=rank)
    share = slice(rank * len(y) // size, (rank + 1) * len(y) // size)
    return timed_fits(x[share], y[share], int(y.max()) + 1, dist.group.WORLD)


def on_processes(workload: str, size: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(size, SPAWN) as pool:
        return max(
            pool.map(one_share, [workload] * size, range(size), [size] * size, [f"{folder}/meeting"] * size)
        )


def from_files(folder: str, capped: bool) -> tuple[float, float]:
    if capped:
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    x, y = (np.load(Path(folder, name), mmap_mode="r" if capped else None) for name in ("x.npy", "y.npy"))
    return timed_fits(x, y, 2)


def mapped() -> list[str]:
    part, labels = tall(1_000_000, 100)
    with tempfile.TemporaryDirectory() as folder:
        x = np.lib.format.open_memmap(Path(folder, "x.npy"), "w+", np.float32, (15 * len(part), 100))
        for copy, block in enumerate(x.reshape(15, *part.shape)):
            block[:] = (
                part + np.random.default_rng(copy).standard_normal(part.shape, np.float32) * part.std(0) / 10
            )
        x.flush()
        np.save(Path(folder, "y.npy"), np.tile(labels.astype(np.uint8), 15))
        with ProcessPoolExecutor(1, SPAWN, max_tasks_per_child=1) as pool:
            in_memory, on_disk = pool.map(from_files, [folder] * 2, [False, True])
    return compared("6 GB mapped under a 1.5 GB cap, against in memory", in_memory, on_disk)


def compared(name: str, base: tuple[float, float], new: tuple[float, float]) -> list[str]:
    return [
        name,
        duration(base[0]),
        duration(new[0]),
        f"{base[0] / new[0]:.2f}x",
        f"{abs(new[1] / base[1] - 1):.0e}",
    ]


if __name__ == "__main__":
    chosen, rows = sys.argv[1:] or ["processes", "mapped"], []
    for workload in ("tall", "even_odd", "mnist10", "embeddings") if "processes" in chosen else ():
        rows.append(
            compared(
                f"{workload}, two processes against one", on_processes(workload, 1), on_processes(workload, 2)
            )
        )
    if "mapped" in chosen:
        rows.append(mapped())
    print_table(["case", "baseline", "time", "speed", "objectives differ by"], rows)
