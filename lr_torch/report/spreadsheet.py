"""Writing CSV files that keep numbers exact and that a spreadsheet opens without running anything."""

import io
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from lr_torch.atomic import replacing

_FORMULA = r"^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"  # with the full-width forms of = + - @
_NUMBER = r"^[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"


def write_csv(path: Path | None, blocks: Iterable[Mapping[str, Any]]) -> None:
    """Write blocks of rows, each `{header: column}`, to a file or to standard output.

    A file is written whole or not at all. Floats read back exactly, and None is an empty cell.
    """
    with _destination(path) as file:
        for position, columns in enumerate(blocks):
            frame = pl.DataFrame(dict(columns), strict=False)
            text = io.BytesIO()  # Python then does the writing, so a full disk is an ordinary OSError
            if position == 0:
                headers = as_text(pl.Series(frame.columns))
                pl.DataFrame([headers.to_list()], orient="row").write_csv(text, include_header=False)
            frame = frame.with_columns(as_text(column) for column in frame if column.dtype == pl.String)
            frame.write_csv(text, include_header=False)
            file.write(text.getbuffer())


def as_text(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before each cell that a spreadsheet would take for a formula. -1 is not one."""
    risky = cells.str.contains(_FORMULA).fill_null(False)
    if not risky.any():
        return cells
    return ("'" + cells).zip_with(risky & ~cells.str.contains(_NUMBER), cells).alias(cells.name)


@contextmanager
def _destination(path: Path | None) -> Iterator[BinaryIO]:
    if path is None:
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
        with path.open("wb") as file:
            yield file
    else:
        with replacing(path.resolve()) as file:
            yield file
