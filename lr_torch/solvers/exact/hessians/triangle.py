"""The upper triangular R with R'R = A'A, for a tall matrix A that comes in blocks of rows."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from lr_torch.rows.labelled import Rows

# The share of each column that the ones before it must leave unexplained. Forming A'A squares it.
SAFE_PIVOT = 1e-3  # ten digits survive
ROUGH_PIVOT = 3e-7  # three do


def triangle(matrix: Tensor) -> Tensor:
    """Square, however few rows the matrix has."""
    upper = torch.linalg.qr(matrix, mode="r").R
    return F.pad(upper, (0, 0, 0, matrix.shape[1] - len(upper)))


def from_blocks(blocks: Iterable[Tensor], rows: Rows) -> Tensor:
    """By Householder reflections, over all processes. This resolves what A'A would round away."""
    upper: list[Tensor] = []
    for block in blocks:
        upper = [triangle(torch.cat([*upper, block]))]
    return upper[0] if rows.group is None else triangle(rows.gather(upper[0]))


def from_gram(gram: Tensor, least_pivot: float = SAFE_PIVOT) -> Tensor | None:
    """By Cholesky, which is several times faster. None if A's columns are too nearly dependent for it."""
    upper, failed = torch.linalg.cholesky_ex(gram, upper=True)
    is_safe = not failed and (upper.diagonal() > least_pivot * gram.diagonal().sqrt()).all()
    return upper if is_safe else None
