"""The exact solver on a GPU, against `torch.optim.LBFGS` and scikit-learn's array-API solvers on one card.

    SCIPY_ARRAY_API=1 python -m benchmarks.gpu [DEVICE [WORKLOAD ...]]

Each peer is timed until it is within 1e-6 of our objective, in whichever precision gets there sooner.
"""

import math
import sys
import time
import warnings
from functools import partial

import sklearn
import torch
from sklearn.linear_model import LogisticRegression as Peer
from torch import Tensor

from benchmarks.measure import best_time, duration, print_table
from benchmarks.race import REACHED, objective
from benchmarks.workloads import WORKLOADS
from lr_torch import LogisticRegression, fit

LIMIT = 120  # seconds for one peer's fit
ARRAY_API_SOLVERS = ("lbfgs", "newton-cg")  # newton-cd and newton-cd-gram take only NumPy's arrays


def torch_lbfgs(x: Tensor, y: Tensor, goal: float) -> float:
    model = torch.nn.Linear(x.shape[1], int(y.max()) + 1, device=x.device, dtype=x.dtype)
    for parameter in model.parameters():
        parameter.detach().zero_()
    settings = {"tolerance_grad": 0, "tolerance_change": 0, "line_search_fn": "strong_wolfe"}
    optimiser = torch.optim.LBFGS(model.parameters(), max_iter=100_000, **settings)
    start = time.perf_counter()

    def closure() -> Tensor:
        optimiser.zero_grad()
        losses = torch.nn.functional.cross_entropy(model(x), y, reduction="none")
        value = (losses.sum(dtype=torch.float64) + model.weight.double().square().sum() / 2) / len(y)
        if value.item() <= goal or time.perf_counter() - start > LIMIT:
            raise StopIteration(value.item() <= goal)
        value.backward()
        return value

    try:
        optimiser.step(closure)
    except StopIteration as stop:
        return time.perf_counter() - start if stop.value else math.inf
    return math.inf


def array_api(solver: str, x: Tensor, y: Tensor, goal: float) -> float:
    for exponent in range(2, 11):
        with sklearn.config_context(array_api_dispatch=True):
            start = time.perf_counter()
            peer = Peer(alpha=1.0, solver=solver, tol=10.0**-exponent, max_iter=100_000).fit(x, y)
            seconds = time.perf_counter() - start
        if objective(*(part.cpu().numpy() for part in (x, y, peer.coef_, peer.intercept_)), l1=False) <= goal:
            return seconds
        if seconds > LIMIT:
            break
    return math.inf


def compare(workload: str, device: str) -> list[list[str]]:
    x, y = (torch.tensor(part, device=device) for part in WORKLOADS[workload]())
    model = LogisticRegression(x.shape[1], int(y.max()) + 1, device=device)
    goal = fit(model, x, y).objective * (1 + REACHED)
    mine = best_time(lambda: fit(model, x, y, init="zeros"))
    rows = []
    peers = {f"scikit-learn {solver}": partial(array_api, solver) for solver in ARRAY_API_SOLVERS}
    for name, peer in ({"torch.optim.LBFGS": torch_lbfgs} | peers).items():
        seconds = min(peer(x.to(dtype), y, goal) for dtype in (torch.float32, torch.float64))
        rows.append([workload, duration(mine), name, duration(seconds), f"{seconds / mine:.1f}x"])
    return rows


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    device, *workloads = sys.argv[1:] or ["cuda"]
    rows = (row for workload in workloads or ["mnist10", "embeddings"] for row in compare(workload, device))
    print_table(["workload", "lr_torch", "peer", "its time", "speed"], rows)
