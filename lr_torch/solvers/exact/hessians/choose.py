"""Which estimate of the Hessian to build, and what it costs.

Costs are counted in arithmetic, not read from a clock, so a fit repeats exactly and all processes agree.
Each rebuild may cost more than the last, so a hard problem ends up with Newton's method on every row.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from lr_torch.solvers.exact import lasso
from lr_torch.solvers.exact.hessians import cholesky, low_rank, whole
from lr_torch.solvers.exact.hessians.estimate import HessianEstimate
from lr_torch.solvers.exact.hessians.sample import Sample, measure
from lr_torch.solvers.exact.problem import Point, Problem

# With an eigenvalue below these, a matrix of that precision cannot tell the columns apart.
FLOAT32_EIGENVALUE = 1e-4
_FLOAT64_EIGENVALUE = 1e-13

_ALLOWANCE = 12  # passes that the first estimate may cost
_ROWS_PER_COLUMN = 3
_MEASURING_PASSES = 2
_DIAGONAL_COST = 8  # passes claimed for the diagonal, so that it gets a few steps to confirm the optimum
_USUAL_REBUILDS = 10  # a fit that needs more may have directions that Cholesky's rounding hides
_QR_WORK = 8  # operations, or the time they would take, for each row and pair of parameters
_EXACT_PARAMETERS = 500  # a small problem with up to this many gets its true Hessian at every step


@dataclass(frozen=True)
class _Budget:
    """What one rebuild may spend. Work is in floating-point operations, or the time they would take."""

    problem: Problem
    effort: float  # 1 at first, and doubled at each rebuild

    @property
    def one_pass(self) -> float:
        problem, k = self.problem, self.problem.rows.outputs
        return (
            problem.entries * problem.entry_work
            + k * (1000 * problem.height + 2000 * problem.rows.width)
            + 5e7
        )

    @property
    def work(self) -> float:
        return _ALLOWANCE * self.effort * self.one_pass

    @property
    def memory(self) -> float:
        """Bytes: a part of the data's size, and more only once the problem has proved hard."""
        return max(
            self.problem.entries * self.problem.rows.x.dtype.itemsize / 5, 2**24 * min(self.effort**0.5, 16)
        )

    def sample_size(self, matrices: int, size: int) -> int:
        """Enough rows to see every direction, and more while they cost under half a pass."""
        cheap = min(self.one_pass / (2 * matrices * size * (size + 600)), 2**16)
        return int(self.effort**0.5 * max(_ROWS_PER_COLUMN * size, cheap))

    def dense_work(self, matrices: int, size: int) -> float:
        sampled = min(self.sample_size(matrices, size), self.problem.rows.count)
        return matrices * size * (sampled * (1.3 * size + 600) + 0.7 * size**2)

    def affords(self, matrices: int, size: int) -> bool:
        return self.dense_work(matrices, size) <= self.work and 4 * matrices * size**2 <= self.memory

    def most_columns(self, matrices: int, wanted: int) -> int:
        while wanted > 1 and not self.affords(matrices, wanted):
            wanted = int(0.9 * wanted)
        return wanted

    def low_rank_work(self, rank: int) -> float:
        problem, width = self.problem, self.problem.rows.width
        per_entry = 7 if isinstance(problem.rows.x, Tensor) else 100
        return 2 * self.one_pass + rank * (per_entry * problem.entries + width * (4000 + 30 * rank))

    def rank(self) -> int:
        rows = self.problem.rows
        rank = int(
            min(rows.count + 1, rows.width, max(self.memory, 2**24 * self.effort**0.5) / (8 * rows.width))
        )
        while rank and self.low_rank_work(rank) > self.work:
            rank = int(0.9 * rank)
        return rank


