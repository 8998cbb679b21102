"""The test for separation, and the terms that it names."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lr_torch.rows.labelled import Rows
from lr_torch.rows.terms import Term, listed_terms
from lr_torch.solvers.unpenalised.information import Information
from lr_torch.solvers.unpenalised.redundancy import Basis
from lr_torch.solvers.unpenalised.separation.alone import find_cuts, without
from lr_torch.solvers.unpenalised.separation.overlap import proven_ties, proves_overlap
from lr_torch.solvers.unpenalised.separation.pairs import Pairs
from lr_torch.solvers.unpenalised.separation.search import Cone, Undecided, widest_cone

# A dense linear program takes seconds at the first size. Naming the terms takes many of them.
MAX_DIMENSIONS = 300
_MAX_NAMING_DIMENSIONS = 100
_MAX_TRIED_SINGLY = 40


@dataclass(frozen=True)
class Separation:
    features: tuple[int, ...]  # those responsible
    is_complete: bool  # every row's class can be predicted without error
    space: Tensor  # (q, k - 1, p) spans the separating directions. Orthonormal once multiplied by `scale`
    scale: Tensor  # (p,)


def find_separation(
    rows: Rows, basis: Basis, point: Information, is_level: Sequence[bool]
) -> Separation | None:
    """None if the classes overlap. `point` may be anywhere, but the nearer the optimum, the quicker the test.

    Raises:
        Undecided: The fit proves too little, and a linear program would need over `MAX_DIMENSIONS`.
    """
    if proves_overlap(point, basis.extent):
        return None
    pairs = Pairs(rows, basis.design, basis.typical)
    guess = (point.theta * pairs.scale).flatten()
    every = torch.ones_like(guess, dtype=torch.bool)
    cone = widest_cone(pairs, proven_ties(pairs, guess), every, guess, MAX_DIMENSIONS)
    if not cone.separated:
        return None

    candidates = torch.ones(rows.width, dtype=torch.bool, device=rows.device)
    candidates[list(basis.redundant)] = False
    cuts = find_cuts(pairs, candidates, torch.tensor(is_level, device=rows.device))
    features = {*cuts.features.tolist(), *_needed_together(without(pairs, cuts), cone)}
    is_complete = cone.separated == rows.count * (rows.num_classes - 1)
    space = cone.space.T.unflatten(1, pairs.shape) / pairs.scale
    return Separation(tuple(sorted(features)), is_complete, space.cpu(), pairs.scale.cpu())


def _needed_together(pairs: Pairs, cone: Cone) -> list[int]:
    """Features that separate these pairs as well as all features do, and of which none can be spared."""
    first = int(pairs.design.intercept)

    def separated(columns: list[int], most_dimensions: int) -> int:
        free = torch.zeros(pairs.shape, dtype=torch.bool, device=cone.inner.device)
        free[:, [*range(first), *columns]] = True
        return widest_cone(pairs, cone.ties, free.flatten(), cone.inner, most_dimensions).separated

    def suffice(columns: list[int]) -> bool:
        try:
            return separated(columns, _MAX_NAMING_DIMENSIONS) == goal
        except Undecided:
            return False

    strength = cone.inner.view(pairs.shape).norm(dim=0)
    ranked = [column for column in strength.argsort(descending=True).tolist() if column >= first]
    goal = separated(ranked, MAX_DIMENSIONS)
    if not goal:
        return []
    needed = ranked[: bisect_left(range(len(ranked)), True, key=lambda count: suffice(ranked[:count]))]
    if len(needed) <= _MAX_TRIED_SINGLY:
        for column in reversed(needed[:-1]):
            fewer = [other for other in needed if other != column]
            needed = fewer if suffice(fewer) else needed
    return pairs.design.columns[[column - first for column in needed]].tolist()


def separation_message(separation: Separation, terms: Sequence[Term], num_classes: int) -> str:
    kind = "complete" if separation.is_complete else "quasi-complete"
    firth = "fit.firth: true" if num_classes == 2 else "fit.firth: true (two classes only)"
    message = (
        f"No finite fit exists: the classes are separated by {listed_terms(separation.features, terms)} "
        f"({kind} separation). Set {firth} for bias-reduced estimates, or fit.l2 above 0 for a penalised fit."
    )
    if any(terms[j].name.endswith("=(missing)") for j in separation.features):
        message += " data.complete_cases: true leaves out the rows with missing cells."
    return message
