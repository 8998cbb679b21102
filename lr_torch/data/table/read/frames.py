"""Parquet files and data frames, whose columns come with names and types."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lr_torch.data.table.read.cells import Table, unnamed
from lr_torch.errors import InputError

PARQUET_SUFFIXES = (".parquet", ".pq")


def read_parquet(path: Path) -> Table:
    try:
        return _table(pl.read_parquet(path, glob=False).get_columns(), path.name)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path.name} cannot be opened as Parquet: {error}") from None


def read_frame(frame: Any) -> Table:
    """A pandas or polars frame, a dict of columns or of one row's values, a list of dicts, or an array."""
    if hasattr(frame, "iloc"):
        frame = frame if frame.ndim == 2 else frame.to_frame().T  # a Series is one row
        return _table([_from_pandas(column) for _, column in frame.items()], "The table")
    try:
        columns = pl.DataFrame(frame, strict=False, infer_schema_length=None).get_columns()
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Expected a table's path or a data frame: {error}") from None
    return _table(columns, "The table", has_header=not isinstance(frame, np.ndarray))


def _from_pandas(column: Any) -> pl.Series:
    """polars' own conversion would need pyarrow."""
    if column.dtype.kind == "f" or (column.dtype.kind in "iu" and not column.hasnans):
        return pl.Series(str(column.name), column.to_numpy(na_value=np.nan if column.hasnans else 0))
    codes, values = column.factorize()
    texts = pl.Series([*map(str, values), None], dtype=pl.String)
    return texts.gather(codes % len(texts)).alias(str(column.name))  # a missing value's code is -1


def _table(columns: list[pl.Series], source: str, has_header: bool = True) -> Table:
    names = tuple(column.name.strip() or unnamed(position) for position, column in enumerate(columns))
    rows = np.arange(1, 1 + (len(columns[0]) if columns else 0))
    nameless = (column.alias("") for column in columns)  # polars takes a name such as * for a pattern
    return Table(source, names, tuple(map(_numbers_or_text, nameless)), rows, has_header)


def _numbers_or_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric():
        return column
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        return pl.Series(
            [None if value is None else str(value) for value in column.to_list()], dtype=pl.String
        )
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    return column.cast(pl.String)
