"""What a solver tells the driver: `Progress` after each step, and an `Outcome` at the end."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TypeVar

from torch import Tensor

from lr_torch.solvers.unpenalised.estimate import Estimate

type State = dict[str, Tensor]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Progress:
    step: int  # epochs or iterations done; 0 is the start
    objective: float  # J. In an SGD epoch, its loss is the mean over the batches as they came
    parameters: Callable[[], tuple[Tensor, Tensor | None]]  # the weight (k, d) and bias (k,), on demand
    l2: float
    lr: float | None = None  # SGD's rate before any decay
    batch_losses: Tensor | None = None
    validation_loss: float | None = None
    state: State | None = None  # where there is one, `fit(..., resume=state)` goes on from here


@dataclass(frozen=True)
class Outcome:
    weight: Tensor
    bias: Tensor | None
    objective: float  # J at these weights
    converged: bool | None  # None for SGD, which does not test for the optimum
    message: str  # why the solver stopped
    lr: float | None = None
    redundant: tuple[int, ...] = ()  # features that the others already account for
    separating: tuple[int, ...] = ()  # features whose best weight is infinite
    estimate: Estimate | None = None


type Solve = Generator[Progress, None, Outcome]


def finish[Result](
    solve: Generator[Progress, None, Result], watch: Callable[[Progress], None] = lambda progress: None
) -> Result:
    """Run a solver to its end."""
    while True:
        try:
            progress = next(solve)
        except StopIteration as stop:
            result: Result = stop.value
            return result
        watch(progress)
