"""`LogisticClassifier`: one penalty, one fit."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from sklearn.callback import with_callbacks
from sklearn.utils.metadata_routing import _raise_for_params

from lr_torch.errors import InputError
from lr_torch.estimator.arrays import in_namespace_of, on_host, weight_attributes
from lr_torch.estimator.base import DEPRECATED, BaseClassifier, all_or_nothing, penalty_name, warn_deprecated
from lr_torch.estimator.callbacks import Tasks
from lr_torch.estimator.problem import Problem, as_theta
from lr_torch.solvers.options import FitOptions


class LogisticClassifier(BaseClassifier):
    """scikit-learn's `LogisticRegression`, fitted to its optimum.

    Args:
        alpha: The penalty's strength against the summed loss. 0 is no penalty.
        C: The deprecated name for 1 / alpha.
        l1_ratio: The share of the penalty that is L1.
        class_weight: `balanced`, or a dict from label to weight.
        tol: The relative distance from the optimal objective. Left out: as in `fit`.
        warm_start: Start from `coef_` and `intercept_`.
        device: Where to fit and predict. Left out: where X is.
        firth: Firth's bias-reduced fit, in place of a penalty.
        solver, random_state, verbose, dual, intercept_scaling: Accepted, and without effect.

    Attributes:
        module_: The model as a `LogisticRegression`.
        result_: What `fit` returned, or None if no solver ran to its end.
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        C: float = DEPRECATED,
        l1_ratio: float = 0.0,
        dual: bool = DEPRECATED,
        tol: float | None = None,
        fit_intercept: bool = True,
        intercept_scaling: float = DEPRECATED,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = FitOptions.max_iter,
        verbose: int = 0,
        warm_start: bool = False,
        device: torch.device | str | None = None,
        firth: bool = False,
    ) -> None:
        self.alpha = alpha
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.device = device
        self.firth = firth

    @all_or_nothing
    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """`params` go to the callbacks, by metadata routing."""
        _raise_for_params(params, self, "fit")
        alpha, problem = self._alpha(), self._read(X, y, sample_weight)
        tasks = Tasks(self, X, y, problem, self._route(problem, params))
        theta, steps = self._solve(problem, tasks, alpha, self.l1_ratio, self._start(problem), self.firth)
        self.__dict__.update(
            weight_attributes(theta, X), n_iter_=in_namespace_of(X, np.array([steps], np.int32))
        )
        tasks.end()
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        return float(super().score(X, on_host(y), on_host(sample_weight)))

    @property
    def penalty(self) -> str:
        return penalty_name(self.l1_ratio)

    def _alpha(self) -> float:
        self._require("l1_ratio", "from 0 to 1", isinstance(self.l1_ratio, Real) and 0 <= self.l1_ratio <= 1)
        self._require("alpha", "0 or more", isinstance(self.alpha, Real) and 0 <= self.alpha < math.inf)
        alpha = float(self.alpha)
        if self.C != DEPRECATED:
            if alpha != 1:
                raise InputError("You must set either 'alpha' or the deprecated 'C', but not both.")
            self._require("C", "above 0", isinstance(self.C, Real) and self.C > 0)
            warn_deprecated("'C'", "Use alpha=1/C.")
            alpha = 1 / float(self.C)
        return 0.0 if self.firth else alpha

    def _start(self, problem: Problem) -> np.ndarray | None:
        """For a warm start, the weights that the estimator holds, if they suit the data."""
        shape = problem.outputs, problem.x.shape[1]
        if not self.warm_start or not hasattr(self, "coef_") or np.shape(self.coef_) != shape:
            return None
        theta = as_theta(*self._weight_and_bias())
        theta[:, -1] *= self.fit_intercept
        return theta
