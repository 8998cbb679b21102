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
from lr_torch.solvers.exact.hessians.cholesky import cholesky
from lr_torch.solvers.exact.problem import Problem

_LEAST_RATIO = 4  # of columns to rows
_MOST_PASSES = 56  # X X' may cost this many, which is what a wide fit takes without it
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
        solved = torch.linalg.solve_triangular(
            self.factor.T, theta[:, :count].T.to(self.factor.dtype), upper=True
        )
        mixtures = self.factor.new_zeros(len(rows.x), len(theta))
        mixtures[self.positions.to(rows.device)] = solved
        weight = theta.new_zeros(len(theta), rows.width)
        for span in spans(len(rows.x), rows.block_rows(self.wide.dtype)):
            weight += weighted_sums(mixtures[span], self.wide.features(span))
        return torch.cat([weight, theta[:, count:]], dim=1)


def _products(problem: Problem, x: Tensor, positions: Tensor) -> Tensor:
    """X X', of the centred rows at these positions."""
    count, device = len(positions), problem.rows.device
    total = torch.zeros(count, count, dtype=problem.dtype, device=device)
    for span in spans(x.shape[1], max(_CHUNK_ENTRIES // count, 1)):
        columns = to_device(x[:, span] if count == len(x) else x[positions, span], device, problem.dtype)
        total += gram(columns if problem.centre is None else columns - problem.centre[span].to(columns.dtype))
    return total
