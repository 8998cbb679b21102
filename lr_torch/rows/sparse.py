"""A sparse matrix whose rows slice like a tensor's, which torch's own CSR layout cannot do."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
lazy from scipy.sparse import csr_array

# torch calls its CSR layout a beta once in a process. Let it do so here, so that no fit touches the filters.
with warnings.catch_warnings(action="ignore"):
    torch.sparse_csr_tensor([0], [], [], (0, 1), device="cpu", check_invariants=False)


@dataclass(frozen=True)
class SparseRows:
    """Compressed sparse rows: row i holds `values[starts[i]:starts[i + 1]]` in those `columns`."""

    starts: Tensor
    columns: Tensor
    values: Tensor
    width: int

    @classmethod
    def from_scipy(cls, matrix: Any) -> Self:
        matrix = matrix.tocsr()
        parts = (matrix.indptr, matrix.indices, matrix.data)
        starts, columns, values = (torch.from_dlpack(part) for part in parts)
        return cls(starts, columns, values, matrix.shape[1])

    def to_scipy(self) -> Any:

        parts = (self.values, self.columns, self.starts)
        return csr_array(tuple(part.cpu().numpy() for part in parts), shape=self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @property
    def dtype(self) -> torch.dtype:
        return self.values.dtype

    @property
    def device(self) -> torch.device:
        return self.values.device

    @property
    def nbytes(self) -> int:
        return self.starts.nbytes + self.columns.nbytes + self.values.nbytes

    def numel(self) -> int:
        """The number of stored entries."""
        return len(self.values)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice | Tensor) -> SparseRows:
        """A view of consecutive rows, or a copy of the rows that an index or a mask picks."""
        if not isinstance(rows, slice):
            return self.index_select(0, rows.nonzero()[:, 0] if rows.dtype == torch.bool else rows)
        first, last, _ = rows.indices(len(self))
        starts = self.starts[first : last + 1]
        entries = slice(int(starts[0]), int(starts[-1]))
        return SparseRows(starts - starts[0], self.columns[entries], self.values[entries], self.width)

    def index_select(self, dim: int, index: Tensor) -> SparseRows:
        if dim == 1:
            return self.from_scipy(self.to_scipy()[:, index.cpu().numpy()]).to(self.device)
        lengths = self.starts[index + 1] - self.starts[index]
        starts = torch.cat([lengths.new_zeros(1), lengths.cumsum(0, dtype=lengths.dtype)])
        shifts = (self.starts[index] - starts[:-1]).repeat_interleave(lengths)
        entries = shifts + torch.arange(len(shifts), device=self.device)
        return SparseRows(starts, self.columns[entries], self.values[entries], self.width)

    def only(self, columns: Tensor) -> SparseRows:
        """These columns, which ascend. Unlike `index_select`, it takes no memory for those left out."""
        places = torch.searchsorted(columns, self.columns.long())
        kept = torch.cat([columns, columns.new_full((1,), -1)])[places] == self.columns
        starts = F.pad(kept.cumsum(0), (1, 0))[self.starts.long()].to(self.starts.dtype)
        return SparseRows(starts, places[kept].to(self.columns.dtype), self.values[kept], len(columns))

    def to(self, target: torch.device | torch.dtype) -> SparseRows:
        if isinstance(target, torch.dtype):
            return replace(self, values=self.values.to(target))
        return SparseRows(self.starts.to(target), self.columns.to(target), self.values.to(target), self.width)

    def to_dense(self) -> Tensor:
        return self._csr().to_dense()

    def square(self) -> SparseRows:
        return replace(self, values=self.values.square())

    def abs(self) -> SparseRows:
        return replace(self, values=self.values.abs())

    def __sub__(self, row: Tensor) -> SparseRows:
        """Each row less this one, which should be 0 in all but a few columns."""
        repeated = csr_array(np.ones((len(self), 1), np.int8)) @ csr_array(row[None].cpu().numpy())
        return self.from_scipy(self.to_scipy() - repeated).to(self.device)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """This is how the rows pass through `nn.Linear`, and autograd through them."""
        if function is not F.linear:
            return NotImplemented
        x, weight, bias = args
        logits = _Product.apply(weight, x)
        return logits if bias is None else logits + bias

    def __matmul__(self, matrix: Tensor) -> Tensor:
        """(n, d) @ (d, k) -> (n, k)."""
        if matrix.shape[1] == 1:  # the matrix-vector kernel is twice as fast
            return (self._csr() @ matrix[:, 0].contiguous())[:, None]
        return self._csr() @ matrix.contiguous()

    def __rmatmul__(self, matrix: Tensor) -> Tensor:
        """(k, n) @ (n, d) -> (k, d)."""
        if self.device.type == "cpu":  # torch would sort the entries by column first, at 100 times the cost
            return torch.from_numpy(matrix.numpy() @ self.to_scipy())
        return (self._csr().t() @ matrix.T).T

    def _csr(self) -> Tensor:
        parts = (self.starts, self.columns, self.values)
        return torch.sparse_csr_tensor(*parts, self.shape, check_invariants=False)


class _Product(torch.autograd.Function):
    """x W' for a sparse x, with its transpose as the backward pass."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, x: SparseRows) -> Tensor:
        ctx.x = x
        return x @ weight.T

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.T @ ctx.x, None
