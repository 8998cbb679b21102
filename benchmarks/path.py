"""A cross-validated path against `LogisticRegressionCV`: five folds, ten values of C, MNIST even against odd.

    python -m benchmarks.path [WORKLOAD]

The peer gets each of its solvers, one job or one for each core, and the loosest tolerance at which its fit
at C=1 is within 1e-6 of the optimum, which is what ours keeps to at every C.
"""

import sys
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegressionCV

from benchmarks import exact
from benchmarks.measure import duration, print_table
from benchmarks.peers import Fitted, ours, scikit_learn
from benchmarks.workloads import WORKLOADS


def our_path(x: Any, y: np.ndarray, tol: float, l1: bool) -> Fitted:
    from lr_torch.estimator import LogisticClassifierCV

    model = LogisticClassifierCV(alphas=10, cv=5, scoring="neg_log_loss").fit(x, y)
    return model.coef_, model.intercept_


def peer_path(solver: str, jobs: int, x: Any, y: np.ndarray, tol: float, l1: bool) -> Fitted:
    from joblib import parallel_config

    options = {"Cs": 10, "cv": 5, "scoring": "neg_log_loss", "max_iter": 100_000, "n_jobs": jobs}
    with parallel_config(backend="threading"):  # a trial that is cut off must leave no workers behind
        model = LogisticRegressionCV(solver=solver, tol=tol, **options).fit(x, y)
    return model.coef_, model.intercept_


def loosest_tolerance(solver: str, optimum: float, limit: float) -> float | None:
    for tol in 10.0 ** -np.arange(3, 10):
        result = exact.trial(solver, partial(scikit_learn, solver), np.float32, tol, False, limit)
        if result is None:
            break
        if result.objective <= optimum * (1 + exact.REACHED):
            return tol
    return None


if __name__ == "__main__":
    workload = sys.argv[1] if len(sys.argv) > 1 else "even_odd"
    exact.use(WORKLOADS[workload]())
    optimum = exact.trial("lr_torch", ours, np.float32, 0, False, 0).objective
    mine = exact.trial("lr_torch", our_path, np.float32, 0, False, 0)
    winner = None
    for solver in ("newton-cholesky", "newton-cg", "lbfgs"):
        # A path is 50 fits, so one cold fit that takes a fifth of the best path cannot win.
        tol = loosest_tolerance(solver, optimum, winner.seconds / 5 if winner else 120)
        for jobs in (1, -1) if tol else ():
            name, limit = f"{solver}, tol {tol:.0e}, n_jobs {jobs}", 0 if winner is None else winner.seconds
            winner = (
                exact.trial(name, partial(peer_path, solver, jobs), np.float32, tol, False, limit) or winner
            )
            print(" ", name, winner, file=sys.stderr)
    row = [
        workload,
        duration(mine.seconds),
        winner.name,
        duration(winner.seconds),
        f"{winner.seconds / mine.seconds:.1f}x",
    ]
    print_table(["workload", "lr_torch", "fastest peer", "its time", "speed"], [row])
