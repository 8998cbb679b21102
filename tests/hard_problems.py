"""Seeded hard problems for the exact solver, and their optima by a method of NumPy's and SciPy's alone.

`python -m tests.hard_problems FIRST LAST` tries a range of seeds.
"""

import sys
import warnings
from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse, special
lazy import torch  # only `fitted` needs these two

lazy from lr_torch import LogisticRegression, fit

HUGE = ("sentinel cells", "sentinel rows", "sentinels of both signs", "outliers", "heavy tails")
FAMILIES = (*HUGE, "scales", "offsets", "correlated", "near copies", "rare columns", "near separation",
            "rare class", "counts", "wide", HUGE[0], HUGE[3])  # fmt: skip


class Problem(NamedTuple):
    x: NDArray  # always dense, and already rounded to dtype
    y: NDArray
    sample_weight: NDArray
    num_classes: int
    l2: float
    l1: float
    dtype: str  # of x and of the weights
    sparse: bool  # whether fit is given x as CSR
    kind: str


class Optimum(NamedTuple):
    objective: float  # J at weight and bias, so never below the true optimum
    sure: bool  # whether a duality gap puts it within a relative 1e-8 of the true optimum
    representable: bool  # whether rounding to the problem's dtype costs under a relative 1e-7
    weight: NDArray
    bias: NDArray


