"""`LogisticClassifier`."""

from typing import Any, Self

import torch

from lr_torch.estimator.base import BaseClassifier
from lr_torch.solvers.options import FitOptions


class LogisticClassifier(BaseClassifier):
    """Logistic regression, fitted to its optimum. Names shared with scikit-learn mean what they mean there.

    Args:
        C: The inverse of the penalty's strength. `inf` is no penalty.
        l1_ratio: The share of the penalty that is L1.
        class_weight: `balanced`, or a dict from label to weight.
        device: Where to fit. Left out: where X is.
        tol: The relative distance from the optimal objective. Left out: as in `fit`.
        warm_start: Start from the last fit's weights.
        firth: Firth's bias-reduced fit, in place of a penalty.

    Attributes:
        module_: The fitted `LogisticRegression`.
        result_: What `fit` returned.
    """

    def __init__(
        self,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        class_weight: dict[Any, float] | str | None = None,
        fit_intercept: bool = True,
        device: torch.device | str | None = None,
        *,
        tol: float | None = None,
        max_iter: int = FitOptions.max_iter,
        warm_start: bool = False,
        firth: bool = False,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.device = device
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.firth = firth

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._fit(self._rows(*self._read(X, y, self.warm_start), sample_weight), self.C, self.firth)
        return self