def estimate_hessian(problem: Problem, point: Point, rebuilds: int, precise: bool) -> HessianEstimate:
    """The best estimate at this point that the budget buys. `precise` asks for float64 matrices."""
    k, width = problem.rows.outputs, problem.rows.width
    budget, size = _Budget(problem, 2 ** min(rebuilds, 30)), point.theta.numel()
    is_tiny = problem.is_small and size <= min(_EXACT_PARAMETERS, 2**20 / problem.height)
    # Too few rows leave directions with no curvature, along which QR would magnify the gradient's rounding.
    is_hard = rebuilds >= _USUAL_REBUILDS and problem.rows.count > width
    if is_tiny and not is_hard:
        return HessianEstimate(whole.by_cholesky(problem, point.theta), 1, is_exact=True)
    if is_hard and problem.dtype == torch.float64:
        further = _Budget(problem, budget.effort / 2**_USUAL_REBUILDS)
        work, memory = _QR_WORK * k * problem.height * size**2, 32 * size**2
        if is_tiny or (work <= further.work and memory <= budget.memory):
            return HessianEstimate(whole.by_qr(problem, point.theta), 1, is_exact=True)

    most = budget.most_columns(1, k * (width + 1))
    largest_sample = max(budget.sample_size(1, most), budget.sample_size(1, min(most, width + 1)))
    # A sample for each class takes memory, so it is kept only where a matrix for each may be affordable.
    each_class = k == 1 or bool(problem.objective.l1) or budget.affords(k, 3 * width // 4 + 1)
    measured = measure(problem, point.theta, largest_sample, rebuilds, each_class)

    importance = _importance(problem, point, measured)
    wanted = max(int((importance > 1).sum(1).max()), 1)
    if problem.objective.l1:
        wanted = min(wanted, int(point.theta.count_nonzero(1).max()) + 2 * lasso.most_entering(problem))
    layout: cholesky.Layout = "per_class"
    if k > 1 and each_class and budget.affords(1, 2 * k * wanted):
        layout = "joint"
    elif not (each_class and budget.affords(k, wanted)) and not problem.objective.l1:
        layout, importance = "shared", importance.mean(0).expand(k, -1)
        wanted = max(int((importance[0] > 1).sum()), 1)
        if not budget.affords(1, wanted):
            rank = budget.rank()
            cost = _MEASURING_PASSES + 2 * budget.low_rank_work(rank) / budget.one_pass  # the next is larger
            if not rebuilds and not isinstance(problem.rows.x, Tensor):
                rank, cost = 0, cost / 2  # sparse columns seldom overlap, so the diagonal is often enough
            form = low_rank.build(problem, measured, point.theta, rank, rebuilds)
            return _centred(problem, measured, form, cost)

    matrices = k if layout == "per_class" else 1
    count = budget.most_columns(matrices, wanted)
    if count > 0.9 * width or width < 64:  # picking columns out would cost more than it saves
        count = width
    columns = importance.topk(count, dim=1).indices.sort(dim=1).values
    if problem.intercept:
        columns = torch.nn.functional.pad(columns, (0, 1), value=width)
    size = columns.numel() if layout == "joint" else columns.shape[1]
    sample = min(budget.sample_size(matrices, size), largest_sample)
    precise = precise or float(measured.diagonal.log10().abs().max()) > 25  # near the ends of float32's range
    dtype = torch.float64 if precise or layout == "joint" or problem.objective.l1 else torch.float32
    factored = cholesky.sampled(problem, measured, layout, columns, sample, dtype)
    if dtype == torch.float32 and factored.least_eigenvalue < FLOAT32_EIGENVALUE:
        del factored
        factored = cholesky.sampled(problem, measured, layout, columns, sample, torch.float64)
    cost = _MEASURING_PASSES + budget.dense_work(matrices, size) / budget.one_pass
    least = factored.least_eigenvalue
    covers = count >= wanted and (k == 1 or layout == "joint") and least > _FLOAT64_EIGENVALUE
    return _centred(problem, measured, factored, cost, least_eigenvalue=least, covers_all_columns=covers)


def standing_for_all(part: Problem, point: Point) -> HessianEstimate | None:
    """The Hessian of a part of the rows, if it is well enough conditioned to stand for that of all."""
    if part.is_small or part.objective.l1:
        return None
    hessian = estimate_hessian(part, point, rebuilds=4, precise=True)
    return hessian if hessian.covers_all_columns and hessian.least_eigenvalue > FLOAT32_EIGENVALUE else None


def diagonal(problem: Problem, theta: Tensor) -> HessianEstimate:
    """The cheapest estimate, for a point that is probably the optimum already."""
    measured = measure(problem, theta, 0, 0)
    form = low_rank.build(problem, measured, theta, rank=0, seed=0)
    return _centred(problem, measured, form, _DIAGONAL_COST)


def _centred(problem: Problem, measured: Sample, form: Any, cost: float, **more: Any) -> HessianEstimate:
    mean, mass = (measured.mean, measured.mass) if problem.intercept else (None, None)
    return HessianEstimate(form, cost, mean, mass, measured.sizes, **more)


def _importance(problem: Problem, point: Point, measured: Sample) -> Tensor:
    """(k, d) above 1 for the columns that need more than their diagonal entry."""
    width, l2, l1 = problem.rows.width, problem.objective.l2, problem.objective.l1
    if l1:  # the weights that are not zero, then those that are nearest to leaving zero
        return (point.gradient[:, :width].abs() / (0.8 * l1)).where(point.theta[:, :width] == 0, 1e30)
    diagonal = measured.diagonal[:, :width]
    if not l2:
        return torch.full_like(diagonal, 2.0)
    # Where dense rows are fewer than their columns, many faint columns add up to a few steep directions.
    is_wide = isinstance(problem.rows.x, Tensor) and problem.rows.count < width
    return diagonal / (1.1 * l2) + (2 if is_wide else 0)
