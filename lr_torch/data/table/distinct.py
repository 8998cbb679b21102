"""Cells that are categories: the distinct ones, with every spelling of one merged."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lr_torch.data.labels import label_key, spelling
from lr_torch.data.table.read.cells import Cells
from lr_torch.errors import InputError


@dataclass(frozen=True)
class Distinct:
    names: list[str]  # each in its commonest spelling; "" stands for the missing cells
    codes: np.ndarray  # (n,) each cell's position in `names`

    def missing(self) -> np.ndarray:
        return np.array([not name for name in self.names])[self.codes]


def read_distinct(cells: Cells, limit: float = np.inf) -> Distinct:
    """More than `limit` spellings are refused, before they are compared one by one."""
    text = cells.text().fill_null("")
    # A column's first rows mostly hold all of its values, which saves a pass over it.
    spellings = text.head(2_000).unique(maintain_order=True)
    coded = text.cast(pl.Enum(spellings), strict=False)
    if coded.has_nulls():
        spellings = text.unique(maintain_order=True)
        coded = text.cast(pl.Enum(spellings))
    codes = coded.to_physical().to_numpy()

    if len(spellings) > limit:
        raise InputError(
            f"The column {cells.name!r} has {len(spellings):,} categories, and the limit is {limit:,}. "
            "Name it in data.drop, or group its values."
        )
    if cells.decimal == ",":
        spellings = spellings.str.replace(r"^(\s*-?\d+),(\d+\s*)$", "${1}.${2}")
    written = spellings.to_list()
    missing = {"", *map(label_key, cells.missing)}
    names: list[str] = []
    positions: dict[str, int] = {}
    merged = np.empty(len(written), codes.dtype)
    for at in np.argsort(-np.bincount(codes, minlength=len(written)), kind="stable").tolist():
        key = label_key(written[at])
        key = "" if key in missing else key
        if key not in positions:
            positions[key] = len(names)
            names.append(spelling(written[at]) if key else "")
        merged[at] = positions[key]
    return Distinct(names, merged[codes])
