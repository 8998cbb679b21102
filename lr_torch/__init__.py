"""Logistic regression on PyTorch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lr_torch.errors import FitError, FitWarning, InputError
    from lr_torch.fitting import FitResult, fit
    from lr_torch.gradient_check import check_gradients
    from lr_torch.model import LogisticRegression
    from lr_torch.predictor import load_predictor
    from lr_torch.storage import load, save

__all__ = [
    "FitError",
    "FitResult",
    "FitWarning",
    "InputError",
    "LogisticRegression",
    "check_gradients",
    "fit",
    "load",
    "load_predictor",
    "save",
]

# Names load on first use, so that `--help` does not wait for torch.
_HOMES = {
    "FitError": "errors",
    "FitResult": "fitting",
    "FitWarning": "errors",
    "InputError": "errors",
    "LogisticRegression": "model",
    "check_gradients": "gradient_check",
    "fit": "fitting",
    "load": "storage",
    "load_predictor": "predictor",
    "save": "storage",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
