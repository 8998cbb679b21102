"""A direction with a positive margin on every pair that can have one.

The fit's own direction is tried first. Failing that, a linear program is solved on a few pairs, and the pairs
that its answer gets wrong are added until there are none. A million rows then cost a few passes.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
lazy from scipy import sparse
lazy from scipy.optimize import linprog

from lr_torch.solvers.unpenalised.separation.pairs import NULL, TIE, Pairs, null_space


class Undecided(Exception):
    """The question needs a linear program that has too many dimensions, or cannot be solved."""


@dataclass(frozen=True)
class Cone:
    """The separating directions."""

    ties: Tensor  # a matrix that is 0 on all of them
    space: Tensor  # orthonormal columns that span them
    inner: Tensor  # one that separates every pair that any does
    separated: int  # the number of those pairs


def widest_cone(pairs: Pairs, ties: Tensor, free: Tensor, guess: Tensor, most_dimensions: int) -> Cone:
    """Among the directions that keep the ties, and that move only the entries of theta that `free` marks."""
    space = _space(ties, free)
    direction = space @ (guess @ space)
    working = ties[:0]
    while space.shape[1]:
        wrong, moved = _wrong_pairs(pairs, space, direction)
        if not len(wrong):
            return Cone(ties, space, direction, moved)
        if space.shape[1] > most_dimensions:
            raise Undecided
        working = torch.cat([working, wrong]).unique(dim=0)
        solution, is_tied = _separate_most(working @ space)
        direction = F.normalize(space @ solution, dim=0)
        # What cannot be separated among a few pairs cannot be among all.
        is_tied |= working @ direction <= 2 * TIE
        if is_tied.any():
            ties = torch.cat([ties, working[is_tied]])
            space = _space(ties, free)
            direction = space @ (direction @ space)
            working = working[(working @ space).norm(dim=1) > TIE / 2]
    return Cone(ties, space, direction, 0)


def _space(ties: Tensor, free: Tensor) -> Tensor:
    within = null_space(ties[:, free])
    space = ties.new_zeros(len(free), within.shape[1])
    space[free] = within
    return space


def _wrong_pairs(pairs: Pairs, space: Tensor, direction: Tensor) -> tuple[Tensor, int]:
    """Unit vectors of some pairs that the space can move but the direction fails; how many it can move."""
    mixture = torch.randn(space.shape[1], dtype=space.dtype, generator=torch.Generator().manual_seed(0))
    probe = F.normalize(space @ mixture.to(space.device), dim=0)  # moves whatever the space can
    direction = F.normalize(direction, dim=0)
    wanted = 2 * space.shape[1] + 50
    wrong = space.new_zeros(0, len(space))
    moved = torch.zeros((), dtype=torch.int64, device=space.device)
    for block, rivals in pairs.blocks():
        lengths = block.z.norm(dim=1, keepdim=True)
        moves = rivals & (pairs.margins(block, probe).abs() > TIE * lengths)
        moved += moves.sum()
        margins = pairs.margins(block, direction) / lengths
        row, rival = (moves & (margins <= TIE)).nonzero().T
        chosen = _worst_and_spread(margins[row, rival], wanted)
        wrong = torch.cat([wrong, pairs.vectors(block, row[chosen], rival[chosen]) / lengths[row[chosen]]])
        if len(wrong) > 8 * wanted:
            wrong = wrong[_worst_and_spread(wrong @ direction, wanted)]
    wrong = pairs.rows.gather(wrong)
    return wrong[_worst_and_spread(wrong @ direction, wanted)], int(pairs.rows.sum(moved))


def _worst_and_spread(margins: Tensor, count: int) -> Tensor:
    """Up to 2 * count positions. The worst alone could all be copies of one row."""
    order = margins.argsort()
    return torch.cat([order[:count], order[count :: max(-(-len(order) // count), 1)]])


def _separate_most(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """Maximise sum t over v and 0 <= t <= 1, with A v >= t. Then t is 1 wherever it can be above 0."""

    # Orthonormal columns and unit rows keep the solver's absolute tolerances meaningful.
    left, singular, right = torch.linalg.svd(F.normalize(vectors, dim=1).cpu(), full_matrices=False)
    rank, count = int((singular > NULL).sum()), len(vectors)
    matrix = F.normalize(left[:, :rank], dim=1).numpy()
    answer = linprog(
        [0] * rank + [-1] * count,
        A_ub=sparse.hstack([sparse.csr_array(-matrix), sparse.eye_array(count)]),
        b_ub=[0] * count,
        bounds=[(None, None)] * rank + [(0, 1)] * count,
    )
    if not answer.success:
        raise Undecided
    solution = torch.from_numpy(answer.x).to(vectors.device)
    unwhiten = (right[:rank].T / singular[:rank]).to(vectors.device)
    return unwhiten @ solution[:rank], solution[rank:] < 0.5
