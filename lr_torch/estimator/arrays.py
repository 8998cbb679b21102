"""scikit-learn's arguments as our tensors, and results as the kind of array that the caller gave."""

import math
from typing import Any, cast

import numpy as np
import torch
from sklearn import get_config
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils._array_api import get_namespace_and_device, move_to
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.rows.devices import supported_dtype
from lr_torch.rows.features import Features, as_features
from lr_torch.rows.labelled import Rows
from lr_torch.rows.sparse import SparseRows

_FLOATS = (np.float64, np.float32)


def read_features(estimator: Any, X: Any, reset: bool) -> Features:
    """Sets or checks the estimator's `n_features_in_` and `feature_names_in_`."""
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _FLOATS
    if is_plain and "feature_names_in_" not in vars(estimator):
        # scikit-learn's checks would find nothing, and take most of a small prediction's time.
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == getattr(estimator, "n_features_in_", X.shape[1]):
            return as_features(X)
    if isinstance(X, Tensor) or np.ma.is_masked(X):  # scikit-learn would read what lies under a mask
        x = as_features(X)
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return x
    X = validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=_FLOATS, ensure_all_finite=False)
    return as_features(on_host(X))


def require_finite(x: Features) -> None:
    if not math.isfinite((x if isinstance(x, Tensor) else x.values).sum()):
        try:
            Rows.of(x, np.zeros(len(x)), num_classes=2, device=x.device).require_finite()
        except InputError as error:  # programs look for scikit-learn's first words
            raise InputError(f"Input X contains NaN or infinity: {error}") from None


def read_labels(y: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's index among them."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    y = on_host(y)
    is_plain = type(y) is np.ndarray and y.shape == (count,) and y.dtype.kind in "biuU"
    if not is_plain:
        y = column_or_1d(y, warn=True)
        check_consistent_length(range(count), y)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    classes = np.unique(y)
    if is_plain and 2 * len(classes) > count:
        check_classification_targets(y)  # it warns that y may be a quantity
    return classes, np.searchsorted(classes, y)


def read_weights(sample_weight: Any, count: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weight = np.asarray(on_host(sample_weight), dtype=np.float64)
    if weight.shape not in ((), (count,), (count, 1)):
        raise InputError(f"sample_weight has the shape {weight.shape}, but there are {count} rows.")
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise InputError("sample_weight must be finite, and none of it may be negative.")
    return weight.reshape(count) if weight.ndim else np.full(count, weight)


def on_host(values: Any) -> Any:
    """NumPy's or SciPy's array for another library's. Anything else is left as it is."""
    if isinstance(values, SparseRows) or (isinstance(values, Tensor) and values.layout != torch.strided):
        return cast(SparseRows, as_features(values)).to_scipy()
    if isinstance(values, Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    if hasattr(values, "__dlpack__") and not isinstance(values, np.ndarray) and follows_array_api():
        return move_to(values, xp=np, device="cpu")
    return values


def like(X: Any, result: Tensor) -> Any:
    """A tensor on X's device if X is a tensor, and otherwise an array."""
    if isinstance(X, Tensor):
        return result.to(supported_dtype(result.dtype, X.device)).to(X.device)
    return in_namespace_of(X, result.numpy(force=True))


def in_namespace_of(X: Any, array: np.ndarray) -> Any:
    """With scikit-learn's `array_api_dispatch`, numbers go to X's library and device."""
    if not follows_array_api() or array.dtype.kind not in "biuf":
        return array
    namespace, _, device = get_namespace_and_device(X)
    return move_to(array, xp=namespace, device=device)


def weight_attributes(theta: np.ndarray, X: Any) -> dict[str, Any]:
    """`coef_` and `intercept_` from [W b], as copies."""
    return {
        "coef_": in_namespace_of(X, theta[:, :-1].copy()),
        "intercept_": in_namespace_of(X, theta[:, -1].copy()),
    }


def follows_array_api() -> bool:
    return bool(get_config()["array_api_dispatch"])
