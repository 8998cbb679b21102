"""Each peer as a function (x, y, tol, l1) -> (weight, bias), minimising the same objective at alpha=1."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

Fitted = tuple[np.ndarray, np.ndarray]
Fitter = Callable[[Any, np.ndarray, float, bool], Fitted]


class Peer(NamedTuple):
    name: str
    fitter: Fitter
    dtypes: tuple[type, ...] = (np.float32, np.float64)
    digits: int = 2  # the first tolerance to try is 10 ** -digits
    elsewhere: bool = False  # whether it runs in the peers' own Python


def ours(x: Any, y: np.ndarray, tol: float, l1: bool) -> Fitted:
    """With its defaults: `tol` is not used."""
    from lr_torch import LogisticRegression, fit

    model = LogisticRegression(x.shape[1], int(y.max()) + 1)
    fit(model, x, y, **({"l2": 0.0, "l1": 1 / len(y)} if l1 else {}))
    return model.linear.weight.detach().numpy(), model.linear.bias.detach().numpy()


def scikit_learn(solver: str, x: Any, y: np.ndarray, tol: float, l1: bool) -> Fitted:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(alpha=1.0, l1_ratio=float(l1), solver=solver, tol=tol, max_iter=100_000)
    model.fit(x, y)
    return model.coef_, model.intercept_


def liblinear(solver: int, x: Any, y: np.ndarray, tol: float, l1: bool) -> Fitted:
    """LIBLINEAR's own package. Its primal solvers can leave the intercept unpenalised, with -R."""
    from liblinear.liblinearutil import train

    flags = f"-s {solver} -c 1 -B 1 -e {tol} -q" + (" -R" if solver != 7 else "")
    model = train(y.astype(float), scipy.sparse.csr_matrix(x, dtype=float), flags)
    weight, bias = model.get_decfun(model.get_labels().index(1))
    return np.array([weight]), np.array([bias])


def glum(x: Any, y: np.ndarray, tol: float, l1: bool) -> Fitted:
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(
        family="binomial", alpha=1 / len(y), l1_ratio=float(l1), gradient_tol=tol, max_iter=1000
    ).fit(x, y)
    return model.coef_[None], np.array([model.intercept_])


def skglm(x: Any, y: np.ndarray, tol: float, l1: bool) -> Fitted:
    from skglm import SparseLogisticRegression

    model = SparseLogisticRegression(alpha=1 / len(y), tol=tol, max_iter=1000).fit(x, y)
    return model.coef_, np.atleast_1d(model.intercept_)


def _narrow(x: Any, y: np.ndarray) -> bool:
    """Whether to try solvers that form the Hessian. One Hessian of ten-class MNIST outlasts a whole fit."""
    return x.shape[1] < len(y) and x.shape[1] * y.max() < 5_000


def scikit_learn_peers(x: Any, y: np.ndarray, l1: bool = False) -> list[Peer]:
    """Its solvers that suit this problem, the likeliest winner first. It has deprecated liblinear."""
    hessian = ["newton-cd-gram"] if l1 else ["newton-cholesky", "newton-cd-gram"]
    others = ["newton-cd", "saga"] if l1 else ["newton-cg", "lbfgs", "newton-cd"]
    if scipy.sparse.issparse(x) and not l1:
        others.append("sag")

    def peer(solver: str, *dtypes: type) -> Peer:
        return Peer(f"scikit-learn {solver}", partial(scikit_learn, solver), dtypes)

    # A float32 Hessian can fail, and the fit then runs on for minutes. float64 sets a limit first.
    first = [peer(solver, np.float64, np.float32) for solver in hessian if _narrow(x, y)]
    return first + [peer(solver, np.float32, np.float64) for solver in others]


def peers_for(x: Any, y: np.ndarray, l1: bool) -> list[Peer]:
    """Those of every package that suit this problem."""
    peers = scikit_learn_peers(x, y, l1)
    if y.max() > 1:
        return peers
    solvers = {"LIBLINEAR": 6} if l1 else {"LIBLINEAR": 0, "LIBLINEAR dual": 7}
    # LIBLINEAR and skglm work in float64, whatever they are given.
    peers += [Peer(name, partial(liblinear, solver), (np.float64,)) for name, solver in solvers.items()]
    if _narrow(x, y):
        peers.append(Peer("glum", glum, elsewhere=True))
    if l1:
        peers.append(Peer("skglm", skglm, (np.float64,), elsewhere=True))
    return peers
