"""A sparse matrix whose rows slice like a tensor's, which torch's own CSR layout cannot do."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor
lazy from scipy.sparse import csr_array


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

    def to(self, target: torch.device | torch.dtype) -> SparseRows:
        if isinstance(target, torch.dtype):
            return replace(self, values=self.values.to(target))
        return SparseRows(self.starts.to(target), self.columns.to(target), self.values.to(target), self.width)

    def to_dense(self) -> Tensor:
        return self._csr().to_dense()

    def square(self) -> SparseRows:
        return replace(self, values=self.values.square())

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
        with warnings.catch_warnings():
            # torch 2.11 says that the checks are "implicitly" off even when asked to leave them out.
            warnings.filterwarnings("ignore", "Sparse (CSR tensor support is in beta|invariant checks)")
            return torch.sparse_csr_tensor(
                self.starts, self.columns, self.values, self.shape, check_invariants=False
            )
