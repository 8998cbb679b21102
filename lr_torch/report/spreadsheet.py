"""Writing CSV files that keep numbers exact and that a spreadsheet opens without running anything."""

import io
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from lr_torch.storage import replacing

_FORMULA = r"^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"  # with the full-width forms of = + - @
_NUMBER = r"^[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"


def write_csv(path: Path | None, blocks: Iterable[Mapping[str, Any]]) -> None:
    """Write blocks of rows, each `{header: column}`, to a file or to standard output.

    A file is written whole or not at all. Floats read back exactly, and None or NaN is an empty cell.
    """
    with _destination(path) as file:
        for position, columns in enumerate(blocks):
            if position == 0:
                file.write(_lines([header] for header in columns))
            file.write(_lines(columns.values()))


def _lines(columns: Iterable[Any]) -> memoryview:
    # Columns are named by position, because polars takes a name such as ^a.*$ for a pattern.
    frame = pl.DataFrame(
        {str(position): cells for position, cells in enumerate(columns)}, strict=False
    ).fill_nan(None)
    frame = frame.with_columns(_as_text(cells) for cells in frame if cells.dtype == pl.String)
    text = io.BytesIO()  # Python then does the writing, so that a full disk is an ordinary OSError
    frame.write_csv(text, include_header=False)
    return text.getbuffer()


def _as_text(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before each cell that a spreadsheet would take for a formula. -1 is not one."""
    risky = cells.str.contains(_FORMULA).fill_null(False)
    if not risky.any() or not (risky := risky & ~cells.str.contains(_NUMBER)).any():
        return cells
    warnings.warn(
        "Text that starts with = + - or @ is written after an apostrophe, so that a spreadsheet does not "
        "run it as a formula. Remove the apostrophe before joining these cells to the input.",
        stacklevel=1,
    )
    return ("'" + cells).zip_with(risky, cells).alias(cells.name)


@contextmanager
def _destination(path: Path | None) -> Iterator[BinaryIO]:
    if path is None:
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
        with path.open("wb") as file:
            yield file
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path.resolve()) as file:
            yield file
