"""The features that separate classes on their own: no class has rows on both sides of some threshold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lr_torch.solvers.unpenalised.design import Design, DesignBlock
from lr_torch.solvers.unpenalised.separation.pairs import Pairs, own_minus_each


@dataclass(frozen=True)
class Cuts:
    features: Tensor  # (m,) a feature may have several cuts
    thresholds: Tensor  # (m,)
    above: Tensor  # (m, k) 1 for each class that is at or above the threshold; the others are at or below


def find_cuts(pairs: Pairs, candidates: Tensor, is_level: Tensor) -> Cuts:
    """Both masks are (d,). A level counts only if its own rows lack a class, not the other levels' rows."""
    low, high = _ranges(pairs)
    order = (low / 2 + high / 2).argsort(dim=0)
    below = high.gather(0, order).cummax(0).values[:-1]  # the top of the classes under each possible cut
    above = low.gather(0, order).flip(0).cummin(0).values.flip(0)[1:]
    bottom, top = low.amin(0), high.amax(0)
    thresholds = below / 2 + above / 2 if pairs.design.intercept else torch.zeros_like(below)
    is_cut = (below <= thresholds) & (thresholds <= above) & (bottom < top) & ~(is_level & (below == top))
    place, features = (is_cut & candidates).nonzero().T
    return Cuts(features, thresholds[place, features], (order.argsort(dim=0)[:, features] > place).T.double())


def without(pairs: Pairs, cuts: Cuts) -> Pairs:
    """The pairs that the cuts do not separate."""
    ignored = []
    for z, y, *_ in _as_given(pairs):
        sides = (z[:, cuts.features] - cuts.thresholds).sign()
        ignored.append(own_minus_each(sides @ cuts.above, y) > 0)
    return replace(pairs, ignored=ignored)


def _ranges(pairs: Pairs) -> tuple[Tensor, Tensor]:
    """(k, d) each class's lowest and highest value of each feature."""
    rows = pairs.rows
    low = pairs.scale.new_full((rows.num_classes, rows.width), torch.inf)
    high = -low
    for z, y, *_ in _as_given(pairs):
        for c in y.unique().tolist():
            own = z[y == c]
            low[c], high[c] = low[c].minimum(own.amin(0)), high[c].maximum(own.amax(0))
    return rows.gather(low[None]).amin(0), rows.gather(high[None]).amax(0)


def _as_given(pairs: Pairs) -> Iterator[DesignBlock]:
    """Every feature, the reference levels too, in the same blocks as the pairs."""
    every = torch.arange(pairs.rows.width, device=pairs.scale.device)
    return Design(len(every), every, pairs.scale.new_zeros(len(every)), intercept=False).blocks(pairs.rows)
