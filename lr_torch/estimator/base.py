"""What both estimators share: reading a fit's input, the one call of `fit`, and predicting."""

import functools
import math
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from numbers import Integral, Real
from pathlib import Path
from typing import Any, cast

import numpy as np
import sklearn
import torch
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model._base import LinearClassifierMixin, SparseCoefMixin
from sklearn.utils.metadata_routing import _routing_enabled, process_routing
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.estimator import arrays
from lr_torch.estimator.arrays import in_namespace_of, like, on_host
from lr_torch.estimator.callbacks import StoppedByCallback, Tasks
from lr_torch.estimator.problem import Present, Problem, as_module, as_theta, holder
from lr_torch.fitting import FitResult, fit_rows
from lr_torch.model import LogisticRegression
from lr_torch.objective import likelihood_of
from lr_torch.rows.devices import device_for, with_float64
from lr_torch.rows.features import Features, as_tensor, block_rows, exceeds_float32, spans, to_device
from lr_torch.rows.products import linear
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.progress import Stop
lazy from lr_torch.summary.inference import summarise
lazy from lr_torch.summary.options import SummaryOptions
lazy from lr_torch.summary.text import Summary

DEPRECATED: Any = "deprecated"  # scikit-learn's default for a parameter that it is about to remove
_SOLVERS = "auto exact lbfgs liblinear newton-cd newton-cd-gram newton-cg newton-cholesky sag saga"
_LIBRARIES = (str(Path(__file__).parent), str(Path(sklearn.__file__).parent))


