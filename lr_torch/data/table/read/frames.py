"""Data frames, Parquet and ARFF, whose columns come with names and types. Each becomes numbers or text."""

import io
import json
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
lazy import arff

from lr_torch.data.compressed import NOT_PARTS
from lr_torch.data.labels import spelling
from lr_torch.data.table.read.cells import MAX_CELLS, Table, cell_text, loose, unnamed
from lr_torch.errors import InputError

PARQUET_SIGNATURE = b"PAR1\x15"
ARFF_SIGNATURE = re.compile(rb"(?i)(?:\s|%.*)*+@relation\s")

_MISSING = frozenset(("None", "nan", "NaN", "NaT", "<NA>"))
_ARFF_TYPE = re.compile(r"""(?im)^ *@attribute +('.*?'|".*?"|[^\s{]+)\s+(?:numeric|real|integer|date)\b.*""")
_PERIOD_UNITS = {"A": "Y", "Y": "Y", "M": "M", "D": "D", "min": "m", "s": "s"}  # pandas' names, and NumPy's


def read_parquet(file: Path | bytes, source: str) -> Table:
    is_folder = isinstance(file, Path) and file.is_dir()
    try:
        frame = pl.scan_parquet(
            file, glob=False, hidden_file_prefix=NOT_PARTS if is_folder else None
        ).collect()
        # Parquet keeps the type of a categorical only if that holds text.
        about = {} if is_folder else json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"{source} cannot be opened as Parquet: {error}") from None
    categorical = [one["name"] for one in about.get("columns", ()) if one["pandas_type"] == "categorical"]
    return _table(frame.get_columns(), source, categorical)


def read_arff(text: str, source: str) -> Table:
    if (cells := len(re.findall("(?i)@attribute", text)) * text.count("\n{")) > MAX_CELLS:
        raise InputError(f"{source} has {cells:,} cells. The limit for sparse ARFF is {MAX_CELLS:,}.")
    text = re.sub(r"(?m)^[ \t]*(@\w+)[ \t]+", r"\1 ", text)  # the library takes no tab there
    try:
        # As text, a number keeps every digit, and a date is read as in any other file.
        content = arff.load(io.StringIO(_ARFF_TYPE.sub(r"@attribute \1 string", text)))
    except arff.ArffException as error:  # whose own message fails on a value with %
        line = text.split("\n")[error.line - 1][:80]
        raise InputError(
            f"{source}, line {error.line} is not ARFF, or does not fit the attributes: {line!r}"
        ) from None
    except ValueError as error:
        raise InputError(f"{source} cannot be opened as ARFF: {error}") from None
    kinds = dict(content["attributes"])
    frame = pl.DataFrame(content["data"], dict.fromkeys(kinds, pl.String), orient="row")
    return _table(frame.get_columns(), source, [name for name, kind in kinds.items() if kind != "STRING"])


def read_frame(frame: Any, wanted: Sequence[str]) -> Table:
    """A pandas or polars frame, a dict of columns or of one row's values, a list of dicts, or an array."""
    if hasattr(frame, "iloc"):
        frame = frame if frame.ndim == 2 else frame.to_frame().T  # a Series is one row
        absent = {loose(name) for name in wanted} - {loose(str(name)) for name in frame.columns}
        levels = [name for name in frame.index.names if name is not None and loose(str(name)) in absent]
        frame = frame.reset_index(levels) if levels else frame
        return _table([_from_pandas(column).alias(str(name)) for name, column in frame.items()], "The table")
    if isinstance(frame, list) and frame and all(isinstance(row, Mapping) for row in frame):
        frame = {name: [row.get(name) for row in frame] for name in dict.fromkeys(chain.from_iterable(frame))}
    try:
        if isinstance(frame, Mapping):
            frame = {str(name): _from_python(values) for name, values in frame.items()}
        elif isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        columns = pl.DataFrame(frame, strict=False, infer_schema_length=None).get_columns()
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Expected a table's path or a data frame: {error}") from None
    return _table(columns, "The table", has_header=not isinstance(frame, np.ndarray))


def _from_python(values: Any) -> Any:
    """A dict's column, or its one value."""
    if hasattr(values, "iloc"):
        return _from_pandas(values)
    if isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object):
        return _from_objects(values)
    return values if np.ndim(values) else _from_objects([values])[0]


def _from_pandas(column: Any) -> pl.Series:
    """polars' own conversion would need pyarrow."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind == "f" or (column.dtype.kind in "iu" and not column.hasnans):
        return pl.Series(column.to_numpy(na_value=np.nan if column.hasnans else 0))
    if column.dtype == object:
        return _from_objects(column.tolist())
    codes, values = column.factorize()
    is_categorical = column.dtype == "category"
    texts = [
        spelling(value) if is_categorical and isinstance(value, float) else cell_text(value)
        for value in values
    ]
    series = pl.Series([*texts, None], dtype=pl.Categorical if is_categorical else pl.String)
    return series.gather(codes % len(series))  # a missing value's code is -1


def _from_objects(values: Sequence[Any]) -> pl.Series:
    """None, NaN, NaT and pandas' NA are all a missing cell."""
    cells = [None if not isinstance(value, str) and str(value) in _MISSING else value for value in values]
    if all(isinstance(cell, float | None) for cell in cells):
        return pl.Series(cells, dtype=pl.Float64)
    return pl.Series([None if cell is None else cell_text(cell) for cell in cells], dtype=pl.String)


def _table(
    columns: list[pl.Series], source: str, categorical: Collection[str] = (), has_header: bool = True
) -> Table:
    names = tuple(" ".join(column.name.split()) or unnamed(at) for at, column in enumerate(columns))
    rows = np.arange(1, 1 + (len(columns[0]) if columns else 0))
    declared = frozenset(
        at
        for at, one in enumerate(columns)
        if one.name in categorical or one.dtype in (pl.Categorical, pl.Enum)
    )
    nameless = (column.alias("") for column in columns)  # polars takes a name such as * for a pattern
    return Table(
        source, names, tuple(map(_numbers_or_text, nameless)), rows, has_header, categorical=declared
    )


def _numbers_or_text(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.BaseExtension):
        column = _from_extension(column.ext.storage(), column.dtype)
    if column.dtype.is_numeric():
        return column.fill_nan(None) if column.dtype.is_float() and column.is_nan().any() else column
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        return _from_objects(column.to_list())
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if column.dtype == pl.Datetime:  # as Python writes it, and midnight as the day alone
        return column.cast(pl.String).str.replace(r"\.0+\b", "").str.strip_suffix(" 00:00:00")
    return column.cast(pl.String)


def _from_extension(stored: pl.Series, kind: pl.BaseExtension) -> pl.Series:
    """A pandas period is a count since 1970. It is written as pandas does, or else stays that count."""
    if kind.ext_name() != "pandas.period":
        return stored
    unit = json.loads(kind.ext_metadata() or "{}").get("freq", "").partition("-")[0]
    if unit == "Q":
        return (1970 + stored // 4).cast(pl.String) + "Q" + (stored % 4 + 1).cast(pl.String)
    if unit not in _PERIOD_UNITS:
        return stored
    times = stored.fill_null(0).to_numpy().astype(f"datetime64[{_PERIOD_UNITS[unit]}]")
    return pl.Series(np.datetime_as_string(times)).set(stored.is_null(), None)
