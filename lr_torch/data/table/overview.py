"""The short table that tells the user how each column was read."""

from lr_torch.data.labels import Classes, listed
from lr_torch.data.table.columns import MISSING_LEVEL, NumberColumn
from lr_torch.data.table.learning import Learned, Parsed
from lr_torch.data.table.read.cells import Table, counted
from lr_torch.data.table.roles import Roles

MOST_LINES = 40  # in a wider table, columns that were read alike share a line
MOST_NAMES = 20  # in such a line
NAME_WIDTH = 28
OVERRULE = "To overrule, list columns in data.categorical, data.numeric, data.ids, data.drop or data.features"
CONSTANT = "left out: constant, so redundant"
UNUSED = {
    "id": "left out: an id",
    "text": "left out: free text, or text that hardly repeats",
    "unknown date": "left out: dates in an unknown spelling (write them as 2024-01-31)",
    "empty": "left out: empty",
}


def overview(
    table: Table, roles: Roles, classes: Classes, parsed: list[Parsed], learned: list[Learned]
) -> str:
    detailed = len(table.names) <= MOST_LINES
    readings = dict.fromkeys(table.names, "left out, as asked")
    readings |= {} if roles.weight is None else {roles.weight: "row weights"}
    readings |= {one.name: UNUSED.get(one.kind, CONSTANT) for one in parsed}
    readings |= {one.column.name: _reading(one, detailed) for one in learned}
    readings[roles.target] = _target(classes)
    if detailed:
        pad = min(max(map(len, readings)), NAME_WIDTH)
        lines = [f"  {name:<{pad}}  {reading}" for name, reading in readings.items()]
    else:
        alike: dict[str, list[str]] = {}
        for name, reading in readings.items():
            alike.setdefault(reading, []).append(name)
        lines = [f"  {listed(names, MOST_NAMES)}  {reading}" for reading, names in alike.items()]
    title = f"{table.source}: {counted(len(table.rows), 'row')}{'' if table.has_header else ', no header'}"
    return "\n".join([title, *lines, f"{OVERRULE}."])


def _target(classes: Classes) -> str:
    if len(classes) == 2:
        return f"target: {classes.names[1]!r} against {classes.names[0]!r}"
    return f"target: {len(classes):,} classes, {listed(classes.names, 4)}"


def _reading(learned: Learned, detailed: bool) -> str:
    column = learned.column
    if not isinstance(column, NumberColumn):
        levels = [level or MISSING_LEVEL for level in column.levels]
        return f"{len(levels):,} categories: {listed(levels, 4)}" if detailed else "categories"
    kind = "number"
    if column.is_date:
        kind = f"date ({column.date_order}), as days" if column.date_order else "date, as days"
    elif column.unit or column.currency or column.percent:
        kind = f"number, in {column.unit or column.currency or '%'}"
    count = f"{learned.filled:,}" if detailed else "some"
    return f"{kind}; {count} missing, filled with the mean and flagged" if learned.filled else kind
