"""The exact solver against the fastest peer that also comes within 1e-6 of the best objective, at C=1.

    python -m benchmarks.exact [WORKLOAD ...]

Each peer is tried in float32 and float64, with its tolerance tightened tenfold until it gets there. Every
trial has a process of its own, after a warm-up, and is cut off once it is slower than the best peer so far.
"""

import multiprocessing
import signal
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from benchmarks.measure import best_time, duration, extra_memory, megabytes, print_table
from benchmarks.peers import Fitter, ours, peers_for
from benchmarks.workloads import WORKLOADS, Data

REACHED = 1e-6
_data: dict[str, Any] = {}  # filled before each fork, so that no trial copies its data


class Trial(NamedTuple):
    name: str
    seconds: float
    memory: int
    objective: float


def objective(x: Any, y: np.ndarray, weight: np.ndarray, bias: np.ndarray, l1: bool) -> float:
    """J in float64, by NumPy alone."""
    weight = weight.astype(np.float64)
    logits = np.concatenate([x[i : i + 4096] @ weight.T for i in range(0, len(y), 4096)]) + bias
    if len(weight) == 1:
        loss = np.logaddexp(0, logits[:, 0] * (1 - 2 * y)).sum()
    else:
        loss = (logsumexp(logits, axis=1) - logits[np.arange(len(y)), y]).sum()
    return float(loss + (np.abs(weight).sum() if l1 else (weight**2).sum() / 2)) / len(y)


def _timed(name: str, fitter: Fitter, dtype: type, tol: float, l1: bool, limit: float) -> Trial:
    warnings.simplefilter("ignore")
    x, y = _data["x"].astype(dtype, copy=False), _data["y"]
    few = np.concatenate([np.flatnonzero(y == label)[:20] for label in range(y.max() + 1)])
    fitter(x[few][:, :500], y[few], 0.1, l1)  # imports, and any compiling
    fits = []

    def once() -> None:
        signal.setitimer(signal.ITIMER_REAL, limit)  # ends this process
        fits.append(fitter(x, y, tol, l1))
        signal.setitimer(signal.ITIMER_REAL, 0)

    seconds: list[float] = []
    memory = extra_memory(lambda: seconds.append(best_time(once, repeats=1)))
    if seconds[0] < 2:
        seconds.append(best_time(once, repeats=200, budget=max(2 * seconds[0], 0.5)))
    return Trial(name, min(seconds), memory, objective(x, y, *fits[-1], l1))


def use(data: Data) -> Data:
    """Make this the data of the trials to come."""
    _data["x"], _data["y"] = data
    return data


def trial(*arguments: Any) -> Trial | None:
    """None if it ran out of time."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(_timed, *arguments).result()
        except BrokenProcessPool:
            return None


def ladder(
    name: str, fitter: Fitter, dtype: type, l1: bool, best: float, limit: float
) -> tuple[Trial | None, float]:
    """The trial at the loosest tolerance that comes near `best` in time, and the best objective now known."""
    last = None
    for tol in 10.0 ** -np.arange(2, 13):
        result = trial(f"{name}, {dtype.__name__}, tol {tol:.0e}", fitter, dtype, tol, l1, 1.1 * limit + 0.1)
        print(" ", result or f"{name}, {dtype.__name__}: out of time", file=sys.stderr)
        if result is None or (last and tol < 1e-6 and result.objective == last.objective):
            break
        best, last = min(best, result.objective), result
        if result.objective <= best * (1 + REACHED):
            return result, best
    return None, best


def compare(workload: str) -> list[str]:
    x, y = use(WORKLOADS[workload]())
    l1 = workload.endswith("_l1")
    mine = trial("lr_torch", ours, np.float32, 0, l1, 0)
    assert mine is not None
    best, winner = mine.objective, None
    for name, fitter in peers_for(x, y, l1).items():
        # In float32 a Cholesky factor can fail, and that peer then runs on for minutes. Set a limit first.
        for dtype in (np.float64, np.float32) if "cholesky" in name else (np.float32, np.float64):
            reached, best = ladder(name, fitter, dtype, l1, best, winner.seconds if winner else 200)
            if reached and (winner is None or reached.seconds < winner.seconds):
                winner = reached
            if reached and dtype is np.float32:
                break  # float64 would be the same work on twice the bytes
    assert winner is not None, "no peer reached the optimum"
    assert mine.objective <= best * (1 + REACHED), "lr_torch did not reach the optimum"
    return [
        workload,
        duration(mine.seconds),
        winner.name,
        duration(winner.seconds),
        f"{winner.seconds / mine.seconds:.1f}x",
        megabytes(x.nbytes if isinstance(x, np.ndarray) else x.data.nbytes + x.indices.nbytes),
        megabytes(mine.memory),
        megabytes(winner.memory),
    ]


if __name__ == "__main__":
    import sklearn.linear_model  # noqa: F401  (once here, not in every trial)

    header = ["workload", "lr_torch", "fastest peer", "its time", "speed", "data", "our extra", "its extra"]
    print_table(header, (compare(workload) for workload in sys.argv[1:] or WORKLOADS))
