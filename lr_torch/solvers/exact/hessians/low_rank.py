"""The Hessian as its diagonal and its few largest eigenvalues, for data too wide for a d x d matrix.

The eigenvalues come from a randomised Nystrom approximation of the classes' mean block.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from lr_torch.rows import processes
from lr_torch.rows.products import weighted_sums
from lr_torch.solvers.exact.hessians.sample import Sample
from lr_torch.solvers.exact.problem import Problem


@dataclass(frozen=True)
class LowRank:
    """H = scale * (I + sum_j (ratio_j - 1) u_j u_j') * scale."""

    scale: Tensor  # (k, d + 1)
    vectors: Tensor  # (rank, d + 1) orthonormal
    ratios: Tensor  # (rank,)

    def solve(self, gradients: Tensor) -> Tensor:
        scaled = gradients / self.scale
        return (scaled + ((scaled @ self.vectors.T) * (1 / self.ratios - 1)) @ self.vectors) / self.scale


def build(problem: Problem, sample: Sample, theta: Tensor, rank: int, seed: int) -> LowRank:
    rows, l2 = problem.rows, problem.objective.l2
    shares = (sample.mass / sample.mass.sum())[:, None]
    mean = (shares * sample.mean).sum(0, keepdim=True)
    spread = (sample.diagonal[:, : rows.width] - l2).mean(0, keepdim=True)
    if isinstance(rows.x, Tensor) and rows.count < rows.width and l2:
        # The optimum lies in the span of the rows. Scaling the columns one by one would lead out of it,
        # into directions that only the penalty curves.
        spread = torch.full_like(spread, float(spread.sum()) / rows.count)
    unit = (spread + l2).rsqrt()
    vectors, ratios = unit.new_zeros(0, rows.width), unit.new_zeros(0)
    scale = (len(theta) * shares * spread + l2).sqrt()

    if rank:
        generator = torch.Generator(rows.device).manual_seed(processes.own_seed(seed, rows.group))

        def covariance_times(directions: Tensor | None) -> Tensor:
            """directions @ C in the scaled space; with None, random mixtures of the rows."""
            total, mixed = unit.new_zeros(rank, rows.width, dtype=problem.dtype), unit.new_zeros(rank)
            for block, _, h in problem.curvatures(theta):
                h = h.mean(1, keepdim=True)
                if directions is None:
                    mix = h.sqrt() * torch.randn(
                        len(h), rank, generator=generator, dtype=h.dtype, device=h.device
                    )
                else:
                    mix = h * (block.x @ directions.T - directions @ mean[0].to(h.dtype))
                total += weighted_sums(mix, block.x)
                mixed += mix.sum(0)
            return rows.sum(total.double().addr_(mixed, mean[0], alpha=-1)).mul_(unit)

        basis = torch.linalg.qr(covariance_times(None).T).Q.T
        image = covariance_times((basis * unit).to(problem.dtype)).addcmul_(basis, l2 * unit.square())
        values, turn = torch.linalg.eigh(image @ basis.T)
        resolved = values > 100 * torch.finfo(problem.dtype).eps * values[-1]
        root = (turn[:, resolved] * values[resolved].rsqrt()).T @ image  # the approximation is root' root
        values, turn = torch.linalg.eigh(root @ root.T)
        if len(values):  # none, if the rows' curvature has underflowed
            vectors, ratios = (turn * values.rsqrt()).T @ root, values / values[0]
            scale = scale * values[0].sqrt()  # what lies below the least eigenvalue is taken to equal it

    if problem.intercept:
        scale = torch.cat([scale, sample.mass[:, None].sqrt()], dim=1)
        vectors = torch.nn.functional.pad(vectors, (0, 1))
    return LowRank(scale, vectors, ratios)
