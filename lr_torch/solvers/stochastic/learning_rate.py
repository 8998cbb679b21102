"""A learning rate that is safe for the data's scale, and one for each column where their scales differ."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.model import LogisticRegression
from lr_torch.objective import Block
from lr_torch.rows.labelled import Rows
from lr_torch.rows.products import weighted_sums
from lr_torch.solvers import head
from lr_torch.solvers.stochastic.batches import Batches

_SAMPLE_ROWS = 1024
_POWER_ITERATIONS = 8
_ORDINARY = 8  # entries within this factor of 1, the intercept's own, learn well at one common rate
_COMMON = 0.05  # a faint column matters only if this share of the rows use it, unlike a picture's corners


def safe_learning_rate(
    batches: Batches,
    l2: float,
    momentum: float,
    model: LogisticRegression,
    logits_of: Callable[[Any], Tensor],
) -> tuple[float, Tensor | None]:
    """(1 - momentum) / L, where L is the most that a batch's objective can curve, and each column's factor.

    A row's loss curves by at most c in its logits: 1/4 for two classes and 1/2 for more. With a 1
    appended to each row for the intercept, a batch of b rows has

        L = c * (largest eigenvalue of mean(x x') + largest ||x||^2 / b) + l2.

    The second term covers a batch that holds the largest row. The first is estimated on a sample. Giving a
    column's rate the factor f is the same as scaling the column by the root of f, and its l2 by f.
    """
    rows, dtype, intercept = batches.rows, batches.dtype, model.bias is not None
    most = 0.25 if rows.outputs == 1 else 0.5
    by_column = _column_factors(rows, dtype, l2 / most)
    factors = torch.ones(rows.width, dtype=dtype, device=rows.device) if by_column is None else by_column
    largest = factors.new_zeros(1)
    for block in rows.blocks(dtype):
        sizes = ((block.x.square() @ factors[:, None])[:, 0] + intercept) * block.weight
        largest = torch.cat([largest, sizes]).amax(0, keepdim=True)
    largest_row = float(rows.gather(largest).max()) * rows.count / rows.total_weight

    numbers = torch.linspace(0, rows.count - 1, min(rows.count, _SAMPLE_ROWS), dtype=torch.float64).long()
    sample = rows.take(batches.group(numbers).positions, dtype)
    weights, roots = sample.weight[:, None] / rows.sum(sample.weight.sum()), factors.sqrt()[:, None]
    vector = torch.linspace(1, 2, rows.width, dtype=dtype, device=rows.device)[:, None]
    for _ in range(_POWER_ITERATIONS):
        vector = torch.nn.functional.normalize(vector / vector.abs().max().clamp(min=1e-30), dim=0)
        vector = roots * rows.sum(weighted_sums(weights * (sample.x @ (roots * vector)), sample.x)).T
    eigenvalue = float(vector.cpu().double().norm()) + intercept

    if not head.is_linear(model) and head.has_own_weights(model) and model.weight.requires_grad:
        most *= _gain(rows, sample, logits_of(sample.x), model.weight, factors)
    curvature = most * (eigenvalue + largest_row / batches.size) + l2 * float(factors.max())
    # Three digits, so that rounding in the sums above cannot make devices disagree.
    return float(f"{(1 - momentum) / max(curvature, 1e-12):.3g}"), by_column


def _gain(rows: Rows, sample: Block, logits: Tensor, weight: Tensor, factors: Tensor) -> float:
    """How many times more sharply than those of x W' a changed module's logits depend on W, squared."""
    pulls = torch.randn(logits.shape, generator=torch.Generator().manual_seed(0)).to(logits)
    (found,) = torch.autograd.grad(logits, weight, pulls, materialize_grads=True)
    plain = weighted_sums(pulls.view(len(pulls), len(weight)), sample.x)
    found_size, plain_size = rows.sum((torch.stack([found, plain]).square() * factors).sum((1, 2))).tolist()
    return max(float(f"{found_size / (plain_size or 1):.1g}"), 1)  # one digit, on which devices agree


def _column_factors(rows: Rows, dtype: torch.dtype, floor: float) -> Tensor | None:
    """(d,) about 1 / (size^2 + floor), or None if every column's size is ordinary.

    A column's size is mean(x^2) / mean(|x|), which its zeros do not change.
    """
    shares = ((block.weight[:, None] / rows.total_weight, block.x.abs()) for block in rows.blocks(dtype))
    first, second = rows.add_up((weighted_sums(s, x)[0], weighted_sums(s, x.square())[0]) for s, x in shares)
    if not second.isfinite().all():
        rows.require_finite()
        raise InputError(f"x holds numbers whose squares overflow {dtype}. Rescale those columns.")
    sizes = (second / first).where(second > 0, 1)
    if not ((sizes > _ORDINARY) | ((sizes < 1 / _ORDINARY) & (first > _COMMON * sizes))).any():
        return None
    return (sizes.square() + floor).log2().round().neg().exp2()  # powers of two, on which devices agree
