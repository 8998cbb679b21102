"""Which features are linear combinations of the intercept and the features before them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.rows.features import dense, to_device
from lr_torch.rows.labelled import Rows
from lr_torch.rows.terms import Term, listed_terms
from lr_torch.solvers.exact.hessians.triangle import from_blocks, from_gram, triangle
from lr_torch.solvers.unpenalised.design import Design

# A feature is redundant if the others leave less than this share of its spread unexplained, as in R's lm.
TOLERANCE = 1e-7
_LOOSEST = 1e-4  # for features that were stored with few digits
_SAMPLE_ROWS = 1000
_OUTLYING = 100  # times a column's typical size
_SIZES = 1e-150, 1e150  # whose squares float64 can hold


@dataclass(frozen=True)
class Basis:
    """A design with independent columns, and their sizes."""

    design: Design
    redundant: tuple[int, ...]  # the features that were offered and left out
    extent: Tensor  # (p,) the largest |z| in each column
    typical: Tensor  # (p,) the median |z| in each, leaving out zeros
    offered: Design
    transfer: Tensor  # (p, offered p) the combination of the kept columns that stands for each offered one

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
    sample = rows.evenly_spaced(_SAMPLE_ROWS + 2 * len(columns))
    sampled = rows.gather(dense(to_device(sample.x, rows.device, torch.float64)))
    # No outlier moves a median, and taking it off turns a constant into exact zeros.
    index = torch.tensor(columns, dtype=torch.int64, device=rows.device)
    offered = Design(rows.width, index, sampled.median(dim=0).values[index] * intercept, intercept)
    extent = _extent(rows, offered)
    kept = extent > 0
    if not kept.any():
        raise InputError(
            "Every feature is 0 in every row and there is no intercept: there is nothing to fit."
        )
    transfer = torch.eye(offered.size, dtype=torch.float64, device=rows.device)[kept]
    sizes = offered.matrix(sampled).abs()
    typical = sizes.where(sizes > 0, torch.nan).nanmedian(dim=0).values.nan_to_num(torch.inf)

    def tamed(some: Rows) -> Iterator[Tensor]:
        """Scaling a row changes no dependence. Unscaled, one far outlier would hide the other rows."""
        for z, *_ in offered.blocks(some):
            excess = (z.abs() / (_OUTLYING * typical)).amax(1, keepdim=True).clamp(min=1)
            yield z / (excess * some.count**0.5)

    # Columns that are independent in a sample are so in all rows, which usually saves a pass.
    grams = (rows.add_up((z.T @ z,) for z in tamed(some))[0] for some in (sample, rows))
    if all(from_gram(gram[kept][:, kept]) is None for gram in grams):
        upper = from_blocks(tamed(rows), rows)
        kept &= _is_independent(upper, offered, rows.x.dtype)
        directions, root = torch.linalg.qr(upper[:, kept])
        transfer = torch.linalg.solve_triangular(root, directions.T @ upper, upper=True)
    chosen = kept[intercept:]
    design = replace(offered, columns=offered.columns[chosen], centre=offered.centre[chosen])
    return Basis(
        design,
        tuple(offered.columns[~chosen].tolist()),
        extent[kept],
        typical.minimum(extent)[kept],
        offered,
        transfer,
    )


def _extent(rows: Rows, design: Design) -> Tensor:
    extent = design.centre.new_zeros(design.size)
    for z, *_ in design.blocks(rows):
        extent = extent.maximum(z.abs_().amax(0)) if len(z) else extent
    extent = rows.gather(extent[None]).amax(0)
    if not ((extent == 0) | (extent.clamp(*_SIZES) == extent)).all():
        rows.require_finite()
        raise InputError("x has a column so large or so small that its squares overflow. Rescale it.")
    return extent


def _is_independent(upper: Tensor, design: Design, stored_as: torch.dtype) -> Tensor:
    """(p,) R's diagonal is what the earlier columns leave of each, once no column is rounding error alone."""
    spread = upper.norm(dim=0).clamp(min=torch.finfo(torch.float64).tiny)
    # Without these rows, a redundant column's rounding error would count as a direction of its own.
    ridge = torch.diag(torch.full_like(spread, 1e-12))
    unexplained = triangle(torch.cat([upper / spread, ridge])).diagonal().abs()
    offset = torch.nn.functional.pad(design.centre.abs(), (int(design.intercept), 0))
    rounding = torch.finfo(stored_as).eps if stored_as.is_floating_point else 0.0
    return unexplained > (4 * rounding * (1 + offset / spread)).clamp(TOLERANCE, _LOOSEST)


def redundancy_message(redundant: Sequence[int], terms: Sequence[Term]) -> str:
    names = listed_terms(redundant, terms)
    return f"Left out as redundant (constant, or a combination of earlier terms): {names}."
