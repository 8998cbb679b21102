"""A cross-validated path against `LogisticRegressionCV`: five folds, ten alphas, MNIST even against odd.

    python -m benchmarks.path [WORKLOAD]

Each of the peer's solvers gets the precision and the loosest tolerance at which its fit at alpha=1 is within
1e-6 of the optimum, which is what ours keeps to at every alpha. The fastest there runs the path with one job
and with one for each core. Any that took under twice as long then runs it with the better of the two.
"""

import sys
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegressionCV

from benchmarks.measure import duration, print_table
from benchmarks.peers import Fitted, Peer, scikit_learn_peers
from benchmarks.race import Race, Trial, print_left_out
from benchmarks.workloads import WORKLOADS

PATH = {"alphas": 10, "cv": 5, "scoring": "neg_log_loss"}


def our_path(x: Any, y: np.ndarray, tol: float, l1: bool) -> Fitted:
    from lr_torch.estimator import LogisticClassifierCV

    model = LogisticClassifierCV(**PATH).fit(x, y)
    return model.coef_, model.intercept_


def peer_path(solver: str, jobs: int, x: Any, y: np.ndarray, tol: float, l1: bool) -> Fitted:
    from joblib import parallel_config

    with parallel_config(backend="threading"):  # a trial that is cut off must leave no workers behind
        model = LogisticRegressionCV(solver=solver, tol=tol, max_iter=100_000, n_jobs=jobs, **PATH).fit(x, y)
    return model.coef_, model.intercept_


def fastest_path(race: Race) -> Trial:
    fits = race.finishers(scikit_learn_peers(race.x, race.y), slack=2)
    winner, best_jobs = None, 1
    for fit in (fit for fit in fits if fit.seconds <= 2 * fits[0].seconds):
        for jobs in (best_jobs,) if winner else (1, -1):
            peer = Peer(f"{fit.name}, n_jobs {jobs}", partial(peer_path, fit.name.split()[-1], jobs))
            trial = race.time(peer, fit.dtype, fit.tol, winner.seconds + 0.1 if winner else 0)
            if trial and (winner is None or trial.seconds < winner.seconds):
                winner, best_jobs = trial, jobs
    return winner


if __name__ == "__main__":
    workload = sys.argv[1] if len(sys.argv) > 1 else "even_odd"
    race = Race(*WORKLOADS[workload]())
    mine, winner = race.time(Peer("lr_torch", our_path), np.float32), fastest_path(race)
    speed = f"{winner.seconds / mine.seconds:.1f}x"
    row = [workload, duration(mine.seconds), winner.setting, duration(winner.seconds), speed]
    print_table(["workload", "lr_torch", "fastest peer", "its time", "speed"], [row])
    print_left_out()