def problem(seed: int) -> Problem:
    rng, family = np.random.default_rng(seed), FAMILIES[seed % len(FAMILIES)]
    k, n, d = int(rng.choice([2, 2, 2, 3, 5])), int(10 ** rng.uniform(1.5, 3)), int(rng.integers(2, 13))
    if family == "wide":
        k, n, d = min(k, 3), int(rng.integers(15, 60)), int(rng.integers(70, 130))
    elif rng.random() < (0.35 if family in HUGE else 0.15):  # too large for the solver's true Hessian
        n, d = (4400, 30) if k == 2 else (11100 // k, 12)
    x, strength = rng.normal(size=(n, d)), 300 if family == "near separation" else rng.uniform(1, 4)
    if family == "correlated":
        x = x[:, :1] + x * 10 ** rng.uniform(-4, -1)
    elif family == "near copies":
        x[:, -1] = x[:, 0] + rng.choice([0, 1e-7, 1e-4]) * x[:, -1]
    elif family in ("rare columns", "counts"):
        x = rng.geometric(0.3, (n, d)) * (rng.random((n, d)) < np.geomspace(0.5, 2 / n, d)) * 1.0
    scores = x @ rng.normal(size=(d, k)) * strength / d**0.5 + rng.gumbel(size=(n, k))
    y = (scores + (family == "rare class") * 8 * (np.arange(k) == 0)).argmax(1)
    y[:k], few = np.arange(k), int(rng.integers(1, 16))
    rows, columns = rng.integers(n, size=few), rng.integers(d, size=few)
    if family == "sentinel rows":
        x[rows, : d // 2 + 1] = rng.choice([-9999, 999999])
    elif family.startswith("sentinel"):
        code = rng.choice([99999999, 99999999, -999999999, 9999999999, 999999999999])
        x[rows, columns] = code * rng.choice([-1, 1], few) if "signs" in family else code
    elif family == "outliers":
        x[rows, columns] *= 10 ** rng.uniform(3, 12, few)
    elif family == "heavy tails":
        x = np.sign(x) * np.expm1(abs(x) * rng.uniform(2, 6))
    elif family == "offsets":
        x += 10 ** rng.uniform(0, 9, d) * (rng.random(d) < 0.5)
    elif family in ("scales", "rare columns") or rng.random() < 0.3:
        x *= 10 ** rng.uniform(-4, 6, d)
    s = np.exp(rng.normal(size=n) * rng.choice([0, 0, 1, 4])) * ((rng.random(n) > 0.03) | (np.arange(n) < k))
    l2, l1 = 1 / s.sum(), 10 ** rng.uniform(-5, -1.5)
    l2, l1 = [(l2, 0), (l2, 0), (10 ** rng.uniform(-9, 0), 0), (l2, l1), (0, l1), (0, 0)][rng.integers(6)]
    if l2 == l1 == 0 and family in FAMILIES[:7]:  # some rows under every label, so that an optimum exists
        x, s = (np.concatenate([a, np.repeat(a[s > 0][: d + 3], k, axis=0)]) for a in (x, s))
        y = np.append(y, np.arange(len(x) - n) % k)
    elif l2 == l1 == 0:
        l2 = 1e-6
    dtype, csr = str(rng.choice(["float32", "float64"])), family == "counts" or bool(rng.random() < 0.2)
    kind = f"{family}, {len(x)}x{d}, {k} classes, l2={l2:.1e}, l1={l1:.1e}, {dtype}{', sparse' * csr}"
    return Problem(x.astype(dtype), y, s, k, float(l2), float(l1), dtype, csr, kind)


def _losses(z: NDArray, y: NDArray) -> NDArray:
    """(n, k + 1): -log p of each class, then of the row's own. Two classes have one logit."""
    z = np.hstack([0 * z, z]) if z.shape[1] == 1 else z
    z = z - z.max(1, keepdims=True)
    every = np.logaddexp.reduce(z, axis=1, keepdims=True) - z
    return np.column_stack([every, every[np.arange(len(y)), y]])


def objective(p: Problem, weight: NDArray, bias: NDArray) -> float:
    """J = sum s_i loss_i / sum s_i + (l2 / 2) ||W||^2 + l1 ||W||_1, in extended precision."""
    w = weight.astype(np.longdouble)
    loss = np.average(_losses(p.x @ w.T + bias, p.y)[:, -1], weights=p.sample_weight)
    return float(loss + p.l2 / 2 * (w**2).sum() + p.l1 * abs(w).sum())


def optimum(p: Problem) -> Optimum:
    """Damped Newton, with each column centred on its entry nearest 0 and a shrinking log barrier for L1."""
    k, y, s = p.num_classes, p.y, p.sample_weight / p.sample_weight.sum()
    centre, own = p.x[abs(p.x).argmin(0), range(p.x.shape[1])].astype(float), np.eye(k, dtype=bool)[y]
    x, first = np.column_stack([p.x - centre, np.ones(len(y))]), int(k == 2)
    l2, l1 = np.array([p.l2] * len(centre) + [0]), np.array([p.l1] * len(centre) + [0])
    t, mu, sure, idle = np.zeros((k - first, len(l2))), 1e-3, False, 0

    def smooth(t: NDArray, barrier: bool = True) -> float:
        r = np.hypot(mu, l1 * t)
        lasso = r - mu - mu * np.log((1 + r / mu) / 2) if barrier else l1 * abs(t)
        return float(s @ _losses(x @ t.T, y)[:, -1] + (l2 / 2 * t**2 + lasso).sum())

    def pull(q: NDArray) -> NDArray:  # s (q - onehot), without cancellation
        return (s[:, None] * np.where(own, -(q * ~own).sum(1, keepdims=True), q))[:, first:]

    for _ in range(160):
        prob, r, value = np.exp(-_losses(x @ t.T, y)[:, :-1]), np.hypot(mu, l1 * t), smooth(t)
        slope, bend = l2 * t + l1**2 * t / (mu + r), l2 + l1**2 * mu / (r * (mu + r))
        blocks = np.zeros((k, len(l2), k, len(l2)))
        for a, b in combinations(range(k), 2):
            pair = (x.T * (s * prob[:, a] * prob[:, b])) @ x
            blocks[[a, b, a, b], :, [a, b, b, a]] += np.array([pair, pair, -pair, -pair])
        h, g = blocks[first:, :, first:].reshape(t.size, -1) + np.diag(bend.ravel()), pull(prob).T @ x + slope
        unit = (h.diagonal() + 1e-300) ** -0.5
        lu = linalg.lu_factor(unit * h * unit[:, None] + 3e-15 * np.eye(t.size))
        step = -(unit * linalg.lu_solve(lu, unit * g.ravel())).reshape(t.shape)
        # The step's linearised probabilities q are a dual point if they are not negative and they balance v.
        dz = np.pad(x @ step.T, ((0, 0), (first, 0)))
        q, v = prob * (1 + ((dz[:, :, None] - dz[:, None]) * prob[:, None]).sum(2)), slope + bend * step
        balanced = (abs(pull(q).T @ x + v) <= 1e-12 * (abs(pull(q)).T @ abs(x) + abs(v) + l1)).all()
        excess = np.maximum(abs(v) - l1, 0)
        if balanced and (q[s > 0] >= 0).all() and (p.l2 or not excess.any()):
            gap = s @ special.kl_div(abs(q), prob).sum(1) + (l2 / 2 * t**2 + l1 * abs(t) - v * t).sum()
            if sure := bool(gap + (excess**2).sum() / (2 * p.l2 or 1) < 1e-9 * value):
                break
        trials = ((new := t + 0.3**i * step, smooth(new)) for i in range(40))
        t, reached = next((trial for trial in trials if trial[1] <= value * (1 + 1e-14)), (t, value))
        if (idle := idle + 1 if reached > value * (1 - 1e-14) else 0) > 12:
            break
        if -(g * step).sum() < mu:
            mu = max(mu / 20, 1e-10 * value / t.size)
    narrow: NDArray = (weight := t[:, :-1]).astype(p.dtype)
    best = objective(p, weight, bias := t[:, -1] - weight @ centre)
    rounded = objective(p, narrow, (t[:, -1] - narrow @ centre).astype(p.dtype))
    sure = sure and abs(best / smooth(t, barrier=False) - 1) < 5e-9
    return Optimum(best, sure, rounded < best * (1 + 1e-7), weight, bias)


def fitted(p: Problem) -> tuple[bool, str, NDArray, NDArray]:
    """Whether lr_torch's fit says that it converged, its message, and its weight and bias."""
    torch.manual_seed(0)
    net = LogisticRegression(p.x.shape[1], p.num_classes, dtype=getattr(torch, p.dtype))
    x = sparse.csr_array(p.x) if p.sparse else p.x
    try:
        with warnings.catch_warnings(action="ignore"):
            result = fit(net, x, p.y, sample_weight=p.sample_weight, solver="exact", l2=p.l2, l1=p.l1)
        converged, message = bool(result.converged), result.message
    except Exception as error:  # a crash counts as giving up
        converged, message = False, f"raised {error!r}"
    return converged, message, net.linear.weight.detach().numpy(), net.linear.bias.detach().numpy()


def main(draw: Callable[[int], Problem] = problem) -> int:
    """Try the seeds from FIRST up to, but not including, LAST."""
    count = misses = gave_up = 0
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        if not (best := optimum(p := draw(seed))).sure:
            print(f"seed {seed}: left out, as the reference is not sure ({p.kind})", file=sys.stderr)
            continue
        converged, message, weight, bias = fitted(p)
        count, excess = count + 1, objective(p, weight, bias) / best.objective - 1
        if converged and not excess <= 1e-6:
            misses += 1
            print(f"seed {seed}: silent miss, {excess:.1e} above the optimum ({p.kind})")
        elif not converged and best.representable:
            gave_up += 1
            print(f"seed {seed}: gave up, {excess:.1e} above the optimum ({p.kind}): {message}")
    print(f"{count} problems, {misses} silent misses, {gave_up} gave up")
    return int(misses + gave_up > 0)


if __name__ == "__main__":
    sys.exit(main())
