"""Logistic regression on PyTorch. Read model.py, objective.py, closed_form.py and sgd.py first."""

lazy from lr_torch.errors import FitError, FitWarning, InputError
lazy from lr_torch.fitting import FitResult, fit
lazy from lr_torch.gradient_check import check_gradients
lazy from lr_torch.model import LogisticRegression
lazy from lr_torch.predictor.predictor import load_predictor
lazy from lr_torch.storage import load, save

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
