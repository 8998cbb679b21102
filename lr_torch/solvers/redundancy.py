"""Which features are linear combinations of the intercept and the features before them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.features import dense
from lr_torch.rows import Rows
from lr_torch.solvers.design import Design
from lr_torch.solvers.triangle import from_blocks, from_gram, triangle

# A feature is redundant if the others leave less than this share of its spread unexplained, as in R's lm.
TOLERANCE = 1e-7
_LOOSEST = 1e-4  # for features that were stored with few digits
_SAMPLE_ROWS = 255


@dataclass(frozen=True)
class Basis:
    """A design with independent columns, and their sizes."""

    design: Design
    redundant: tuple[int, ...]  # the features that were offered and left out
    root: Tensor  # (p, p) upper triangular, with root' root = sum_i s_i z_i z_i' / sum_i s_i
    extent: Tensor  # (p,) the largest |z| in each column
    offered: Design
    transfer: Tensor  # (p, offered p) the combination of the kept columns that stands for each offered one

    @property
    def scale(self) -> Tensor:
        """(p,) each column's root mean square."""
        return self.root.norm(dim=0)

    def theta(self, weight: Tensor, bias: Tensor | None, references: Sequence[Sequence[int]]) -> Tensor:
        """The coefficients that give the same logits as a model that uses every feature.

        Each of `references` lists indicators that sum to 1, of which the first was not offered.
        """
        weight = weight.to(torch.float64, copy=True)
        for levels in references:
            assert bias is not None
            shared = weight[:, levels[0]].clone()
            bias = bias + shared
            weight[:, levels] -= shared[:, None]
        return self.offered.theta(weight, bias) @ self.transfer.T


def find_basis(rows: Rows, columns: Sequence[int], intercept: bool) -> Basis:
    """Keep each of these features unless the ones before it account for it."""
    offered = _centred(rows, torch.tensor(columns, dtype=torch.int64, device=rows.device), intercept)
    gram, extent = _gram_and_extent(rows, offered)
    varies = gram.diagonal() > 0
    if not varies.any():
        raise InputError(
            "Every feature is 0 in every row and there is no intercept: there is nothing to fit."
        )
    if (upper := from_gram(gram[varies][:, varies])) is not None:
        kept, root = varies, upper
        transfer = torch.eye(offered.size, dtype=torch.float64, device=rows.device)[kept]
    else:
        upper = from_blocks((b.z * b.weight.sqrt()[:, None] for b in offered.blocks(rows)), rows)
        kept = varies & _is_independent(upper, offered, rows.x.dtype)
        directions, root = torch.linalg.qr(upper[:, kept])
        transfer = torch.linalg.solve_triangular(root, directions.T @ upper, upper=True)
    chosen = kept[intercept:]
    design = replace(offered, columns=offered.columns[chosen], centre=offered.centre[chosen])
    return Basis(design, tuple(offered.columns[~chosen].tolist()), root, extent[kept], offered, transfer)


def _centred(rows: Rows, columns: Tensor, intercept: bool) -> Design:
    """Centred on a sample's medians, which no outlier moves and which turn a constant into exact zeros."""
    sample = rows.evenly_spaced(_SAMPLE_ROWS).x.to(rows.device, torch.float64)
    centre = rows.gather(dense(sample)).median(dim=0).values[columns]
    return Design(rows.width, columns, centre if intercept else torch.zeros_like(centre), intercept)


def _gram_and_extent(rows: Rows, design: Design) -> tuple[Tensor, Tensor]:
    gram = design.centre.new_zeros(design.size, design.size)
    extent = design.centre.new_zeros(design.size)
    for z, _, weight in design.blocks(rows):
        gram.addmm_(z.T, z * weight[:, None])
        if len(z):
            extent = extent.maximum(z.abs_().amax(0))
    gram = rows.sum(gram)
    if not gram.isfinite().all():
        rows.require_finite()
        raise InputError("x holds numbers so large that their squares overflow. Rescale those columns.")
    return gram, rows.gather(extent[None]).amax(0)


def _is_independent(upper: Tensor, design: Design, stored_as: torch.dtype) -> Tensor:
    """(p,) R's diagonal is what the earlier columns leave of each, once no column is rounding error alone."""
    spread = upper.norm(dim=0).clamp(min=torch.finfo(torch.float64).tiny)
    # Without these rows, a redundant column's rounding error would count as a direction of its own.
    ridge = torch.diag(torch.full_like(spread, 1e-12))
    unexplained = triangle(torch.cat([upper / spread, ridge])).diagonal().abs()
    offset = torch.nn.functional.pad(design.centre.abs(), (int(design.intercept), 0))
    rounding = torch.finfo(stored_as).eps if stored_as.is_floating_point else 0.0
    return unexplained > (4 * rounding * (1 + offset / spread)).clamp(TOLERANCE, _LOOSEST)
