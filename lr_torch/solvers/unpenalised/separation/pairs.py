"""The pairs of a row and a rival class, read block by block, on columns scaled to a common size."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from lr_torch.rows.labelled import Rows
from lr_torch.solvers.exact.hessians.full import by_class
from lr_torch.solvers.unpenalised.design import Design, DesignBlock, class_logits

TIE = 1e-10  # a margin below this share of |a| |v| is rounding error
NULL = 1e-12  # and so is a singular value below this


@dataclass(frozen=True)
class Pairs:
    rows: Rows
    design: Design
    scale: Tensor  # (p,) each column's typical size, which a few huge cells do not change
    ignored: list[Tensor] | None = None  # for each block, an (m, k) mask of pairs that no longer count

    @property
    def shape(self) -> tuple[int, int]:
        """That of theta."""
        return self.rows.num_classes - 1, self.design.size

    def blocks(self) -> Iterator[tuple[DesignBlock, Tensor]]:
        """Each block, scaled, with an (m, k) mask of its pairs."""
        for number, block in enumerate(self.design.blocks(self.rows)):
            block.z.div_(self.scale)
            rivals = F.one_hot(block.y, self.rows.num_classes) == 0
            yield block, rivals if self.ignored is None else rivals & ~self.ignored[number]

    def margins(self, block: DesignBlock, direction: Tensor) -> Tensor:
        """(m, k) a_ic . v."""
        return own_minus_each(class_logits(block.z, direction.view(self.shape)), block.y)

    def vectors(self, block: DesignBlock, row: Tensor, rival: Tensor) -> Tensor:
        """a_ic = (e_y - e_c) (x) z_i, one for each pair given."""
        k = self.rows.num_classes
        return by_class((F.one_hot(block.y[row], k) - F.one_hot(rival, k))[:, 1:], block.z[row])


def own_minus_each(logits: Tensor, y: Tensor) -> Tensor:
    return logits.gather(1, y[:, None]) - logits


def null_space(matrix: Tensor) -> Tensor:
    """Orthonormal columns that span the directions on which every row of the matrix is 0."""
    _, singular, right = torch.linalg.svd(matrix, full_matrices=len(matrix) < matrix.shape[1])
    return right[int((singular > NULL).sum()) :].T
