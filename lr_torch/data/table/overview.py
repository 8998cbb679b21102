"""The short table that tells the user how each column was read."""

from lr_torch.data.labels import listed
from lr_torch.data.table.cells import Table, counted
from lr_torch.data.table.columns import MISSING_LEVEL, NumberColumn
from lr_torch.data.table.learning import Learned, Roles

MOST_NAMES = 12  # in one line
MOST_LINES = 30
NAME_WIDTH = 28
OVERRULE = "To overrule: data.categorical, data.numeric, data.ids, data.drop or data.features, each a list of columns."
LEFT_OUT = {
    "id": "left out: an id",
    "text": "left out: text that hardly repeats",
    "empty": "left out: empty",
}


def overview(
    table: Table, roles: Roles, kinds: dict[str, str], learned: dict[str, Learned], target: str
) -> str:
    """One line for each column. In a wide table, columns that were read alike share a line."""
    readings = {}
    for name in table.names:
        if name in learned:
            readings[name] = _reading(learned[name], detailed=len(table.names) <= MOST_LINES)
        elif name in kinds:
            readings[name] = LEFT_OUT.get(kinds[name], "left out: constant, so redundant")
        else:
            readings[name] = {roles.target: target, roles.weight: "row weights"}.get(
                name, "left out, as asked"
            )
    if len(readings) <= MOST_LINES:
        shown = {name: "".join(filter(str.isprintable, name)) for name in readings}
        pad = min(max(map(len, shown.values())), NAME_WIDTH)
        lines = [f"  {shown[name]:<{pad}}  {reading}" for name, reading in readings.items()]
    else:
        alike: dict[str, list[str]] = {}
        for name, reading in readings.items():
            alike.setdefault(reading, []).append(name)
        lines = [f"  {reading}: {listed(names, MOST_NAMES)}" for reading, names in alike.items()]
    title = f"{table.source}: {counted(len(table.rows), 'row')}{'' if table.has_header else ', no header'}"
    return "\n".join([title, *lines, OVERRULE])


def _reading(learned: Learned, detailed: bool) -> str:
    column = learned.column
    if not isinstance(column, NumberColumn):
        levels = [level or MISSING_LEVEL for level in column.levels]
        return f"{len(levels):,} categories: {listed(levels, 4)}" if detailed else "categories"
    kind = "number"
    if column.is_date:
        kind = f"date ({column.date_order}), as days" if column.date_order else "date, as days"
    elif column.unit or column.percent:
        kind = f"number in {column.unit or '%'!r}"
    if not learned.filled:
        return kind
    return f"{kind}; {f'{learned.filled:,} ' if detailed else ''}missing, filled with the mean and flagged"
