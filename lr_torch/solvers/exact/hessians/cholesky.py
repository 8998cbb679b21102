"""The Hessian as Cholesky factors over the columns that matter, and as its diagonal over the others.

With many classes there are three layouts, from the best to the cheapest:

    joint      one matrix over all classes: the Hessian itself
    per_class  its diagonal blocks, one for each class
    shared     the mean of those blocks, scaled for each class
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor

from lr_torch.rows.features import dense, spans
from lr_torch.solvers.exact.hessians.full import loss_hessian
from lr_torch.solvers.exact.hessians.sample import Sample
from lr_torch.solvers.exact.problem import Problem

Layout = Literal["joint", "per_class", "shared"]

_PANEL = 192
_CHUNK_ENTRIES = 2**20


@dataclass(frozen=True)
class Cholesky:
    columns: Tensor  # (k, q) the entries of theta's rows that the matrices cover
    diagonal: Tensor  # (k, d + 1)
    scale: Tensor  # (k, q) the Hessian is scale * matrix * scale, and the matrices' diagonals are near 1
    factors: Tensor  # (matrices, size, size) lower Cholesky factors
    jitter: float  # the share by which their diagonals had to be raised
    matrices: Tensor | None  # kept only with L1, which factors parts of them
    damping: float = 0.0  # added to the matrices' diagonals

    @cached_property
    def least_eigenvalue(self) -> float:
        """About the matrices' smallest eigenvalue, by inverse iteration. The pivots can be far above it."""
        vectors = torch.arange(self.factors.shape[1], device=self.factors.device).square().sin()
        vectors = vectors.add(0.1).to(self.factors.dtype).expand(len(self.factors), -1)[:, :, None]
        for _ in range(3):
            vectors = self._solve(vectors / vectors.norm(dim=1, keepdim=True))
        return 1 / float(vectors.norm(dim=1).max()) - 2 * self.jitter

    def solve(self, gradients: Tensor) -> Tensor:
        solved = self._solve(self._stack(gradients, 1 / self.scale))
        return self._unstack(solved, 1 / self.scale, gradients / self.diagonal)

    def times(self, steps: Tensor) -> Tensor:
        assert self.matrices is not None
        stacked = self._stack(steps, self.scale)
        products = torch.baddbmm(stacked, self.matrices, stacked, beta=self.damping)
        return self._unstack(products, self.scale, steps * self.diagonal)

    def damped(self, damping: float) -> Cholesky:
        """For `times` and `restricted`."""
        return replace(self, damping=damping)

    def restricted(self, free: Tensor) -> Cholesky:
        """The Hessian of the entries that the (k, d + 1) mask frees, for vectors that are 0 elsewhere."""
        assert self.matrices is not None
        kept = free.gather(1, self.columns)
        # Each class keeps as many columns as the one that needs most. Those not free are uncoupled.
        picked = kept.byte().topk(max(int(kept.sum(1).max()), 1), dim=1, sorted=False).indices
        within = picked
        if len(self.matrices) < len(kept):  # joint
            within = (
                picked + torch.arange(0, kept.numel(), kept.shape[1], device=free.device)[:, None]
            ).view(1, -1)
        matrices = torch.stack(
            [
                matrix.index_select(0, index).index_select(1, index)
                for matrix, index in zip(self.matrices, within, strict=True)
            ]
        )
        matrices.diagonal(dim1=1, dim2=2).add_(self.damping)
        mask = kept.gather(1, picked).view_as(within).to(matrices.dtype)
        if not mask.all():
            matrices.mul_(mask[:, :, None]).mul_(mask[:, None, :]).diagonal(dim1=1, dim2=2).add_(1 - mask)
        return Cholesky(
            self.columns.gather(1, picked),
            self.diagonal,
            self.scale.gather(1, picked),
            *cholesky(matrices),
            None,
        )

    def _solve(self, stacked: Tensor) -> Tensor:
        half = torch.linalg.solve_triangular(self.factors, stacked, upper=False)
        return torch.linalg.solve_triangular(self.factors.mT, half, upper=True)

    def _stack(self, vectors: Tensor, scale: Tensor) -> Tensor:
        """(..., k, d + 1) -> (matrices, size, right-hand sides)."""
        covered = vectors.gather(-1, self.columns.expand(*vectors.shape[:-1], -1)) * scale
        return covered.view(-1, *self.factors.shape[:2]).permute(1, 2, 0).to(self.factors.dtype)

    def _unstack(self, stacked: Tensor, scale: Tensor, others: Tensor) -> Tensor:
        covered = stacked.permute(2, 0, 1).reshape(*others.shape[:-1], -1) * scale
        return others.scatter_(-1, self.columns.expand_as(covered), covered)


