"""From an array of labels to class indices, a piece at a time, as it may be larger than memory."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lr_torch.data.dataset import Examples
from lr_torch.data.labels import LEFT_OUT, MAX_CLASSES, Classes, Label
from lr_torch.errors import InputError
from lr_torch.rows.features import Features, spans
from lr_torch.rows.processes import Group
from lr_torch.rows.splits import held_out

_LABELS_AT_ONCE = 2**20
_FEW_CLASSES = 20


def distinct_labels(labels: NDArray, origin: str) -> set[Label]:
    found: set[Label] = set()
    for span in spans(len(labels), _LABELS_AT_ONCE):
        values = np.unique(labels[span])
        if values.dtype.kind == "f" and len(odd := values[~np.isfinite(values) | (values != values.round())]):
            raise InputError(f"{origin} holds the label {odd[0]}. A class is a whole number or a name.")
        found.update(_as_labels(values))
        if len(found) > MAX_CLASSES:
            raise InputError(f"{origin} holds more than {MAX_CLASSES:,} classes, which is the limit.")
    if len(found) > max(_FEW_CLASSES, 0.9 * len(labels)):
        raise InputError(
            f"{origin} holds {len(found):,} distinct labels in {len(labels):,} rows. "
            "That is an id or a quantity, not a class."
        )
    return found


def labelled(x: Features, labels: NDArray, classes: Classes) -> Examples:
    """The rows with class indices in the smallest type. Rows that `classes` leaves out get no weight."""
    y = np.empty(len(labels), np.int8 if len(classes) <= 128 else np.int16)
    for span in spans(len(labels), _LABELS_AT_ONCE):
        values = np.unique(labels[span])
        y[span] = np.array(classes.indices(_as_labels(values)), y.dtype)[values.searchsorted(labels[span])]
    kept = None if classes.kept is None else torch.from_numpy(y != LEFT_OUT)
    return Examples(x, torch.from_numpy(y).clamp_(min=0), kept)


def split(examples: Examples, fraction: float, seed: int, group: Group) -> tuple[Examples, Examples | None]:
    """A training and a test set that share x and y, and differ in which rows have weight."""
    if not fraction:
        return examples, None
    assert examples.y is not None
    kept: Tensor | None = examples.weight
    test = held_out(examples.y if kept is None else examples.y.where(kept, LEFT_OUT), fraction, seed, group)
    train = ~test if kept is None else kept & ~test
    return replace(examples, weight=train), replace(examples, weight=test, notes=())


def _as_labels(values: NDArray) -> list[Label]:
    labels: list[Label] = (
        np.char.decode(values, errors="replace") if values.dtype.kind == "S" else values
    ).tolist()
    return labels
