"""The columns that are not features: the labels and the row weights."""

import numpy as np
import polars as pl

from lr_torch.data.labels import LEFT_OUT, MAX_CLASSES, Classes, Label, label_key, listed
from lr_torch.data.options import DataOptions
from lr_torch.data.table.cells import Cells, counted
from lr_torch.data.table.distinct import Distinct, read_distinct
from lr_torch.data.table.numbers import MISSING_WORDS, read_numbers, try_numbers
from lr_torch.errors import InputError

MISSING_LABELS = MISSING_WORDS - {"none", "-", "--"}  # those three are often classes
MOST_NUMBERED_CLASSES = 20  # more distinct numbers than this are a quantity, unless they count up from 0 or 1


def choose_classes(
    cells: Cells, options: DataOptions, reference: Label | None, declared: bool
) -> tuple[Classes, Distinct]:
    """The target's classes, and its cells. A `declared` target is taken as classes whatever it holds."""
    if cells.values.head(4 * MAX_CLASSES).n_unique() > 2 * MAX_CLASSES:
        raise _not_classes(cells, f"over {MAX_CLASSES:,} distinct values")
    distinct = read_distinct(cells)
    named = {label_key(label) for label in options.classes or ()}
    labels = [name for name in distinct.names if label_key(name) not in MISSING_LABELS - named]
    if not (declared or options.classes) and (reason := _why_not_classes(cells, labels)):
        raise _not_classes(cells, reason)
    if len(labels) < 2:
        found = f"only one class, {listed(labels)}" if labels else "no labels"
        raise InputError(f"The target {cells.name!r} has {found}. A model needs at least two classes.")
    return Classes.choose(labels, options.classes, options.positive, reference), distinct


def read_labels(
    cells: Cells, distinct: Distinct, classes: Classes, skip_missing: bool
) -> tuple[np.ndarray, list[str]]:
    """(n,) class indices, `LEFT_OUT` for a row that is not to be used, and what the user should hear."""
    known = {label_key(name) for name in classes.kept or classes.names}
    indices = np.full(len(distinct.names), LEFT_OUT)
    unlabelled = np.array([label_key(name) in MISSING_LABELS - known for name in distinct.names])
    for at in np.flatnonzero(~unlabelled):
        try:
            indices[at] = classes.indices([distinct.names[at]])[0]
        except InputError:
            first = int((distinct.codes == at).argmax())
            raise cells.error(first, f"is not one of the model's classes: {listed(classes.names)}.") from None
    y, missing = indices[distinct.codes], unlabelled[distinct.codes]
    rows = counted(np.count_nonzero(missing), "row")
    if missing.any() and not skip_missing:
        raise cells.error(
            int(missing.argmax()),
            f"is no label. The target is missing in {rows}. Fill them in, or set data.complete_cases to "
            "leave them out. If this is a class, list all of them in data.classes.",
        )
    notes = [f"Left out {rows} with no label."] if missing.any() else []
    if others := np.count_nonzero((y == LEFT_OUT) & ~missing):
        notes.append(f"Left out {counted(others, 'row')} with a label that is not in data.classes.")
    return y, notes


def lone_class_notes(cells: Cells, y: np.ndarray, classes: Classes) -> list[str]:
    """A class of one row is more often a slip than a class."""
    lone = np.flatnonzero(np.bincount(y) == 1) if len(classes) > 2 else ()
    return [
        f"The class {classes.names[index]!r} has only row {cells.rows[(y == index).argmax()]}. Is it mistyped?"
        for index in lone[:3]
    ]


def read_weights(cells: Cells) -> np.ndarray:
    weight = read_numbers(cells).values
    if (bad := ~(weight >= 0)).any():
        raise cells.error(int(bad.argmax()), "is not a weight, which is a number that is 0 or more.")
    if not weight.any():
        raise InputError(f"{cells.source}: every weight in the column {cells.name!r} is zero.")
    return weight


def _why_not_classes(cells: Cells, labels: list[str]) -> str | None:
    count, rows = len(labels), len(cells.rows)
    if count <= 2:
        return None
    values = try_numbers(Cells(cells.name, pl.Series(labels), np.arange(count), "", cells.decimal)).values
    values = values[~np.isnan(values)]
    if 2 * len(values) > count:
        counting = values.min() in (0, 1) and values.max() < 1.1 * count + 1 and rows >= 5 * count
        if (values % 1).any() or 2 * count > rows or (count > MOST_NUMBERED_CLASSES and not counting):
            return f"{count:,} distinct numbers from {values.min():g} to {values.max():g}"
    return f"{count:,} distinct values in {rows:,} rows" if 2 * count > rows else None


def _not_classes(cells: Cells, reason: str) -> InputError:
    return InputError(
        f"The target {cells.name!r} is not a class: it holds {reason}. Logistic regression predicts a class, "
        "such as expensive or not. If these are classes, name the column in data.categorical."
    )
