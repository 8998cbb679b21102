"""Between scikit-learn's conventions and ours: labels, validation, C, and predictions."""

import math
import warnings
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from lr_torch.errors import FitWarning, InputError
from lr_torch.fitting import fit, training_rows
from lr_torch.model import LogisticRegression
from lr_torch.objective import Objective, probabilities
from lr_torch.rows.devices import storable, with_float64
from lr_torch.rows.features import Features, all_logits, as_features, as_tensor
from lr_torch.rows.labelled import Rows
from lr_torch.solvers.progress import Stop
from lr_torch.summary.inference import summarise
from lr_torch.summary.options import SummaryOptions
from lr_torch.summary.text import Summary


class BaseClassifier(ClassifierMixin, BaseEstimator):
    """What both estimators share: reading the input, one call of `fit`, and predicting."""

    l1_ratio: float
    class_weight: dict[Any, float] | str | None
    fit_intercept: bool
    device: torch.device | str | None
    tol: float | None
    max_iter: int

    @property
    def coef_(self) -> np.ndarray:
        return self.module_.linear.weight.detach().cpu().numpy()

    @coef_.setter
    def coef_(self, values: Any) -> None:
        self.module_.linear.weight.detach().copy_(as_tensor(values))

    @property
    def intercept_(self) -> np.ndarray:
        bias = self.module_.linear.bias
        return np.zeros_like(self.coef_[:, 0]) if bias is None else bias.detach().cpu().numpy()

    @intercept_.setter
    def intercept_(self, values: Any) -> None:
        self.module_.linear.bias.detach().copy_(as_tensor(values))

    def decision_function(self, X: Any) -> Any:
        """The logits. Here and in the probabilities, a tensor gives a tensor on its own device."""
        return _like(X, self._logits(X))

    def predict_proba(self, X: Any) -> Any:
        return _like(X, probabilities(self._logits(X)))

    def predict_log_proba(self, X: Any) -> Any:
        logits = self._logits(X)
        if logits.ndim == 1:
            return _like(X, torch.nn.functional.logsigmoid(torch.stack([-logits, logits], dim=1)))
        return _like(X, logits.log_softmax(1))

    def predict(self, X: Any) -> np.ndarray:
        logits = self._logits(X)
        return self.classes_.take((logits > 0 if logits.ndim == 1 else logits.argmax(1)).cpu().numpy())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return float(super().score(X, on_host(y), on_host(sample_weight)))

    def summary(self, X: Any = None, y: Any = None, sample_weight: Any = None, **options: Any) -> Summary:
        """The coefficients and odds ratios and, with `C=inf`, their standard errors and tests.

        `options` are those of `SummaryOptions`. Sandwich errors need the training data again.
        """
        check_is_fitted(self)
        rows = None
        if X is not None:
            labels = np.searchsorted(self.classes_, column_or_1d(on_host(y)))
            rows = self._rows(self._features(X, reset=False), labels, sample_weight)
        return summarise(
            self.module_,
            self.result_,
            terms=self._names(),
            classes=self.classes_.tolist(),
            options=SummaryOptions(**options),
            rows=rows,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _features(self, X: Any, reset: bool) -> Features:
        # NaN and infinities show in the results, which is cheaper than a pass to look for them.
        checks = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": False}
        if not isinstance(X, Tensor):
            return as_features(validate_data(self, X, reset=reset, **checks))
        x = as_features(X)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return x

    def _read(self, X: Any, y: Any, warm: bool = False) -> tuple[Features, np.ndarray]:
        """The features and class indices. Sets `classes_`, and a new `module_` unless the last goes on."""
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        x, y = self._features(X, reset=True), column_or_1d(on_host(y), warn=True)
        check_consistent_length(range(len(x)), y)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        classes = np.unique(y)
        if len(classes) < 2:
            raise InputError(f"y holds only one class, {classes[0]!r}, and a fit needs two or more.")
        last = getattr(self, "module_", None)
        shape = last and (last.in_features, last.linear.bias is not None, self.classes_.tolist())
        if not (warm and last and shape == (x.shape[1], self.fit_intercept, classes.tolist())):
            last = LogisticRegression(x.shape[1], len(classes), bias=self.fit_intercept, device="meta")
            for parameter in last.to_empty(device="cpu").parameters():  # this leaves torch's seed alone
                parameter.detach().zero_()
        dtype = torch.float64 if x.dtype == torch.float64 else torch.float32
        device = torch.device(self.device or x.device)
        self.module_: LogisticRegression = last.to(device, storable(dtype, device))
        self.classes_: np.ndarray = classes
        return x, np.searchsorted(classes, y)

    def _class_weight(self) -> Any:
        if self.class_weight is None or self.class_weight == "balanced":
            return self.class_weight
        if not isinstance(self.class_weight, dict) or not all(
            weight > 0 for weight in self.class_weight.values()
        ):
            raise InputError(
                f"class_weight must be 'balanced' or a dict of weights above 0, not {self.class_weight!r}."
            )
        labels = self.classes_.tolist()
        if set(self.class_weight) - set(labels) and set(labels) - set(self.class_weight):
            raise InputError(
                f"class_weight has the keys {list(self.class_weight)}, but the classes are {labels}."
            )
        return [self.class_weight.get(label, 1.0) for label in labels]

    def _rows(self, x: Features, y: np.ndarray, sample_weight: Any) -> Rows:
        device = with_float64(self.module_.linear.weight.device)
        return training_rows(
            self.module_, x, y, _weights(sample_weight, len(y)), self._class_weight(), device
        )

    def _penalty(self, C: float, rows: Rows) -> Objective:
        if not C > 0 or not 0 <= self.l1_ratio <= 1:
            raise InputError(f"C must be above 0 and l1_ratio from 0 to 1, not {C!r} and {self.l1_ratio!r}.")
        strength = 1 / (float(C) * rows.total_weight)
        return Objective(rows.likelihood, strength * (1 - self.l1_ratio), strength * self.l1_ratio)

    def _fit(self, rows: Rows, C: float, firth: bool = False) -> None:
        penalty = self._penalty(math.inf if firth else C, rows)
        options: dict[str, Any] = {
            "l2": penalty.l2,
            "l1": penalty.l1,
            "firth": firth,
            "tol": self.tol,
            "max_iter": self.max_iter,
            "sample_weight": rows.weight,
            "class_weight": self._class_weight(),
            "names": self._names(),
        }
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            self.result_ = fit(self.module_, rows.x, rows.y, **options)
            if self.result_.stop is Stop.NEEDS_FLOAT64:
                self.result_ = fit(self.module_.to(rows.device).double(), rows.x, rows.y, **options)
        self.n_iter_ = np.array([max(len(self.result_.history) - 1, 1)])
        if not self.result_.converged:
            warnings.warn(self.result_.message, ConvergenceWarning, stacklevel=3)

    def _names(self) -> list[str] | None:
        return self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None

    def _logits(self, X: Any) -> Tensor:
        check_is_fitted(self, "module_")
        x = self._features(X, reset=False)
        with torch.autocast(self.module_.linear.weight.device.type, enabled=False):
            logits = all_logits(self.module_, x)
        if not math.isfinite(logits.sum()):
            Rows.of(x, np.zeros(len(x)), num_classes=2, device=x.device).require_finite()
        return logits


def on_host(values: Any) -> Any:
    if not isinstance(values, Tensor):
        return values
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)


def _like(X: Any, result: Tensor) -> Any:
    return result.to(X.device) if isinstance(X, Tensor) else result.cpu().numpy()


def _weights(sample_weight: Any, count: int) -> Any:
    """scikit-learn also takes one number for all rows."""
    return np.full(count, sample_weight) if np.isscalar(sample_weight) else sample_weight
