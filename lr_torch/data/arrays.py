"""A folder that holds `x.npy` and `y.npy`. The files are mapped, so they may be larger than memory."""

import math
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any, ClassVar, Self

import numpy as np
import torch.distributed as dist
from numpy.typing import NDArray

from lr_torch.data.dataset import Dataset, Examples
from lr_torch.data.label_arrays import distinct_labels, labelled, split
from lr_torch.data.labels import Classes
from lr_torch.data.options import DataOptions
from lr_torch.data.shares import share
from lr_torch.errors import InputError
from lr_torch.rows.features import Features, as_features
from lr_torch.rows.processes import Group


@dataclass(frozen=True)
class ArraysPreparation:
    """The features are used as they are stored."""

    kind: ClassVar[str] = "arrays"

    features: int

    def read(self, source: Any, classes: Classes | None = None, group: Group = None) -> Examples:
        """A folder, a .npy file, or an array, tensor or sparse matrix. Labels are a folder's y.npy."""
        is_path = isinstance(source, str | os.PathLike)
        if classes is not None:
            if not is_path or not Path(source).is_dir():
                raise InputError("Labelled arrays are a folder that holds x.npy and y.npy.")
            examples = labelled(*_read_share(Path(source), group), classes)
        elif is_path:
            path = Path(source)
            examples = Examples(as_features(_map_features(path / "x.npy" if path.is_dir() else path)))
        else:
            examples = Examples(as_features(source))
        if (width := examples.x.shape[1]) != self.features:
            name = source if is_path else "the input"
            raise InputError(f"The model takes {self.features:,} features, but {name} has {width:,}.")
        return examples

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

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
        test = preparation.read(options.test_path, classes, group)
    return Dataset(train, test, classes, preparation)


def _read_share(folder: Path, group: Group) -> tuple[Features, NDArray]:
    x, y = _map_features(folder / "x.npy"), _map(folder / "y.npy")
    if y.shape not in ((len(x),), (len(x), 1)) or y.dtype.kind not in "biufUS":
        raise InputError(
            f"{folder / 'y.npy'} must hold one number or name for each of the {len(x):,} rows of x.npy, "
            f"but it is {y.dtype} of shape {y.shape}."
        )
    mine = share(len(x), group)
    return as_features(x[mine]), y.reshape(-1)[mine]


def _map_features(path: Path) -> NDArray:
    """(n, d). Further dimensions, as of pictures, are flattened."""
    x = _map(path)
    if x.ndim == 0 or x.size == 0 or x.dtype.kind not in "biuf" or x.itemsize > 8:
        raise InputError(f"{path} must hold rows of numbers, but it is {x.dtype} of shape {x.shape}.")
    return x.reshape(len(x), math.prod(x.shape[1:]))


def _map(path: Path) -> NDArray:
    """A read-only map costs the process no memory of its own: the pages belong to the file."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, OverflowError, TokenError) as error:
        raise InputError(f"{path} is cut short, or is not a .npy file of numbers or text: {error}") from error
