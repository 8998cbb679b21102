"""Spreadsheets and data frames as people have them. Read `loading.py` first: it takes the steps in order.

1. read cells      read/: a file or a frame to named columns of cells, with no meaning yet
2. decide a kind   kinds: what a column holds. numbers, dates and levels read its cells as that
3. encode          columns: what is learned from the training rows, and the features that it gives

`target` reads the labels and weights, `totals` finds a row of totals, and `overview` tells the user what was
done. `preparation` is saved with the model, and takes steps 1 and 3 again for each later table.
"""

from lr_torch.data.table import read  # first: it and step 2 use each other's files
from lr_torch.data.table.loading import load
from lr_torch.data.table.preparation import TablePreparation, from_format_1

__all__ = ["TablePreparation", "from_format_1", "load", "read"]
