"""One pass that measures where the objective curves, from which its Hessian is estimated.

Class c's block of the Hessian is sum_i h_ic x_i x_i', with h_ic = s_i p_ic (1 - p_ic). Its diagonal is
cheap to get exactly. The rest is estimated from a sample of rows. A row's chance of being drawn grows with
its h, and with its share of the diagonal, so that the few rows that use a rare column are not missed.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from lr_torch.rows import processes
from lr_torch.rows.products import linear, weighted_sums
from lr_torch.solvers.exact.problem import Problem


@dataclass(frozen=True)
class Sample:
    mass: Tensor  # (k,) sum_i h_ic
    mean: Tensor  # (k, d) the mean row under those weights; zeros with no intercept
    diagonal: Tensor  # (k, d + 1) of the centred Hessian: sum_i h_ic (x_i - mean_c)^2 + l2, then the mass
    sizes: Tensor  # (k, d) the root mean square of each column, under those weights
    # This process's candidates. If the classes share the sample, h has one column and `logits` has none.
    positions: Tensor  # (m,)
    logits: Tensor  # (m, k)
    h: Tensor  # (m, k)
    weight: Tensor  # (m,) s_i
    influence: Tensor  # (m, k) h, raised for unusual rows
    luck: Tensor  # (m,) uniform. A row is drawn if this is below its chance

    def chances(self, size: float, together: bool) -> Tensor:
        """(m, k) each row's chance of being among about `size` drawn for each class, or for all together."""
        chances = _chances(self.influence, self.mass, size)
        return (chances.mean(1, keepdim=True).expand_as(chances) if together else chances).clamp(1e-30, 1)


def _chances(influence: Tensor, mass: Tensor, size: float) -> Tensor:
    return influence * (size / (mass if influence.shape[1] > 1 else mass.mean())).to(influence.dtype)


def measure(problem: Problem, theta: Tensor, sample_size: int, seed: int, each_class: bool = False) -> Sample:
    """Measure the curvature at theta, and keep the candidates for a sample of up to `sample_size` rows.

    With `each_class`, each class gets a sample of that size. Otherwise they share one, by their mean h.
    """
    rows, l2 = problem.rows, problem.objective.l2
    generator = torch.Generator(rows.device).manual_seed(processes.own_seed(seed, rows.group))
    candidates: list[Tensor] = []
    mass, first, second = torch.tensor([[problem.tiny], [0], [0]], dtype=torch.float64, device=rows.device)
    start = 0
    squares: Any = None
    for block, logits, h in problem.curvatures(theta):
        if not isinstance(block.x, Tensor) or squares is None:
            squares = block.x.square()
        else:  # fresh memory for each block would cost more than the arithmetic
            squares = torch.square(block.x, out=squares[: len(h)])
        mass = mass + h.sum(0)
        first = first + weighted_sums(h, block.x)
        second = second + weighted_sums(h, squares)
        if sample_size:
            logits = logits.reshape(h.shape)
            if not each_class:
                logits, h = logits[:, :0], h.mean(1, keepdim=True)
            # How large a row's entries are for their columns, against 1 for the usual row seen so far.
            pooled = second.mean(0, keepdim=True)
            inverse = 1 / (pooled + l2 * (start + len(h)) / problem.height + 1e-30)
            inverse *= mass.mean() / (pooled * inverse).sum().clamp(min=1e-30)
            influence = h * (0.3 + 0.7 * linear(squares, inverse.clamp(max=1e30).to(h.dtype), None))[:, None]
            # The mass so far is less than the final one, so this keeps every row that will be drawn.
            luck = torch.rand(len(h), generator=generator, device=rows.device)
            kept = (_chances(influence, mass, sample_size).amax(1) > luck).nonzero()[:, 0]
            new = [
                kept + start,
                *(part[kept].to(h.dtype) for part in (logits, h, block.weight, influence, luck)),
            ]
            # Joined as they come: many small tensors would pin the freed blocks between them in memory.
            candidates = (
                [torch.cat(pair) for pair in zip(candidates, new, strict=True)] if candidates else new
            )
        start += len(h)
    mass, first, second = rows.add_up([(mass, first, second)])

    mean = first / mass[:, None] if problem.intercept else torch.zeros_like(first)
    spread = second - first * mean
    # What is left of a constant column is rounding error. With no penalty, nothing should move its weight.
    constant = spread <= 16 * torch.finfo(problem.dtype).eps * second
    diagonal = (spread + l2).masked_fill_(constant, l2 or (1e-30 if problem.objective.l1 else 1e30))
    if problem.intercept:
        diagonal = torch.cat([diagonal, mass[:, None]], dim=1)
    return Sample(mass, mean, diagonal, (second / mass[:, None]).sqrt(), *(candidates or [mass[:0]] * 6))
