"""A wide problem as a square one, with a feature for each row.

Under an L2 penalty the optimal weights are a mixture of the rows: W = A X. With X X' = Z Z' and U = A Z,
the logits X W' are Z U', and ||W|| is ||U||. So a fit on the n columns of Z is the fit on the d of X.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lr_torch.rows.features import spans, to_device
from lr_torch.rows.labelled import Rows
from lr_torch.rows.products import gram, weighted_sums
from lr_torch.solvers.exact.descent import Start
from lr_torch.solvers.exact.hessians.cholesky import cholesky
from lr_torch.solvers.exact.hessians.estimate import HessianEstimate
from lr_torch.solvers.exact.problem import Problem

_LEAST_RATIO = 4  # of columns to rows
_MOST_PASSES = 56  # X X' may cost this many, which is what a wide fit takes without it
_MARGINS = (3, 4.5, 6, 7.5, 9, 12)
_EVEN_COST = 40  # passes claimed for an even curvature, so that it gets as long as a measured one would
_CHUNK_ENTRIES = 2**24
_FLOAT32_PIVOT = 3e-3  # a row that adds less than this share of the largest to those before it needs float64


@dataclass(frozen=True)
class RowSpace:
    wide: Problem  # in the precision that Z was found in
    positions: Tensor  # (n,) of the rows whose weight is not 0
    factor: Tensor  # Z, (n, n) lower triangular

    @classmethod
    def of(cls, problem: Problem) -> RowSpace | None:
        """None unless the problem is wide and dense, with L2 alone, and its rows are few enough."""
        rows, x = problem.rows, problem.rows.x
        pays = rows.count <= min(rows.width / _LEAST_RATIO, _MOST_PASSES * problem.entry_work)
        suits = (
            problem.objective.l2 and not problem.objective.l1 and rows.group is None and not problem.is_small
        )
        if not (pays and suits and isinstance(x, Tensor)):
            return None
        positions = rows.present(slice(None))
        for wide in (problem, problem.in_float64()):
            products = _products(wide, x, positions)
            squares = products.diagonal()
            if 0 < squares.sum() < torch.inf:
                squares.clamp_(min=1e-30 * float(squares.max()))  # a row may be all zeros
                (factor,), _ = cholesky(products[None])
                pivot = factor.diagonal().min() ** 2 / squares.max()
                if wide.dtype == torch.float64 or pivot > _FLOAT32_PIVOT:
                    return cls(wide, positions, factor)
        return None

    def square(self, rows: Rows) -> Problem:
        """The problem on Z, for the wide problem's rows or a part of them."""
        dtype = torch.float64 if rows.x.dtype.itemsize == 8 else torch.float32
        square = replace(self.wide, centre=None)
        return square.on(rows.picked(self.positions, self.factor.to(rows.x.device, dtype)))

    def widened(self, theta: Tensor) -> Tensor:
        """[U | b] -> [W | b]."""
        rows, count = self.wide.rows, len(self.factor)
        mixtures = self.factor.new_zeros(len(rows.x), len(theta))
        mixtures[self.positions.to(rows.device)] = self.solve(theta[:, :count], transposed=True).T
        weight = theta.new_zeros(len(theta), rows.width)
        for span in spans(len(rows.x), rows.block_rows(self.wide.dtype)):
            weight += weighted_sums(mixtures[span], self.wide.features(span))
        return torch.cat([weight, theta[:, count:]], dim=1)

    def solve(self, vectors: Tensor, transposed: bool = False) -> Tensor:
        """Z^-1 v, or Z'^-1 v, for each row v of a (k, n) matrix."""
        factor = self.factor.T if transposed else self.factor
        return torch.linalg.solve_triangular(factor, vectors.T.to(factor.dtype), upper=transposed).T

    def start(self, square: Problem, otherwise: Tensor) -> Start:
        """The best of some equal margins, unless the theta `otherwise` is better. It saves half the steps.

        With far more columns than rows, any logits can be fitted, and the optimum gives nearly every row the
        same margin. The loss then curves alike in every logit, so the Hessian is about a multiple of Z'Z.
        """
        rows, l2 = square.rows, square.objective.l2
        own = torch.nn.functional.one_hot(rows.y.long().to(rows.device), rows.num_classes).T.double()
        unit = self.solve(own.diff(dim=0) if rows.outputs == 1 else own - 1 / rows.outputs).double()
        ones = self.solve(torch.ones_like(own[:1])).double()
        if square.intercept:  # it takes over all it can, as it has no penalty
            bias = unit @ ones.T / ones.square().sum()
            unit = torch.cat([unit - bias * ones, bias], dim=1)
        theta = min([otherwise, *(margin * unit for margin in _MARGINS)], key=square.value)
        if theta is otherwise:
            return Start(theta)
        h = torch.cat([h for *_, h in square.curvatures(theta)]).mean()
        form = _EvenCurvature(self, float(h + l2 / self.factor.diagonal().square().median()), ones, l2)
        return Start(theta, rebuilds=1, hessian=HessianEstimate(form, _EVEN_COST))


@dataclass(frozen=True)
class _EvenCurvature:
    """The Hessian h Z'Z. An intercept moves with the U that cancels it, which only the penalty resists."""

    space: RowSpace
    h: float
    ones: Tensor  # (1, n) the U whose logits are all 1
    l2: float

    def solve(self, gradients: Tensor) -> Tensor:
        weights, intercepts = gradients.tensor_split([self.ones.shape[1]], dim=1)
        steps = self.space.solve(self.space.solve(weights, transposed=True)).double() / self.h
        if not intercepts.numel():
            return steps
        shifts = (intercepts - weights @ self.ones.T) / (self.l2 * self.ones.square().sum())
        return torch.cat([steps - shifts * self.ones, shifts], dim=1)


def _products(problem: Problem, x: Tensor, positions: Tensor) -> Tensor:
    """X X', of the centred rows at these positions."""
    count, device = len(positions), problem.rows.device
    total = torch.zeros(count, count, dtype=problem.dtype, device=device)
    for span in spans(x.shape[1], max(_CHUNK_ENTRIES // count, 1)):
        columns = to_device(x[:, span] if count == len(x) else x[positions, span], device, problem.dtype)
        total += gram(columns if problem.centre is None else columns - problem.centre[span].to(columns.dtype))
    return total
