"""The upper triangular R with R'R = A'A, for a tall matrix A that comes in blocks of rows."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from lr_torch.rows import Rows

_SAFE_PIVOT = 1e-3  # forming A'A squares this, which leaves ten digits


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


def from_gram(gram: Tensor) -> Tensor | None:
    """By Cholesky, which is several times faster. None if A's columns are too nearly dependent for it."""
    upper, failed = torch.linalg.cholesky_ex(gram, upper=True)
    is_safe = not failed and (upper.diagonal() > _SAFE_PIVOT * gram.diagonal().sqrt()).all()
    return upper if is_safe else None
