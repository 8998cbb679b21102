"""A start for the square form of a wide problem.

With far more columns than rows, any logits can be fitted, and the optimum gives nearly every row the same
margin. The loss then curves alike in every logit, so the Hessian is about a multiple of Z'Z.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from lr_torch.solvers.budget import Approximation
from lr_torch.solvers.curvature import Curvature
from lr_torch.solvers.iteration import Start
from lr_torch.solvers.problem import Problem
from lr_torch.solvers.row_space import RowSpace

_MARGINS = (3, 4.5, 6, 7.5, 9, 12)
_PATIENCE = 40  # the cost that is claimed for this Hessian, so that it gets as long as a measured one would


@dataclass(frozen=True)
class EvenCurvature:
    """The Hessian h Z'Z. An intercept moves with the U that cancels it, which only the penalty resists."""

    space: RowSpace
    h: float
    ones: Tensor  # (1, n) the U whose logits are all 1
    l2: float

    def solve(self, gradients: Tensor) -> Tensor:
        count = self.ones.shape[1]
        weights, intercepts = gradients[:, :count], gradients[:, count:]
        steps = self.space.solve(self.space.solve(weights, transposed=True)).double() / self.h
        if not intercepts.numel():
            return steps
        shifts = (intercepts - weights @ self.ones.T) / (self.l2 * self.ones.square().sum())
        return torch.cat([steps - shifts * self.ones, shifts], dim=1)


def start(space: RowSpace, square: Problem, otherwise: Tensor) -> Start:
    """The best of some equal margins, unless the theta `otherwise` is better."""
    rows, l2 = square.rows, square.penalty.l2
    targets = torch.nn.functional.one_hot(rows.y.long().to(rows.device), rows.num_classes).T.double()
    unit = space.solve(targets.diff(dim=0) if rows.outputs == 1 else targets - 1 / rows.outputs).double()
    ones = space.solve(torch.ones_like(targets[:1])).double()
    if square.intercept:  # it takes over all it can, as it has no penalty
        bias = unit @ ones.T / ones.square().sum()
        unit = torch.cat([unit - bias * ones, bias], dim=1)
    theta = min([otherwise, *(margin * unit for margin in _MARGINS)], key=square.value)
    if theta is otherwise:
        return Start(theta)
    h = torch.cat([h for _, _, h in square.curvatures(theta)]).mean()
    form = EvenCurvature(space, float(h + l2 / space.factor.diagonal().square().median()), ones, l2)
    return Start(theta, rebuilds=1, hessian=Approximation(Curvature(form, None), _PATIENCE))
