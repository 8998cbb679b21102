"""The columns that are not features: the labels and the row weights."""

import numpy as np
import polars as pl

from lr_torch.data.labels import LEFT_OUT, MAX_CLASSES, Classes, Label, label_key, listed, truth
from lr_torch.data.options import DataOptions
from lr_torch.data.table.distinct import Distinct, read_distinct
from lr_torch.data.table.numbers import MISSING_WORDS, read_numbers, try_numbers
from lr_torch.data.table.read.cells import Cells, counted
from lr_torch.errors import InputError

MISSING_LABELS = MISSING_WORDS - {"none"}  # which is often a class
FEW_CLASSES = 5
MOST_NUMBERED_CLASSES = 20  # more distinct numbers are a quantity, unless they count up from 0 or 1
RARE_ROWS = 3
COMMON_ROWS = 10


def distinct_labels(cells: Cells) -> Distinct:
    try:
        return read_distinct(cells, MAX_CLASSES)
    except InputError:
        reason = f"more distinct values than the limit of {MAX_CLASSES:,} classes"
        raise InputError(f"The target {cells.name!r} is not a class: it holds {reason}.") from None


def rare_label_rows(distinct: Distinct) -> np.ndarray:
    """The positions of the rows whose label is missing or hardly repeats."""
    rare = (np.bincount(distinct.codes) <= RARE_ROWS) | [not name for name in distinct.names]
    return np.flatnonzero(rare[distinct.codes])


def choose_classes(
    cells: Cells, distinct: Distinct, options: DataOptions, reference: Label | None, declared: bool
) -> Classes:
    """The target's classes. A `declared` target is taken as classes whatever it holds."""
    missing = MISSING_LABELS - {label_key(label) for label in options.classes or ()}
    if "+" in distinct.names:
        missing -= {"-", "--"}
    labels = [name for name in distinct.names if label_key(name) not in missing]
    if not (declared or options.classes):
        if reason := _why_not_classes(cells, labels):
            raise _not_classes(cells, reason)
        _refuse_mixed_spellings(cells, labels)
        _refuse_slips(cells, distinct, labels)
    if len(labels) < 2:
        found = f"only one class, {listed(labels)}" if labels else "no labels"
        blank = np.count_nonzero(distinct.missing()) if labels else 0
        hint = f" It is empty in {counted(blank, 'row')}: if that is the other class, write a label there."
        raise InputError(
            f"The target {cells.name!r} has {found}. A model needs at least two classes."
            + (hint if blank else "")
        )
    return Classes.choose(labels, options.classes, options.positive, reference)


def read_labels(
    cells: Cells, distinct: Distinct, classes: Classes, skip_missing: bool
) -> tuple[np.ndarray, list[str]]:
    """(n,) class indices, `LEFT_OUT` for a row that is not to be used, and what the user should hear."""
    known = {label_key(name) for name in classes.kept or classes.names}
    keys = [label_key(name) for name in distinct.names]
    unlabelled = np.array([key in MISSING_LABELS and key not in known for key in keys])
    unknown = ~unlabelled & [key not in known for key in keys]
    if unknown.any() and not (classes.kept or classes.rest):
        first = int(unknown[distinct.codes].argmax())
        raise cells.error(first, f"is not one of the model's classes: {listed(classes.names)}.")
    indices = np.full(len(keys), LEFT_OUT)
    indices[~unlabelled] = classes.indices(distinct.names[at] for at in np.flatnonzero(~unlabelled))

    y, missing = indices[distinct.codes], unlabelled[distinct.codes]
    rows = counted(np.count_nonzero(missing), "row")
    if missing.any() and not skip_missing:
        first = int(missing.argmax())
        hint = " If it is a class, list all classes in data.classes." if keys[distinct.codes[first]] else ""
        raise cells.error(
            first,
            f"is no label. The target is missing in {rows}. Fill in or delete such rows, "
            f"or train with data.complete_cases to leave them out.{hint}",
        )
    notes = [f"Left out {rows} with no label."] if missing.any() else []
    if others := np.count_nonzero((y == LEFT_OUT) & ~missing):
        notes.append(f"Left out {counted(others, 'row')} with a label that is not in data.classes.")
    return y, notes


def lone_class_notes(rows: np.ndarray, y: np.ndarray, classes: Classes) -> list[str]:
    """A third class with a single row is more often a slip than a class."""
    lone = np.flatnonzero(np.bincount(y) == 1)[:3] if len(classes) > 2 else ()
    return [
        f"Warning: the class {classes.names[index]!r} has only row {rows[y == index][0]}. Is it mistyped?"
        for index in lone
    ]


def read_weights(cells: Cells) -> np.ndarray:
    weight = read_numbers(cells).values
    if (bad := ~(weight >= 0)).any():
        raise cells.error(int(bad.argmax()), "is not a weight, which is a number that is 0 or more.")
    if not weight.any():
        raise InputError(f"{cells.source}: every weight in the column {cells.name!r} is zero.")
    return weight


def _refuse_mixed_spellings(cells: Cells, labels: list[str]) -> None:
    """Y and N beside Yes and No would silently make four classes."""
    answers = [label for label in labels if truth(label) is not None]
    if len(answers) > max(2, len(labels) / 2):
        raise InputError(
            f"The target {cells.name!r} spells yes and no in several ways: {listed(answers)}. "
            "Write them alike, or name the column in data.categorical if these are different classes."
        )


def _refuse_slips(cells: Cells, distinct: Distinct, labels: list[str]) -> None:
    """Beside two common labels, one that stands in a single row would silently make a third class."""
    counts = dict(zip(distinct.names, np.bincount(distinct.codes).tolist(), strict=True))
    repeated = [label for label in labels if counts[label] > 1]
    if len(labels) > len(repeated) == 2 and min(counts[label] for label in repeated) >= COMMON_ROWS:
        lone = distinct.names.index(next(label for label in labels if counts[label] == 1))
        raise cells.error(
            int((distinct.codes == lone).argmax()),
            f"is in no other row, and the usual labels are {listed(repeated)}. Correct it, or list the "
            "classes to keep in data.classes.",
        )


def _why_not_classes(cells: Cells, labels: list[str]) -> str | None:
    count, rows = len(labels), len(cells.rows)
    if count <= 2:
        return None
    hardly_repeat = 2 * count > rows
    values = try_numbers(Cells(cells.name, pl.Series(labels), np.arange(count), "", cells.decimal)).values
    values = values[np.isfinite(values)]
    if 2 * len(values) > count:
        counting = values.min() in (0, 1) and values.max() < 1.1 * count + 1
        too_many = count > MOST_NUMBERED_CLASSES and not (counting and rows >= 5 * count)
        if (values % 1).any() or too_many or (hardly_repeat and not counting):
            return f"{count:,} distinct numbers from {values.min():g} to {values.max():g}"
    return f"{count:,} distinct values in {rows:,} rows" if hardly_repeat and count > FEW_CLASSES else None


def _not_classes(cells: Cells, reason: str) -> InputError:
    return InputError(
        f"The target {cells.name!r} is not a class: it holds {reason}. Logistic regression predicts a class, "
        "such as expensive or not. If these are classes, name the column in data.categorical."
    )
