"""The columns that are not features: the labels and the row weights.

`counts` are how many rows each cell stands for in a frequency table, or None.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from lr_torch.data.labels import LEFT_OUT, MAX_CLASSES, Classes, Label, counted, label_key, listed, truth
from lr_torch.data.options import DataOptions
from lr_torch.data.table.levels import Levels, read_levels
from lr_torch.data.table.numbers import MISSING_WORDS, read_numbers, try_numbers
from lr_torch.data.table.read.cells import Cells, Missing, Table
from lr_torch.data.table.totals import refuse_totals
from lr_torch.errors import InputError

MISSING_LABELS = MISSING_WORDS - {"none"}  # which is often a class
FEW_CLASSES = 5
MOST_NUMBERED_CLASSES = 20  # more distinct numbers are a quantity, unless they count up from 0 or 1
RARE_ROWS = 3
COMMON_ROWS = 10


def distinct_labels(cells: Cells, merge: bool = False, counts: np.ndarray | None = None) -> Levels:
    """`NA` and the like stay as written, since only the classes tell whether they are labels."""
    if cells.values.n_unique() > MAX_CLASSES:
        reason = f"more distinct values than the limit of {MAX_CLASSES:,} classes"
        raise InputError(f"The target {cells.name!r} is not a class: it holds {reason}.")
    return read_levels(replace(cells, missing=Missing(cells.missing.words, usual=False)), merge, counts)


def example_rows(table: Table, target: str, weight_name: str | None) -> tuple[Table, np.ndarray | None]:
    """The rows that have some weight, and their weights. A row of totals is refused."""
    labels = distinct_labels(table[target])
    is_odd = (np.bincount(labels.codes) <= RARE_ROWS) | [not name for name in labels.names]
    refuse_totals(table, np.flatnonzero(is_odd[labels.codes]))
    if weight_name is None:
        return table, None
    cells = table[weight_name]
    weight = read_numbers(cells).values
    if (bad := ~(weight >= 0)).any():
        raise cells.error(int(bad.argmax()), "is not a weight, which is a number that is 0 or more.")
    if not weight.any():
        raise InputError(f"{cells.source}: every weight in the column {cells.name!r} is zero.")
    if not weight.all():
        table = table.noting(f"Left out {counted(np.count_nonzero(weight == 0), 'row')} of weight 0.")
    return table.keep(weight > 0), weight[weight > 0]


def choose_classes(
    cells: Cells, found: Levels, counts: np.ndarray | None, options: DataOptions, reference: Label | None
) -> Classes:
    """A target that is declared categorical is taken as classes whatever it holds."""
    missing = set(cells.missing.among(MISSING_LABELS)) - {label_key(one) for one in options.classes or ()}
    if "+" in found.names:
        missing -= {"-", "--"}
    totals = zip(found.names, np.bincount(found.codes, counts).tolist(), strict=True)
    labels = {name: total for name, total in totals if label_key(name) not in missing}
    if not (cells.is_categorical or options.classes):
        _refuse_quantities(cells, labels)
        _refuse_slips(cells, found, labels)
    if len(labels) < 2:
        held = f"only one class, {listed([*labels])}" if labels else "no labels"
        problem = f"The target {cells.name!r} has {held}. A model needs at least two classes."
        if labels and (blank := np.count_nonzero(found.missing())):
            problem += f" It is empty in {counted(blank, 'row')}: if that is the other class, write a label."
        raise InputError(problem)
    return Classes.choose(labels, options.classes, options.positive, reference, as_written=True)


def read_labels(
    cells: Cells, found: Levels, classes: Classes, skip_missing: bool, training: bool = False
) -> tuple[np.ndarray, list[str]]:
    """(n,) class indices, `LEFT_OUT` for a row that is not to be used, and what the user should hear."""
    unknown = np.array([name is None for name in classes.named(found.names)])
    marks = cells.missing.among(MISSING_LABELS)
    unlabelled = unknown & [label_key(name) in marks for name in found.names]
    if (unknown & ~unlabelled).any() and not (classes.kept or classes.rest):
        first = (unknown & ~unlabelled)[found.codes].argmax()
        raise cells.error(first, f"is not one of the model's classes: {listed(classes.names)}.")
    indices = np.full(len(found.names), LEFT_OUT)
    indices[~unlabelled] = classes.indices(found.names[at] for at in np.flatnonzero(~unlabelled))

    y, missing = indices[found.codes], unlabelled[found.codes]
    rows = counted(np.count_nonzero(missing), "row")
    if missing.any() and not skip_missing:
        first = missing.argmax()
        problem = f"is no label. The target is missing in {rows}. Fill in or delete such rows."
        if training:
            problem += " data.complete_cases leaves them out."
        if training and found.names[found.codes[first]]:
            problem += " If it is a class, list all classes in data.classes."
        raise cells.error(first, problem)
    notes = [f"Left out {rows} with no label."] if missing.any() else []
    if others := np.count_nonzero((y == LEFT_OUT) & ~missing):
        kept = "in data.classes" if training else "one of the model's classes"
        notes.append(f"Left out {counted(others, 'row')} with a label that is not {kept}.")
    return y, notes


def lone_class_notes(
    rows: np.ndarray, y: np.ndarray, counts: np.ndarray | None, classes: Classes
) -> list[str]:
    """A third class with a single row is more often a slip than a class."""
    lone = np.flatnonzero(np.bincount(y, counts) == 1)[:3] if len(classes) > 2 else ()
    return [
        f"Warning: the class {classes.names[index]!r} has only row {rows[y == index][0]}. Is it mistyped?"
        for index in lone
    ]


def _refuse_slips(cells: Cells, found: Levels, labels: dict[str, float]) -> None:
    """Y beside Yes, or one row's odd label beside two common ones, would silently make more classes."""
    answers = [label for label in labels if truth(label) is not None]
    if len(answers) > max(2, len(labels) / 2):
        raise InputError(
            f"The target {cells.name!r} spells yes and no in several ways: {listed(answers)}. "
            "Write them alike, or name the column in data.categorical if these are different classes."
        )
    repeated = [label for label, total in labels.items() if total > 1]
    if len(labels) > len(repeated) == 2 and min(labels[label] for label in repeated) >= COMMON_ROWS:
        lone = found.names.index(next(label for label in labels if label not in repeated))
        raise cells.error(
            (found.codes == lone).argmax(),
            f"is in no other row, and the usual labels are {listed(repeated)}. Correct it, or list the "
            "classes to keep in data.classes.",
        )


