"""Spreadsheets and data frames as people have them.

    file -> Grid        text_file, long_file, workbook: every cell, with no meaning yet
    Grid -> Table       header, frames, reading: named columns and the rows below them
    cells -> values     numbers, dates, distinct
    values -> Column    kinds, columns: what each column is, learned from the training rows
    Columns -> x        encoding

Nothing here imports torch until the file has been parsed, so the two can overlap.
"""

from lr_torch.data.table.loading import load
from lr_torch.data.table.preparation import TablePreparation

__all__ = ["TablePreparation", "load"]
