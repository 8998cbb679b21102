"""Parsed columns to the matrix of features, dense or sparse."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import polars as pl
lazy from scipy.sparse import csr_array, vstack

from lr_torch.data.table.columns import Column, Entry, NumberColumn

BLOCK_ROWS = 8_000
SPARSE_FROM_CELLS = 2**22
SPARSE_FROM_RATIO = 8  # features for each one that is set in a row

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], rows: int
) -> list[Result]:
    """`function` of each item, in threads if the table is long. NumPy and polars release the GIL."""
    if rows <= BLOCK_ROWS:
        return [function(item) for item in items]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(function, items))


def width(column: Column) -> int:
    return 1 + column.flagged if isinstance(column, NumberColumn) else len(column.levels)


def is_mostly_zeros(columns: Sequence[Column], rows: int) -> bool:
    """Whether a dense matrix would be large, and wasted on indicators that are 0."""
    features = sum(map(width, columns))
    return rows * features > SPARSE_FROM_CELLS and features > SPARSE_FROM_RATIO * len(columns)


def encode(
    columns: Sequence[Column], values: Sequence[np.ndarray], rows: np.ndarray, dtype: str, sparse: bool
) -> Any:
    """(len(rows), features): a NumPy array or a SciPy CSR matrix of these rows of each column's values."""
    offsets = np.cumsum([0, *map(width, columns)])

    def entries(block: np.ndarray) -> Iterator[Entry]:
        for column, its_values, offset in zip(columns, values, offsets, strict=False):
            for at, features, entry in column.entries(its_values[block], sparse):
                yield at, features + offset, entry

    starts = range(0, max(len(rows), 1), BLOCK_ROWS)
    if sparse:

        def block_at(start: int) -> Any:
            block = rows[start : start + BLOCK_ROWS]
            return _sparse_block(entries(block), (len(block), offsets[-1]), dtype)

        return vstack(in_parallel(block_at, starts, len(rows)), format="csr")

    x = np.zeros((len(rows), offsets[-1]), dtype)

    def fill(start: int) -> None:
        block = x[start : start + BLOCK_ROWS]
        for at, features, entry in entries(rows[start : start + BLOCK_ROWS]):
            block[at, features] = entry

    in_parallel(fill, starts, len(rows))
    return x


def _sparse_block(entries: Iterable[Entry], shape: tuple[int, int], dtype: str) -> Any:

    every_row = np.arange(shape[0])
    triples = [np.broadcast_arrays(every_row[at], features, entry) for at, features, entry in entries]
    rows, features, values = (
        np.concatenate([part.ravel() for part in parts]) for parts in zip(*triples, strict=True)
    )
    return csr_array((values.astype(dtype), (rows.astype(np.int32), features.astype(np.int32))), shape)
