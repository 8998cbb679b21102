"""The true Hessian, for a problem so small that time goes to calling torch and not to arithmetic."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lr_torch.solvers import dense
from lr_torch.solvers.hessian import hessian, mean_and_variance
from lr_torch.solvers.problem import Problem


@dataclass(frozen=True)
class Whole:
    factor: Tensor  # lower Cholesky factor, over all of theta

    def solve(self, gradients: Tensor) -> Tensor:
        return torch.cholesky_solve(gradients.reshape(-1, 1), self.factor).view_as(gradients)


def build(problem: Problem, theta: Tensor) -> Whole | dense.Dense:
    design, weight, ridge = problem.design
    p, variance = mean_and_variance(design @ (theta[0] if len(theta) == 1 else theta.T))
    matrix = problem.rows.sum(hessian(design, p, variance * weight[:, None], weight))
    diagonal = matrix.diagonal().view_as(theta).add_(ridge)
    if problem.penalty.l1:  # which needs to solve with parts of the matrix
        columns, scale = torch.arange(theta.shape[1], device=theta.device).expand_as(theta), diagonal.sqrt()
        return dense.factored(problem, columns, diagonal.clone(), scale, matrix[None], scale.view(1, -1))
    if problem.intercept and len(theta) > 1:
        dense.pin_intercepts(matrix, diagonal[:, -1])
    return Whole(dense.cholesky(matrix)[0])