def _refuse_quantities(cells: Cells, labels: dict[str, float]) -> None:
    count, rows = len(labels), round(sum(labels.values()))
    if count <= 2:
        return
    hardly_repeat = 2 * count > rows
    reason = f"{count:,} distinct values in {rows:,} rows" if hardly_repeat and count > FEW_CLASSES else None
    hint = ""
    values = try_numbers(Cells(cells.name, pl.Series([*labels]), np.arange(count), "", cells.decimal)).values
    values = values[np.isfinite(values)]
    if 2 * len(values) > count:
        counting = values.min() in (0, 1) and values.max() < 1.1 * count + 1
        too_many = count > MOST_NUMBERED_CLASSES and not (counting and rows >= 5 * count)
        if (values % 1).any() or too_many or (hardly_repeat and not counting):
            reason = f"{count:,} distinct numbers from {values.min():g} to {values.max():g}"
        if not (values % 1).any() and values.min() >= 0:
            hint = (
                " If it counts events out of trials, give each group one row for its events and one for the "
                "rest, with the counts in data.weight."
            )
    if reason:
        raise InputError(
            f"The target {cells.name!r} is not a class: it holds {reason}. Logistic regression predicts a "
            f"class, such as expensive or not.{hint} Only if each value is a class of its own, name the "
            "column in data.categorical."
        )
