"""The exact fit without a penalty."""

from collections.abc import Sequence

from torch import Tensor

from lr_torch.objective import NO_PENALTY
from lr_torch.options import FitOptions
from lr_torch.rows import Rows
from lr_torch.solvers import exact
from lr_torch.solvers.progress import Solve, State
from lr_torch.terms import Term


def solve(
    rows: Rows,
    weight: Tensor,
    bias: Tensor | None,
    options: FitOptions,
    names: Sequence[str | Term] | None,
    resume: State | None,
) -> Solve:
    return exact.solve(rows, weight, bias, NO_PENALTY, options, resume)
