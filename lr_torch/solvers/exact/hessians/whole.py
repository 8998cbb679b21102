"""The true Hessian of every row, factored: for a small problem, and for one that has proved very hard."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from lr_torch.rows.features import dense, spans
from lr_torch.solvers.exact.hessians.cholesky import Cholesky, cholesky, factored, pin_intercepts
from lr_torch.solvers.exact.hessians.full import loss_hessian, square_roots
from lr_torch.solvers.exact.hessians.triangle import from_blocks, triangle
from lr_torch.solvers.exact.problem import Problem

_QR_JITTER = 1e-30  # the share by which the diagonal is raised, so that a redundant column has a pivot
_QR_ENTRIES = 2**20  # of the rows that are folded into the root at once


@dataclass(frozen=True)
class Root:
    """H = upper' upper, over all of theta."""

    upper: Tensor
    diagonal: Tensor  # in theta's shape
    damping: float = 0.0  # the share by which the diagonal is raised

    def solve(self, gradients: Tensor) -> Tensor:
        sides = gradients.reshape(-1, len(self.upper)).T
        return torch.cholesky_solve(sides, self.upper, upper=True).T.reshape(gradients.shape)

    def times(self, steps: Tensor) -> Tensor:
        products = (steps.flatten(-2) @ self.upper.T @ self.upper).view_as(steps)
        return products.addcmul_(steps, self.diagonal, value=self.damping)

    def damped(self, damping: float) -> Root:
        return replace(self, damping=damping)

    def restricted(self, free: Tensor) -> Root:
        raised = (self.damping * self.diagonal).where(free, 1).flatten().sqrt().diag()
        return Root(triangle(torch.cat([self.upper * free.flatten(), raised])), self.diagonal)


def by_cholesky(problem: Problem, theta: Tensor) -> Root | Cholesky:
    likelihood = problem.objective.likelihood
    (matrix,) = problem.rows.add_up((loss_hessian(likelihood, *rows),) for rows in _designs(problem, theta))
    diagonal = matrix.diagonal().view_as(theta).add_(problem.l2s + problem.tiny)
    if problem.objective.l1:  # which factors parts of the matrix
        columns, scale = torch.arange(theta.shape[1], device=theta.device).expand_as(theta), diagonal.sqrt()
        return factored(problem, columns, diagonal.clone(), scale, matrix[None], scale.view(1, -1))
    if problem.intercept and len(theta) > 1:
        pin_intercepts(matrix, diagonal[:, -1])
    return Root(cholesky(matrix)[0].T, diagonal)


def by_qr(problem: Problem, theta: Tensor) -> Root:
    """Never forming the Hessian keeps twice the digits.

    They are needed where a huge cell ties two classes or two columns together: moving one is then 1e20
    times as stiff as moving both.
    """
    parts = (
        part
        for design, logits, weight in _designs(problem, theta)
        for span in spans(len(design), max(_QR_ENTRIES // theta.numel(), theta.numel()))
        for part in square_roots(problem.objective.likelihood, design[span], logits[span], weight[span])
    )
    upper = from_blocks(parts, problem.rows)
    diagonal = upper.square().sum(0).view_as(theta)
    ridge = problem.l2s + _QR_JITTER * diagonal + problem.tiny
    pin = torch.zeros_like(theta)
    if problem.intercept and len(theta) > 1:  # as in `pin_intercepts`
        pin[:, -1] = (diagonal[:, -1].min() / len(theta)).sqrt()
    return Root(
        triangle(torch.cat([upper, pin.view(1, -1), ridge.flatten().sqrt().diag()])), diagonal + ridge
    )


def _designs(problem: Problem, theta: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Each block's rows with 1s for the intercept, their logits and their weights."""
    for block, logits in problem.logits(theta):
        yield F.pad(dense(block.x), (0, int(problem.intercept)), value=1.0), logits, block.weight
