"""What a solver tells the driver: `Progress` after each step, and a `Solution` at the end."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from enum import Enum

import torch
from torch import Tensor

type State = dict[str, Tensor]
type Parameters = tuple[Tensor, Tensor | None]  # the weight (outputs, d) and the bias (outputs,)
type Steps[Result] = Generator[Progress, None, Result]

_SHORT = "The exact solver did not reach the optimum: "


class Stop(Enum):
    """Why a solver stopped. Each value is the sentence that says so."""

    OPTIMUM = "Reached the optimum in {steps} iterations."
    MAX_ITER = _SHORT + "it used all {steps} iterations that fit.max_iter allows."
    ROUNDING = _SHORT + "rounding error hides any further progress. Some columns may be nearly redundant."
    NEEDS_FLOAT64 = _SHORT + "the model's dtype cannot hold its weights. Build it with dtype=torch.float64."
    UNDECIDED = _SHORT + "it could not tell whether the classes are separated. Set fit.l2 above 0."
    SEPARATED = "No finite fit exists: the classes are separated."
    EPOCHS = "Ran {steps} epochs."
    PATIENCE = "Ran {steps} epochs, until the validation loss had stopped falling."


@dataclass(frozen=True)
class Progress:
    step: int  # epochs or iterations done; 0 is the start
    objective: float  # J. In an SGD epoch, its loss is the mean over the batches as they came
    parameters: Callable[[], Parameters]  # on demand, since they may cost a pass
    l2: float
    lr: float | None = None  # SGD's rate before any decay, unless each column has its own
    batch_losses: Tensor | None = None
    validation_loss: float | None = None
    state: State | None = None  # where there is one, `fit(..., resume=state)` goes on from here


@dataclass(frozen=True)
class Solution:
    theta: Tensor  # [W | b]
    value: float  # J at theta
    steps: int
    stop: Stop
    gap: float | None = None  # a proved bound on J minus the optimal J
    details: str | None = None  # says more than `stop` can

    @property
    def message(self) -> str:
        return self.details or self.stop.value.format(steps=self.steps)


def joined(weight: Tensor, bias: Tensor | None) -> Tensor:
    """theta = [W | b]."""
    return weight if bias is None else torch.cat([weight, bias[:, None]], dim=1)


def parted(theta: Tensor, intercept: bool) -> Parameters:
    return (theta[:, :-1], theta[:, -1]) if intercept else (theta, None)


def finish[Result](steps: Steps[Result], watch: Callable[[Progress], None] = lambda _: None) -> Result:
    """Run a solver to its end."""
    while True:
        try:
            progress = next(steps)
        except StopIteration as stop:
            result: Result = stop.value
            return result
        watch(progress)
