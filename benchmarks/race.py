"""Find the fastest peer setting that comes within 1e-6 of the best objective, at alpha=1 (C=1).

Each peer is tried in float32 and float64, at the loosest power of ten that gets it there. The change of
precision is not timed. Each peer has a process of its own, with a warm-up, which is ended once a fit is
slower than the best so far. The processes are forked, so the caller must not have run torch or a solver.

The peers' own Python imports this file, `measure.py` and `peers.py`: they keep to Python 3.14, without torch.
"""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sklearn.linear_model  # noqa: F401  (once here, not in every fork)
from scipy.special import logsumexp

from benchmarks.measure import best_time, duration, extra_memory
from benchmarks.peers import Fitter, Peer, ours

REACHED = 1e-6
SLOW = 10  # seconds: above this, a precision that can hardly win is not worth a fit
PEER_PYTHON = "LR_TORCH_PEER_PYTHON"


class Trial(NamedTuple):
    name: str
    dtype: type
    tol: float
    seconds: float
    memory: int
    objective: float

    @property
    def setting(self) -> str:
        return f"{self.name}, {self.dtype.__name__}, tol {self.tol:.0e}"


def objective(x: Any, y: np.ndarray, weight: np.ndarray, bias: np.ndarray, l1: bool) -> float:
    """J in float64, by NumPy alone."""
    weight = weight.astype(np.float64)
    logits = np.concatenate([x[i : i + 4096] @ weight.T for i in range(0, len(y), 4096)]) + bias
    if len(weight) == 1:
        loss = np.logaddexp(0, logits[:, 0] * (1 - 2 * y)).sum()
    else:
        loss = (logsumexp(logits, axis=1) - logits[np.arange(len(y)), y]).sum()
    return float(loss + (np.abs(weight).sum() if l1 else (weight**2).sum() / 2)) / len(y)


def apart(job: Callable[[], Any], python: str | None = None) -> Any:
    """The result of a job in a fork, or in another Python. None if it ran out of time."""
    with tempfile.NamedTemporaryFile() as result:
        if python:
            code = "import pickle, sys; pickle.load(sys.stdin.buffer)()"
            task = pickle.dumps(partial(_save, job, result.name))
            status = subprocess.run(
                [python, "-c", code], input=task, cwd=Path(__file__).parents[1]
            ).returncode
        else:
            process = multiprocessing.get_context("fork").Process(target=_save, args=(job, result.name))
            process.start()
            process.join()
            status = process.exitcode
        if status not in (0, -signal.SIGALRM):
            raise ChildProcessError(f"its process ended with status {status}")
        return None if status else pickle.load(result)


def _save(job: Callable[[], Any], path: str) -> None:
    warnings.simplefilter("ignore")
    Path(path).write_bytes(pickle.dumps(job()))


class Race:
    """Ours and the peers, on one problem."""

    left_out: set[str] = set()  # noqa: RUF012  (of every race, for the foot of the table)

    def __init__(self, x: Any, y: np.ndarray, l1: bool = False) -> None:
        self.x, self.y, self.l1 = x, y, l1
        self.mine = self.time(Peer("lr_torch", ours), x.dtype.type)
        self.best = self.mine.objective

    def reached(self, trial: Trial) -> bool:
        return trial.objective <= self.best * (1 + REACHED)

    def time(self, peer: Peer, dtype: type, tol: float = 0, limit: float = 0) -> Trial | None:
        """One setting, wherever it stops. None if it takes over `limit` seconds, unless that is 0."""

        def job() -> Trial:
            x = self._warm_up(peer.fitter, dtype)
            return self._repeated(peer, x, self._once(peer, x, tol, limit))

        return apart(job)

    def finishers(self, peers: list[Peer], slack: float = 1.1) -> list[Trial]:
        """Those that get there in about `slack` times the best time so far, fastest first."""
        done: list[Trial] = []
        for peer in peers:
            python = os.environ.get(PEER_PYTHON) if peer.elsewhere else None
            if peer.elsewhere and not python:
                self.left_out.add(f"Skipped {peer.name}: {PEER_PYTHON} is not set.")
                continue
            for dtype in peer.dtypes:
                # float64 is the same work on twice the bytes, unless float32 is too coarse for the data.
                enough = [trial for trial in done if trial.dtype is np.float32]
                if dtype is not peer.dtypes[0] and dtype is np.float64:  # noqa: SIM102
                    if any(trial.name == peer.name or done[0].seconds > SLOW for trial in enough):
                        break
                limit = slack * done[0].seconds + 0.1 if done else 200
                try:
                    trial = apart(partial(self._ladder, peer, dtype, limit), python)
                except ChildProcessError as error:
                    self.left_out.add(f"{peer.name} failed in {dtype.__name__} on {self.x.shape}: {error}.")
                    continue
                if trial is None:
                    print(f"  {peer.name}, {dtype.__name__}: out of time, or stalled", file=sys.stderr)
                    continue
                self.best = min(self.best, trial.objective)
                done = sorted([*done, trial], key=lambda trial: trial.seconds)
        done = [trial for trial in done if self.reached(trial)]
        assert done, "no peer reached the optimum"
        assert self.reached(self.mine), "lr_torch did not reach the optimum"
        return done

    def _ladder(self, peer: Peer, dtype: type, limit: float) -> Trial | None:
        x, digits = self._warm_up(peer.fitter, dtype), peer.digits
        trial = self._once(peer, x, 10.0**-digits, limit)
        # A looser tolerance stops sooner on the same path, so it needs no limit.
        while self.reached(trial) and digits > 1:
            digits -= 1
            if not self.reached(looser := self._once(peer, x, 10.0**-digits, 0)):
                break
            trial = looser
        while not self.reached(trial):
            digits += 1
            last, trial = trial, self._once(peer, x, 10.0**-digits, limit)
            if digits > 12 or (digits > 6 and trial.objective == last.objective):
                return None
        return self._repeated(peer, x, trial)

    def _warm_up(self, fitter: Fitter, dtype: type) -> Any:
        """Do the imports and any compiling, and give the features in this precision."""
        x, y = self.x.astype(dtype, copy=False), self.y
        few = np.concatenate([np.flatnonzero(y == label)[:20] for label in range(y.max() + 1)])
        fitter(x[few][:, :100].copy(), y[few], 0.1, self.l1)
        return x

    def _once(self, peer: Peer, x: Any, tol: float, limit: float) -> Trial:
        fits, seconds = [], []

        def fit() -> None:
            signal.setitimer(signal.ITIMER_REAL, limit)  # ends this process
            fits.append(peer.fitter(x, self.y, tol, self.l1))
            signal.setitimer(signal.ITIMER_REAL, 0)

        memory = extra_memory(lambda: seconds.append(best_time(fit, repeats=1)))
        value = objective(x, self.y, *fits[0], self.l1)
        trial = Trial(peer.name, x.dtype.type, tol, seconds[0], memory, value)
        print(f"  {trial.setting}: {duration(trial.seconds)}, J = {value:.9g}", file=sys.stderr)
        return trial

    def _repeated(self, peer: Peer, x: Any, trial: Trial) -> Trial:
        if trial.seconds > 2:
            return trial
        again = partial(peer.fitter, x, self.y, trial.tol, self.l1)
        seconds = best_time(again, repeats=200, budget=max(2 * trial.seconds, 0.5))
        return trial._replace(seconds=min(seconds, trial.seconds))


def print_left_out() -> None:
    for line in sorted(Race.left_out):
        print(f"\n{line}")