class BaseClassifier(CallbackSupportMixin, LinearClassifierMixin, SparseCoefMixin, BaseEstimator):
    """`classes_`, `coef_` and `intercept_` are the whole model. They are plain, and anyone may set them."""

    class_weight: dict[Any, float] | str | None
    fit_intercept: bool
    device: torch.device | str | None
    tol: float | None
    max_iter: int
    solver: str
    dual: Any
    intercept_scaling: Any
    _module: tuple[Any, Any, LogisticRegression] | None  # with the coef_ and intercept_ it was made of
    coef_: Any
    intercept_: Any

    def decision_function(self, X: Any) -> Any:
        """The logits. Here and in the probabilities, a tensor gives a tensor on its own device."""
        return like(X, self._logits(X))

    def predict_proba(self, X: Any) -> Any:
        logits = self._logits(X)
        return like(X, likelihood_of(2 if logits.ndim == 1 else logits.shape[1]).probabilities(logits))

    def predict_log_proba(self, X: Any) -> Any:
        logits = self._logits(X)
        if logits.ndim == 1:
            return like(X, torch.nn.functional.logsigmoid(torch.stack([-logits, logits], dim=1)))
        return like(X, logits.log_softmax(1))

    def predict(self, X: Any) -> Any:
        logits = self._logits(X)
        indices = (logits > 0 if logits.ndim == 1 else logits.argmax(1)).numpy(force=True)
        return in_namespace_of(X, np.take(on_host(self.classes_), indices))

    @property
    def module_(self) -> LogisticRegression:
        """The model as a module, on the fit's device. On the CPU it shares the memory of `coef_`."""
        check_is_fitted(self, "coef_")
        coef, intercept, module = getattr(self, "_module", None) or (None, None, None)
        if module is None or coef is not self.coef_ or intercept is not self.intercept_:
            weight, bias = self._weight_and_bias()
            device = getattr(self, "_device", torch.device(self.device or "cpu"))
            module = as_module(weight, bias if self.fit_intercept or bias.any() else None, device)
            self._module = self.coef_, self.intercept_, module
        return module

    def summary(self, X: Any = None, y: Any = None, sample_weight: Any = None, **options: Any) -> Summary:
        """The coefficients and odds ratios and, with `alpha=0`, their standard errors and tests.

        `options` are those of `SummaryOptions`. Sandwich errors need the training data again.
        """
        check_is_fitted(self, "coef_")
        result = getattr(self, "result_", None)
        if result is None:
            raise InputError("There is no summary, since these weights are not the end of one solver's run.")
        classes, rows = on_host(self.classes_), None
        if X is not None:
            x = arrays.read_features(self, X, reset=False)
            found, labels = arrays.read_labels(y, len(x))
            if not np.isin(found, classes).all():
                raise InputError(f"y holds {found.tolist()}, but the classes are {classes.tolist()}.")
            labels = np.searchsorted(classes, found)[labels]
            rows = self._problem(x, labels, classes, sample_weight).rows(self._present)
        return summarise(
            self._solver_module(self._present.narrow(as_theta(*self._weight_and_bias()))),
            result,
            terms=self._names(),
            classes=classes[self._present.indices].tolist(),
            options=SummaryOptions(**options),
            rows=rows,
        )

    def __getstate__(self) -> dict[str, Any]:
        """A copy of the module would no longer share memory with the copy of `coef_`."""
        return {name: value for name, value in super().__getstate__().items() if name != "_module"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _logits(self, X: Any) -> Tensor:
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        x = arrays.read_features(self, X, reset=False)
        weight, bias = self._weight_and_bias()
        if x.shape[1] != weight.shape[1]:
            raise InputError(f"X has {x.shape[1]} features, but coef_ has {weight.shape[1]}.")
        logits = logits_of(x, weight, bias, torch.device(self.device or x.device))
        if not math.isfinite(logits.sum()):  # cheaper than a pass over x
            arrays.require_finite(x)
        return logits

    def _weight_and_bias(self) -> tuple[Tensor, Tensor]:
        weight = as_tensor(self.coef_.toarray() if issparse(self.coef_) else on_host(self.coef_))
        weight = torch.atleast_2d(weight if weight.is_floating_point() else weight.double())
        bias = as_tensor(on_host(self.intercept_)).to(weight.dtype)
        classes = np.shape(self.classes_)[0] if hasattr(self, "classes_") else len(weight)
        if len(weight) != (1 if classes == 2 else classes) or bias.shape not in ((), (1,), (len(weight),)):
            shapes = f"coef_ of shape {tuple(weight.shape)} and intercept_ of shape {tuple(bias.shape)}"
            raise InputError(f"{shapes} do not suit {classes} classes.")
        return weight, bias.expand(len(weight))

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Problem:
        """Check a fit's input, and set the attributes that follow from it alone."""
        self._check_solver_options()
        x = arrays.read_features(self, X, reset=True)
        classes, labels = arrays.read_labels(y, len(x))
        if len(classes) < 2:
            raise InputError(f"y holds only one class, or none: {classes.tolist()}. A fit needs two.")
        arrays.require_finite(x)
        problem = self._problem(x, labels, classes, sample_weight)
        self.classes_ = in_namespace_of(y, classes)
        self.solver_ = "exact" if self.solver == "auto" else self.solver
        self.result_: FitResult | None = None
        self._present, self._device, self._module = problem.present, problem.device, None
        return problem

    def _route(self, problem: Problem, params: dict[str, Any]) -> Any:
        """What metadata routing gives to each of a fit's consumers, or None if it is off."""
        if not _routing_enabled():
            return None
        return process_routing(self, "fit", sample_weight=problem.weight, **params)

    def _check_solver_options(self) -> None:
        tol, max_iter = self.tol, self.max_iter
        self._require("tol", "0 or more, or None", tol is None or (isinstance(tol, Real) and float(tol) >= 0))
        self._require("max_iter", "a whole number from 0", isinstance(max_iter, Integral) and max_iter >= 0)
        self._require("fit_intercept", "True or False", self.fit_intercept in (True, False))
        self._require("solver", f"one of {_SOLVERS}", self.solver in _SOLVERS.split())
        for name in ("dual", "intercept_scaling"):
            if getattr(self, name) != DEPRECATED:
                warn_deprecated(f"The parameter '{name}'", "It has no effect here.")
        if self.solver == "liblinear":
            warn_deprecated("The solver 'liblinear'", "Unlike there, the intercept is not penalised here.")

    def _require(self, name: str, expected: str, holds: Any) -> None:
        if not holds:
            raise InputError(f"{name} must be {expected}, not {getattr(self, name)!r}.")

    def _problem(self, x: Features, y: np.ndarray, classes: np.ndarray, sample_weight: Any) -> Problem:
        weight, device = arrays.read_weights(sample_weight, len(y)), torch.device(self.device or x.device)
        return Problem(x, y, classes, weight, None, device).with_class_weight(self.class_weight)

    def _options(self, **options: Any) -> FitOptions:
        tol = None if self.tol is None else max(float(self.tol), math.ulp(1.0))
        return FitOptions(tol=tol, max_iter=int(self.max_iter), **options)

    def _solve(
        self,
        problem: Problem,
        tasks: Tasks,
        alpha: float,
        l1_ratio: float,
        start: np.ndarray | None = None,
        firth: bool = False,
    ) -> tuple[np.ndarray, int]:
        """The best theta, and the iterations that it took. Sets `result_`."""
        present = problem.present
        theta = present.zeros(problem.x.shape[1]) if start is None else present.narrow(start)
        theta, steps = theta.astype(problem.dtype), 0
        if not self._can_move(present):
            return present.widen(theta), steps
        rows = problem.rows(present)
        objective = present.objective(alpha, l1_ratio, rows)
        options = self._options(l2=objective.l2, l1=objective.l1, firth=firth)
        for dtype in (problem.dtype, np.float64):
            module = self._solver_module(theta.astype(dtype))
            try:
                result = fit_rows(module, rows, options, callback=tasks.callback, names=self._names())
            except StoppedByCallback:
                return present.widen(tasks.theta.astype(dtype)), tasks.iterations_done
            theta, steps = as_theta(module.weight, module.bias), steps + len(result.history) - 1
            if result.stop is not Stop.NEEDS_FLOAT64:
                break
        if not result.converged:
            warn(result.message, ConvergenceWarning)
        self.result_ = result
        return present.widen(theta), max(steps, 1)  # scikit-learn counts one that finds nothing to do

    def _can_move(self, present: Present) -> bool:
        """Whether there is work for a solver. A lone class needs no weights."""
        if self.max_iter == 0:
            warn("max_iter is 0, so the weights are still those of the start.", ConvergenceWarning)
        return self.max_iter > 0 and len(present) > 1

    def _solver_module(self, theta: np.ndarray) -> LogisticRegression:
        bias = theta[:, -1].copy() if self.fit_intercept else None
        return as_module(theta[:, :-1].copy(), bias, with_float64(self._device))

    def _names(self) -> list[str] | None:
        return self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None


def all_or_nothing[Method: Callable[..., Any]](method: Method) -> Method:
    """If the method raises, the estimator is left as it was. It must assign attributes, and not edit them."""

    @functools.wraps(method)
    def guarded(estimator: BaseClassifier, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(estimator))
        try:
            return method(estimator, *args, **kwargs)
        except BaseException:
            estimator.__dict__ = before
            raise

    return cast(Method, guarded)


def logits_of(x: Features, weight: Tensor, bias: Tensor, device: torch.device) -> Tensor:
    """x W' + b in the wider of their types: on the device, or on the CPU if the device cannot hold them."""
    dtype = torch.float64 if exceeds_float32(x) or exceeds_float32(weight) else torch.float32
    device = holder(dtype, device_for(x, device))
    weight, bias = weight.to(device, dtype), bias.to(device, dtype)
    is_cast = torch.is_autocast_enabled(device.type)
    with torch.autocast(device.type, enabled=False) if is_cast else nullcontext():
        if (x.device, x.dtype) == (device, dtype):
            return linear(x, weight, bias)
        logits = weight.new_empty(len(x), len(weight)).squeeze(1)
        for span in spans(len(x), block_rows(x, len(weight), device, dtype)):
            logits[span] = linear(to_device(x[span], device, dtype), weight, bias)
        return logits


def penalty_name(l1_ratio: float) -> str:
    """`SelectFromModel` looks for `penalty == "l1"`, to keep all of a lasso's non-zero weights."""
    return {0.0: "l2", 1.0: "l1"}.get(l1_ratio, "elasticnet")


def warn(message: str, category: type[Warning]) -> None:
    """A warning that points at the user's own line."""
    warnings.warn(message, category, skip_file_prefixes=_LIBRARIES)


def warn_deprecated(what: str, advice: str) -> None:
    warn(f"{what} was deprecated in scikit-learn 1.10. {advice}", FutureWarning)
