"""Each process of a group holds one contiguous share of the rows."""

from dataclasses import replace

from lr_torch.data.dataset import Examples
from lr_torch.rows.processes import Group


def share(rows: int, group: Group) -> slice:
    """This process's rows. Shares differ by at most one row, none is padded, and some may be empty."""
    rank, size = (0, 1) if group is None else (group.rank(), group.size())
    return slice(rows * rank // size, rows * (rank + 1) // size)


def share_of(examples: Examples, group: Group) -> Examples:
    mine = share(len(examples.x), group)
    return replace(
        examples,
        x=examples.x[mine],
        y=None if examples.y is None else examples.y[mine],
        weight=None if examples.weight is None else examples.weight[mine],
        ids={header: values[mine] for header, values in examples.ids.items()},
    )
