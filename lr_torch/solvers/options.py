"""The options of `fit`, which are also the config's `fit` section. Imports no torch."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

from lr_torch.errors import InputError


@dataclass(frozen=True)
class FitOptions:
    """How the weights are found.

    Args:
        solver: sgd or exact. Left out: sgd for the MNIST family and points, exact for the rest.
        l2: Strength of (l2 / 2) * ||W||^2, or cv to choose it by cross-validation. Left out: one over
            the total weight of the rows, which is scikit-learn's C=1.
        l1: Strength of l1 * ||W||_1, which sets some weights to exactly zero.
        class_weight: balanced gives each class the same total weight. A list gives one weight per class.
        firth: Firth's bias-reduced fit, which is finite on separated data. Two classes. Implies l2: 0.
        init: Start from zeros or from small random weights. Left out: from the model's weights.
        lr: SGD's learning rate. Left out: a safe one from the data's scale.
        epochs: SGD's passes over the training rows.
        batch_size: Rows in each SGD step, over all processes together. full is plain gradient descent.
        momentum: SGD's momentum, as in torch.optim.SGD.
        lr_decay: SGD's rate is multiplied by this after each epoch.
        patience: Stop SGD after this many epochs without a lower validation loss, and keep the best epoch.
        validation_fraction: The share of the training rows that patience sets aside.
        tol: The exact solver ends once it has proved J within this relative distance of its optimum. Left
            out: 1e-6. Small problems, and by default unpenalised ones, go on to float64's rounding level.
        max_iter: The exact solver's iteration limit.
        folds: The number of folds for l2: cv.
    """

    solver: Literal["sgd", "exact"] | None = None
    l2: float | Literal["cv"] | None = None
    l1: float = 0.0
    class_weight: Literal["balanced"] | list[float] | None = None
    firth: bool = False
    init: Literal["zeros", "random"] | None = None
    lr: float | None = None
    epochs: int = 10
    batch_size: int | Literal["full"] = 128
    momentum: float = 0.0
    lr_decay: float = 1.0
    patience: int | None = None
    validation_fraction: float = 0.1
    tol: float | None = None
    max_iter: int = 2000
    folds: int = 5

    def __post_init__(self) -> None:
        self._require("solver", "sgd or exact", self.solver in (None, "sgd", "exact"))
        self._require("init", "zeros or random", self.init in (None, "zeros", "random"))
        self._require("l2", "0 or more, or cv", self.l2 in (None, "cv") or _within(self.l2, 0))
        self._require("l1", "0 or more", _within(self.l1, 0))
        self._require("lr", "above 0", self.lr is None or (_within(self.lr, 0) and self.lr > 0))
        self._require("tol", "above 0", self.tol is None or (_within(self.tol, 0) and self.tol > 0))
        self._require("momentum", "at least 0 and below 1", _within(self.momentum, 0, 1))
        self._require(
            "lr_decay", "above 0 and at most 1", _within(self.lr_decay, 0) and 0 < self.lr_decay <= 1
        )
        fraction = self.validation_fraction
        self._require("validation_fraction", "between 0 and 1", _within(fraction, 0, 1) and fraction > 0)
        whole = "a whole number above 0"
        self._require("epochs", whole, _count(self.epochs))
        self._require("max_iter", whole, _count(self.max_iter))
        self._require("patience", whole, self.patience is None or _count(self.patience))
        self._require("batch_size", f"{whole}, or full", self.batch_size == "full" or _count(self.batch_size))
        self._require("folds", "a whole number from 2 to 100", _count(self.folds) and 2 <= self.folds <= 100)
        self._require(
            "class_weight",
            "balanced, or a list of numbers above 0",
            all(_within(weight, 0) and weight > 0 for weight in self.class_weight)
            if isinstance(self.class_weight, list | tuple)
            else self.class_weight is None or str(self.class_weight) == "balanced",
        )
        if self.firth:
            self._require("l2", "0 or left out with fit.firth", not self.l2)
            self._require("l1", "0 with fit.firth", not self.l1)
            self._require("solver", "exact with fit.firth", self.solver != "sgd")

    @property
    def unpenalised(self) -> bool:
        """Whether this is a fit that standard errors describe: maximum likelihood, or Firth's."""
        return self.firth or (self.l2 == 0 and self.l1 == 0)

    @property
    def tolerance(self) -> float:
        """The relative gap that counts as the optimum. float64 cannot prove one under 1e-15."""
        return max(self.tol or 1e-6, 1e-15)

    def _require(self, key: str, expected: str, holds: bool) -> None:
        if not holds:
            raise InputError(f"fit.{key} must be {expected}, not {getattr(self, key)!r}.")


def _within(value: Any, low: float, below: float = math.inf) -> bool:
    return isinstance(value, Real) and low <= float(value) < below


def _count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) > 0