def sampled(
    problem: Problem, sample: Sample, layout: Layout, columns: Tensor, sample_size: int, dtype: torch.dtype
) -> Cholesky:
    """Estimate the matrices over `columns` (k, q), which include any intercept, from the sample's rows."""
    k, q = columns.shape
    mean = sample.mean.gather(1, columns.clamp(max=problem.rows.width - 1))
    known = sample.diagonal.gather(1, columns)
    ridge = problem.objective.l2 * (columns < problem.rows.width).double()
    scale = known.sqrt()
    chances = sample.chances(sample_size, together=layout != "per_class")
    h = sample.h / chances  # a row that had one chance in ten stands for ten rows

    def drawn_rows(c: int, columns: Tensor, mean: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Chunks of class c's sample: which candidates they are, and their (m, len(columns), q) entries."""
        size = min(max(_CHUNK_ENTRIES // columns.numel(), 512), problem.rows.block_rows(problem.dtype))
        for drawn in (sample.luck < chances[:, c]).nonzero()[:, 0].split(size):
            yield drawn, _centred(problem, sample.positions[drawn], columns, mean, dtype)

    if layout == "joint":
        matrices, weight = mean.new_zeros(1, k * q, k * q), sample.weight / chances[:, 0]
        for drawn, rows in drawn_rows(0, columns, mean):
            logits = sample.logits[drawn].double()
            matrices += loss_hessian(problem.objective.likelihood, rows, logits, weight[drawn].double())
    else:
        if layout == "shared":
            shares = (sample.mass / sample.mass.sum())[:, None]
            spread = (known - ridge).mean(0, keepdim=True)
            scale = (k * shares * spread + ridge).sqrt()
            known, ridge, h = spread + ridge[:1], ridge[:1], h.mean(1, keepdim=True)
            mean = (shares * mean).sum(0, keepdim=True)
        matrices = torch.zeros(len(mean), q, q, dtype=dtype, device=mean.device)
        for c, matrix in enumerate(matrices):
            for drawn, rows in drawn_rows(c, columns[c : c + 1], mean[c : c + 1]):
                scaled = rows[:, 0].mul_(h[drawn, c, None].sqrt())
                for panel in spans(q, _PANEL):  # the lower triangle is enough
                    matrix[panel.start :, panel].addmm_(scaled[:, panel.start :].T, scaled[:, panel])
            matrix.tril_().add_(matrix.tril(-1).T)
    matrices = problem.rows.sum(matrices)

    # A column may still be missing from the sample. Its exact diagonal entry stands in.
    known = known.view(len(matrices), -1)
    diagonal = matrices.diagonal(dim1=1, dim2=2).add_(ridge.view_as(known))
    diagonal.copy_(diagonal.where(2 * diagonal > known, known))
    return factored(problem, columns, sample.diagonal, scale, matrices, known.sqrt())


def _centred(
    problem: Problem, positions: Tensor, columns: Tensor, mean: Tensor, dtype: torch.dtype
) -> Tensor:
    """(m, k, q) each class's columns of these rows, less its mean, with ones for the intercept."""
    x = problem.features(positions.to(problem.rows.x.device))
    count = columns.shape[1] - problem.intercept
    if count == problem.rows.width:
        picked = dense(x)[:, None]
    else:
        picked = dense(x.index_select(1, columns[:, :count].flatten())).unflatten(1, (len(columns), count))
    rows = torch.ones(len(picked), *columns.shape, dtype=dtype, device=mean.device)
    torch.sub(picked, mean[:, :count].to(dtype), out=rows[:, :, :count])
    return rows


def factored(
    problem: Problem, columns: Tensor, diagonal: Tensor, scale: Tensor, matrices: Tensor, roots: Tensor
) -> Cholesky:
    """Divide the matrices' rows and columns by `roots`, for diagonals near 1, and factor them."""
    if problem.intercept and matrices.shape[1] > columns.shape[1]:
        pin_intercepts(matrices[0], diagonal[:, -1])
    roots = roots.to(matrices.dtype)
    matrices.div_(roots[:, :, None]).div_(roots[:, None, :])
    factors, jitter = cholesky(matrices)
    return Cholesky(columns, diagonal, scale, factors, jitter, matrices if problem.objective.l1 else None)


def pin_intercepts(joint: Tensor, masses: Tensor) -> None:
    """Give curvature to the common shift of all classes' intercepts, which has none of its own."""
    k = len(masses)
    joint.view(k, len(joint) // k, k, -1)[:, -1, :, -1] += masses.min() / k


def cholesky(matrices: Tensor) -> tuple[Tensor, float]:
    """The factors, and the small share by which the diagonals were raised so that they exist."""
    jitter = 1e-15 if matrices.dtype == torch.float64 else 1e-6
    while True:
        matrices.diagonal(dim1=-2, dim2=-1).mul_(1 + jitter)
        factors, failed = torch.linalg.cholesky_ex(matrices.mT)  # symmetric, and LAPACK wants columns first
        if jitter > 1e3 or not failed.any():
            return factors, jitter
        jitter *= 30
