"""What the options say about each column."""

from dataclasses import dataclass
from typing import Self

from lr_torch.data.labels import Label, listed
from lr_torch.data.options import DataOptions
from lr_torch.data.table.read.cells import Table
from lr_torch.data.table.read.names import find_column, find_columns
from lr_torch.errors import InputError


@dataclass(frozen=True)
class Roles:
    """Columns, in the table's own spelling of their names."""

    target: str
    weight: str | None
    candidates: list[str]  # may become features
    chosen: bool  # the candidates were listed one by one, so no name makes an id of one
    ids: list[str]
    categorical: list[str]
    numeric: list[str]
    reference: dict[str, Label]

    @classmethod
    def of(cls, table: Table, options: DataOptions) -> Self:
        if options.target is None:
            raise InputError(f"data.target must name the column to predict: {listed(table.names, 30)}.")
        target = find_column(table, options.target, "data.target")
        weight = None if options.weight is None else find_column(table, options.weight, "data.weight")
        features, drop, ids, categorical, numeric = (
            find_columns(table, getattr(options, key), f"data.{key}")
            for key in ("features", "drop", "ids", "categorical", "numeric")
        )
        if target in (*features, weight):
            raise InputError(f"The target {target!r} cannot also be in data.features or data.weight.")
        if both := set(categorical) & set(numeric):
            raise InputError(f"{min(both)!r} is in both data.categorical and data.numeric.")
        others = {target, *drop, *ids, *([] if weight in features else [weight])}
        candidates = [name for name in dict.fromkeys(features or table.names) if name not in others]
        given = (options.reference or {}).items()
        reference = {find_column(table, name, "data.reference"): level for name, level in given}
        return cls(target, weight, candidates, bool(features), ids, categorical, numeric, reference)
