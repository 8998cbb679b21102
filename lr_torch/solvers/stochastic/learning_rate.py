"""A learning rate that is safe for the data's scale."""

import torch

from lr_torch.rows.products import weighted_sums
from lr_torch.solvers.stochastic.batches import Batches

_SAMPLE_ROWS = 1024
_POWER_ITERATIONS = 8


def safe_learning_rate(batches: Batches, l2: float, momentum: float, intercept: bool) -> float:
    """(1 - momentum) / L, where L is the most that a typical batch's objective can curve.

    A row's loss curves by at most c in its logits: 1/4 for two classes and 1/2 for more. With a 1
    appended to each row for the intercept, a batch of b rows has

        L = c * (largest eigenvalue of mean(x x') + largest ||x||^2 / b) + l2.

    The second term covers a batch that holds the largest row. The first is estimated on a sample.
    """
    rows, dtype = batches.rows, batches.dtype
    ones = torch.ones(rows.width, 1, dtype=dtype, device=rows.device)
    largest = ones.new_zeros(1)
    for block in rows.blocks(dtype):
        sizes = ((block.x.square() @ ones)[:, 0] + intercept) * block.weight
        largest = torch.cat([largest, sizes]).amax(0, keepdim=True)
    largest_row = float(rows.gather(largest).max()) * rows.count / rows.total_weight

    numbers = torch.linspace(0, rows.count - 1, min(rows.count, _SAMPLE_ROWS), dtype=torch.float64).long()
    index = batches.stretch(numbers).tensors[0]
    sample = rows.take(index, dtype)
    weights = sample.weight[:, None] / rows.sum(sample.weight.sum())
    vector = ones * torch.linspace(1, 2, rows.width, dtype=dtype, device=rows.device)[:, None]
    for _ in range(_POWER_ITERATIONS):
        vector = torch.nn.functional.normalize(vector / vector.abs().max().clamp(min=1e-30), dim=0)
        vector = rows.sum(weighted_sums(weights * (sample.x @ vector), sample.x)).T
    eigenvalue = float(vector.cpu().double().norm()) + intercept

    curvature = (0.25 if rows.outputs == 1 else 0.5) * (eigenvalue + largest_row / batches.size) + l2
    # Three digits, so that rounding in the sums above cannot make devices disagree.
    return float(f"{(1 - momentum) / max(curvature, 1e-12):.3g}")
