"""The config's `summary` section. Imports no torch."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal

from lr_torch.errors import InputError


@dataclass(frozen=True)
class SummaryOptions:
    """How the standard errors of a fit without a penalty are worked out.

    Args:
        robust: Sandwich (HC0) standard errors, which do not assume that the model is right.
        level: The confidence level of the coefficients' intervals.
        weights: What a row's weight means. frequency: the row was seen that many times. sampling: it is
            one observation that stands for that many, as in a survey. That implies robust errors.
    """

    robust: bool = False
    level: float = 0.95
    weights: Literal["frequency", "sampling"] = "frequency"

    def __post_init__(self) -> None:
        require_level("summary.level", self.level)
        if self.weights not in ("frequency", "sampling"):
            raise InputError(f"summary.weights must be frequency or sampling, not {self.weights!r}.")


def require_level(name: str, level: object) -> None:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"{name} must be between 0 and 1, such as 0.95, not {level!r}.")
