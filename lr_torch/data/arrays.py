"""A folder that holds `x.npy` and `y.npy`.

The files are mapped and may be larger than memory, so even the labels are read a block at a time.
"""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from tokenize import TokenError
from typing import Any, ClassVar, Self

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray
from torch import Tensor

from lr_torch.data.dataset import Dataset, Examples, NumberedTerms, Unnamed, share
from lr_torch.data.labels import LEFT_OUT, MAX_CLASSES, Classes, Label
from lr_torch.data.options import DataOptions
from lr_torch.errors import InputError
from lr_torch.rows.features import Features, as_features, spans
from lr_torch.rows.processes import Group
from lr_torch.rows.splits import held_out

_LABELS_AT_ONCE = 2**20
_BYTES_AT_ONCE = 2**24
_FEW_CLASSES = 20


@dataclass(frozen=True)
class ArraysPreparation(Unnamed):
    """The features are used as they are stored."""

    kind: ClassVar[str] = "arrays"

    features: int

    @property
    def terms(self) -> NumberedTerms:
        return NumberedTerms(self.features)

    def read(
        self,
        source: Any,
        classes: Classes | None = None,
        options: DataOptions | None = None,
        group: Group = None,
    ) -> Examples:
        """A folder, a .npy file, or an array, tensor or sparse matrix. Labels are a folder's y.npy."""
        is_path = isinstance(source, str | os.PathLike)
        if classes is not None:
            if not is_path or not Path(source).is_dir():
                raise InputError("Labelled arrays are a folder that holds x.npy and y.npy.")
            examples = labelled(*_read_share(Path(source), group), classes)
        elif is_path:
            path = Path(source)
            examples = Examples(_as_rows(_map_features(path / "x.npy" if path.is_dir() else path)))
        else:
            examples = Examples(as_features(source))
        if (width := examples.x.shape[1]) != self.features:
            name = source if is_path else "the input"
            raise InputError(f"The model takes {self.features:,} features, but {name} has {width:,}.")
        return examples

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return cls(int(saved["features"]))


def load(options: DataOptions, seed: int, group: Group = None) -> Dataset:
    """This process's share of the rows. No byte of another share is read."""
    folder = Path(str(options.path))
    x, labels = _read_share(folder, group)
    found = distinct_labels(labels, str(folder / "y.npy"))
    if group is not None:  # a share may lack a class
        by_process: list[Any] = [None] * group.size()
        dist.all_gather_object(by_process, found, group)
        found = found.union(*by_process)
    classes = Classes.choose(sorted(found), options.classes, options.positive)
    preparation = ArraysPreparation(x.shape[1])
    train, test = split(labelled(x, labels, classes), options.held_out_fraction(), seed, group)
    if options.test_path:
        test = preparation.read(options.test_path, classes, group=group)
    return Dataset(train, test, classes, preparation)


def _read_share(folder: Path, group: Group) -> tuple[Features, NDArray]:
    x, y = _map_features(folder / "x.npy"), _map(folder / "y.npy")
    if y.shape not in ((len(x),), (len(x), 1)) or y.dtype.kind not in "biufUS":
        raise InputError(
            f"{folder / 'y.npy'} must hold one number or name for each of the {len(x):,} rows of x.npy, "
            f"but it is {y.dtype} of shape {y.shape}."
        )
    mine = share(len(x), group)
    return _as_rows(x[mine]), y.reshape(-1)[mine]


def _map_features(path: Path) -> NDArray:
    x = _map(path)
    if x.ndim == 0 or x.size == 0 or x.dtype.kind not in "biuf" or x.itemsize > 8:
        raise InputError(f"{path} must hold rows of numbers, but it is {x.dtype} of shape {x.shape}.")
    return x


def _as_rows(x: NDArray) -> Features:
    """(n, d). Further dimensions, as of pictures, are flattened.

    torch cannot use a map in the other byte order, nor flatten one in Fortran order. Those are converted a
    block at a time into a temporary file, once and not at each pass of the fit, and that file is mapped.
    """
    shape, native = (len(x), math.prod(x.shape[1:])), x.dtype.newbyteorder("=")
    if x.size == 0 or (x.dtype.isnative and (x.ndim <= 2 or x.flags.c_contiguous)):
        return as_features(x.reshape(shape))
    with TemporaryFile() as file:
        for span in spans(len(x), max(_BYTES_AT_ONCE // x[0].nbytes, 1)):
            file.write(x[span].astype(native, order="C").data)
        file.flush()
        return as_features(np.memmap(file, native, "r", shape=shape))


def _map(path: Path) -> NDArray:
    """A read-only map costs the process no memory of its own: the pages belong to the file."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, OverflowError, TokenError) as error:
        raise InputError(f"{path} is cut short, or is not a .npy file of numbers or text: {error}") from error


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
