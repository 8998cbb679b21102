"""The config's `data` section. Imports no torch."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from lr_torch.data.labels import Label
from lr_torch.errors import InputError

Source = Literal["mnist", "fashion_mnist", "table", "images", "points", "arrays", "libsvm"]
DateOrder = Literal["dmy", "mdy", "ymd"]

TEST_FRACTION = 0.2
MAX_IMAGE_SIZE = 1024


@dataclass(frozen=True)
class DataOptions:
    """What to learn from.

    Args:
        source: mnist, fashion_mnist, table, images, points, arrays or libsvm. Left out: follows from path.
        root: Where torchvision keeps the MNIST family. Left out: the user's cache folder.
        path: A table, a LIBSVM file, a folder with a folder of pictures per class, or one of arrays.
        classes: Keep only the rows with these labels.
        positive: This class against the rest.
        test_path: Held-out data, in the same form as path.
        test_fraction: The share of each class that is held out. Left out: 0.2, or none for a table that is
            fitted without a penalty.
        target: Tables: the column to predict, by name or by position (0 is the first, -1 the last).
        features: Tables: use these columns and no others.
        drop: Tables: leave these columns out.
        categorical: Tables: read these columns as categories, exactly as written, such as numbers that are
            codes.
        numeric: Tables: read these columns as numbers, even if they look like ids or text.
        ids: Tables: columns that name the rows. They are copied to the predictions, and are not features.
        weight: Tables: a column of row weights. Whole numbers count rows, as in a frequency table.
        reference: Tables: the level that a column's other levels are compared with, or the target's
            reference class, such as {ses: low}. Left out: the first in sorted order.
        complete_cases: Tables: leave out the rows that have a missing cell, and fill nothing in.
        missing: Tables: further words or numbers that mean a missing cell, such as [unknown, -999], or a list
            for each column, such as {smoker: [99], region: []}. An empty list: only empty cells are missing.
        decimal: Tables: the decimal mark, point or comma. Left out: as the numbers show.
        date_order: Tables: how to read 01/02/03, which is dmy, mdy or ymd. Left out: as the dates show.
        sheet: Tables: a workbook's sheet, by name. Left out: the one that holds the table.
        header_row: Tables: the row that holds the column names, counted from 1, or 0 if there is none.
            Left out: found from the cells.
        separator: Tables: the character between the cells of a text file, or tab or space. Left out: found
            from the file.
        encoding: Tables: a text file's encoding, such as cp1251. Left out: UTF-8, or else Windows-1252.
        image_size: Pictures: the width and height that each is resized to.
        colour: Pictures: keep red, green and blue. Otherwise they are turned to grey.
        rows: Points: how many to draw.
        dimensions: Points: 1 or 2 features.
        gap: Points: the distance between the two classes' means, in standard deviations.
    """

    source: Source | None = None
    root: str | None = None
    path: str | None = None
    classes: list[Label] | None = None
    positive: Label | None = None
    test_path: str | None = None
    test_fraction: float | None = None

    target: Label | None = None
    features: list[Label] | None = None
    drop: list[Label] | None = None
    categorical: list[Label] | None = None
    numeric: list[Label] | None = None
    ids: list[Label] | None = None
    weight: Label | None = None
    reference: dict[str, Label] | None = None
    complete_cases: bool = False
    missing: list[Label] | dict[str, list[Label]] | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: DateOrder | None = None
    sheet: Label | None = None
    header_row: int | None = None
    separator: str | None = None
    encoding: str | None = None

    image_size: int = 64
    colour: bool = True

    rows: int = 500
    dimensions: int = 2
    gap: float = 2.5

    def __post_init__(self) -> None:
        sources = get_args(Source)
        self._require("source", f"one of {', '.join(sources)}", self.source in (None, *sources))
        self._require("classes", "two or more labels", self.classes is None or len(self.classes) >= 2)
        self._require("test_fraction", "at least 0 and below 1", 0 <= (self.test_fraction or 0) < 1)
        self._require(
            "test_fraction", "left out with data.test_path", not (self.test_path and self.test_fraction)
        )
        self._require("drop", "left out with data.features", not (self.features and self.drop))
        self._require("features", "one or more columns", self.features is None or len(self.features) > 0)
        self._require("decimal", "point or comma", self.decimal in (None, "point", "comma"))
        self._require("date_order", "dmy, mdy or ymd", self.date_order in (None, *get_args(DateOrder)))
        self._require("header_row", "0 or more", (self.header_row or 0) >= 0)
        self._require("separator", "one character, tab or space", _is_separator(self.separator))
        self._require("encoding", "a known encoding", _is_encoding(self.encoding))
        self._require("image_size", f"from 1 to {MAX_IMAGE_SIZE}", 1 <= self.image_size <= MAX_IMAGE_SIZE)
        self._require("rows", "from 4 to 10,000,000", 4 <= self.rows <= 10_000_000)
        self._require("dimensions", "1 or 2", self.dimensions in (1, 2))
        self._require("gap", "0 or more", 0 <= self.gap < math.inf)

    def held_out_fraction(self, every_row_by_default: bool = False) -> float:
        """The share of `path`'s rows that goes to the test set."""
        if self.test_fraction is not None:
            return self.test_fraction
        return 0.0 if self.test_path or every_row_by_default else TEST_FRACTION

    def _require(self, key: str, expected: str, holds: bool) -> None:
        if not holds:
            raise InputError(f"data.{key} must be {expected}, not {getattr(self, key)!r}.")


def _is_separator(name: str | None) -> bool:
    return name in (None, "tab", "space") or (len(str(name).encode()) == 1 and name not in ('"', "\r", "\n"))


def _is_encoding(name: str | None) -> bool:
    try:
        b"x".decode(name or "utf-8", "ignore")  # `hex` and `idna` are codecs too
    except LookupError, ValueError:
        return False
    return True
