"""Past its first rows, a long file's plain number columns are parsed as numbers, in a third of the memory."""

from collections.abc import Callable, Collection

import polars as pl

from lr_torch.data.table.names import is_id_like, loose

TOP_ROWS = 100  # titles and the header are among these

# As a number is written back. A cell such as 007 has to stay text.
_WHOLE = r"^(0|-?[1-9]\d{0,17})$"
_DECIMAL = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d+)?$"


def read_rest(
    head: pl.DataFrame, ids: Collection[str], parse: Callable[[pl.Schema], pl.DataFrame]
) -> pl.DataFrame:
    """The rows below `head`, with its plain number columns as numbers if they go on so, or else as text."""
    try:
        return parse(pl.Schema({column.name: _type(column, ids) for column in head}))
    except pl.exceptions.ComputeError:
        return parse(head.schema)


def _type(column: pl.Series, ids: Collection[str]) -> type[pl.DataType]:
    below = column[TOP_ROWS:].drop_nulls()
    if not len(below) or not below.str.contains(_DECIMAL).all():
        return pl.String
    words = column[:TOP_ROWS].filter(~column[:TOP_ROWS].str.contains(_DECIMAL))
    if any(is_id_like(word) or loose(word) in ids for word in words):
        return pl.String
    return pl.Int64 if below.str.contains(_WHOLE).all() else pl.Float64


def joined(head: pl.Series, rest: pl.Series) -> pl.Series:
    """One column from its cells below the header and its further rows: numbers only if both are plain."""
    if rest.dtype != pl.String and head.str.contains(_WHOLE if rest.dtype.is_integer() else _DECIMAL).all():
        return pl.concat([head.cast(rest.dtype), rest])
    return pl.concat([head, rest.cast(pl.String)])
