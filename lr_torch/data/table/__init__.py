"""Spreadsheets and data frames as people have them.

file -> Table       read/: named columns of cells, with no meaning yet
cells -> values     numbers, dates, distinct
values -> Column    kinds, columns: what each column is, learned from the training rows
Columns -> x        encoding
"""

from lr_torch.data.table.loading import load
from lr_torch.data.table.preparation import TablePreparation

__all__ = ["TablePreparation", "load"]
