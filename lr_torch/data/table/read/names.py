"""Column names: which one the user means."""

import re
from collections.abc import Sequence

from lr_torch.data.labels import Label, find_label, label_key, listed, spelling
from lr_torch.data.table.read.cells import Table
from lr_torch.errors import InputError, suggestion


def loose(name: str) -> str:
    """The same for `TotalCharges`, `total charges` and `total_charges`."""
    return re.sub(r"[\s_]+", "", label_key(name))


def match_names(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Each wanted name that is among `names`, with its spelling there: the same, or the only loose match."""
    exact = set(names).intersection(wanted)
    spellings: dict[str, set[str]] = {}
    for name in set(names) - exact:
        spellings.setdefault(loose(name), set()).add(name)
    options = {name: {name} if name in exact else spellings.get(loose(name), set()) for name in wanted}
    return {name: min(found) for name, found in options.items() if len(found) == 1}


def find_column(table: Table, wanted: Label, option: str) -> str:
    """The column that the config key `option` gives by name, or else by position."""
    name = spelling(wanted)
    if found := match_names([name], table.names):
        return found[name]
    if isinstance(wanted, bool):
        if (position := find_label(wanted, table.names)) is not None:
            return table.names[position]
    elif re.fullmatch(r"-?\d{1,9}", name, re.ASCII) and -len(table.names) <= int(name) < len(table.names):
        return table.names[int(name)]
    if not table.has_header:
        hint = (
            f" It has no header, so give a position from 0 to {len(table.names) - 1}, or set data.header_row."
        )
    else:
        hint = suggestion(name, table.names) or f" Its columns are {listed(table.names)}."
    raise InputError(f"{option}: {table.source} has no column {name!r}.{hint}")


def find_columns(table: Table, wanted: Sequence[Label] | None, option: str) -> list[str]:
    return [find_column(table, one, option) for one in wanted or ()]
