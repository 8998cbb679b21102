"""Cells that are categories: the distinct ones, with every spelling of one merged."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lr_torch.data.labels import label_key, spelling
from lr_torch.data.table.cells import Cells


@dataclass(frozen=True)
class Distinct:
    names: list[str]  # each in its commonest spelling; "" stands for the missing cells
    codes: np.ndarray  # (n,) each cell's position in `names`


def read_distinct(cells: Cells) -> Distinct:
    text = cells.text().fill_null("")
    # A column's first rows mostly hold all of its values, which saves a pass over it.
    spellings = text.head(2_000).unique(maintain_order=True)
    coded = text.cast(pl.Enum(spellings), strict=False)
    if coded.has_nulls():
        spellings = text.unique(maintain_order=True)
        coded = text.cast(pl.Enum(spellings))
    codes = coded.to_physical().to_numpy()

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
