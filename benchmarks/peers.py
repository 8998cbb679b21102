"""Each peer as a function (x, y, tol, l1) -> (weight, bias), minimising the same objective at C=1."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

Fitted = tuple[np.ndarray, np.ndarray]
Fitter = Callable[[Any, np.ndarray, float, bool], Fitted]


def ours(x: Any, y: np.ndarray, tol: float, l1: bool) -> Fitted:
    """With its defaults: `tol` is not used."""
    from lr_torch import LogisticRegression, fit

    model = LogisticRegression(x.shape[1], int(y.max()) + 1)
    fit(model, x, y, **({"l2": 0.0, "l1": 1 / len(y)} if l1 else {}))
    return model.linear.weight.detach().numpy(), model.linear.bias.detach().numpy()


def scikit_learn(solver: str, x: Any, y: np.ndarray, tol: float, l1: bool, dual: bool = False) -> Fitted:
    from sklearn.linear_model import LogisticRegression

    # LIBLINEAR penalises its intercept. Scaling that column up makes the penalty negligible.
    scaling = 1 if dual else 100
    model = LogisticRegression(
        solver=solver, tol=tol, max_iter=100_000, l1_ratio=float(l1), dual=dual, intercept_scaling=scaling
    ).fit(x, y)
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


def peers_for(x: Any, y: np.ndarray, l1: bool) -> dict[str, Fitter]:
    """Those that can fit this problem. The likeliest winner comes first, and sets the others' time limit."""
    binary, narrow = y.max() == 1, x.shape[1] * y.max() < 10_000
    if l1:
        return {
            "glum": glum,
            "skglm": skglm,
            "LIBLINEAR": partial(liblinear, 6),
            "scikit-learn liblinear": partial(scikit_learn, "liblinear"),
            "scikit-learn saga": partial(scikit_learn, "saga"),
        }
    solvers = ["newton-cg", "lbfgs"]
    if narrow:
        solvers.insert(0 if binary else 2, "newton-cholesky")
    peers: dict[str, Fitter] = {f"scikit-learn {solver}": partial(scikit_learn, solver) for solver in solvers}
    if binary:
        peers |= {"glum": glum} if narrow else {}
        peers |= {
            "scikit-learn liblinear": partial(scikit_learn, "liblinear"),
            "scikit-learn liblinear dual": partial(scikit_learn, "liblinear", dual=True),
            "LIBLINEAR": partial(liblinear, 0),
            "LIBLINEAR dual": partial(liblinear, 7),
        }
    if scipy.sparse.issparse(x):
        peers["scikit-learn sag"] = partial(scikit_learn, "sag")
    return peers
