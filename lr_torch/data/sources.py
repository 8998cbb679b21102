"""Which module reads which source. Each is imported on use, so a table never waits for torchvision."""

from __future__ import annotations

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lr_torch.data.dataset import Dataset, Preparation
from lr_torch.data.options import DataOptions, Source
from lr_torch.errors import InputError, suggestion

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

MNIST_FAMILY = ("mnist", "fashion_mnist")
BUILT_IN = (*MNIST_FAMILY, "points")  # the sources that need no path

_PREPARATIONS = {
    "table": ("table", "TablePreparation"),
    "pictures": ("pictures", "PicturePreparation"),
    "points": ("points", "PointsPreparation"),
    "arrays": ("arrays", "ArraysPreparation"),
    "libsvm": ("libsvm", "LibsvmPreparation"),
}
_LIBSVM_LINE = re.compile(rb"^\s*[-+.\deE]+([ \t]+qid:\d+)?([ \t]+\d+:[-+.\deE]+)+\s*(#.*)?$")


def with_source(options: DataOptions) -> DataOptions:
    """The options with `source` filled in, from `path` if it was left out."""
    if options.source in BUILT_IN:
        for key in ("path", "test_path"):
            if getattr(options, key) is not None:
                raise InputError(f"data.{key} must be left out with data.source: {options.source}.")
        return options
    if options.path is None:
        raise InputError(f"data.path is missing. Only {', '.join(BUILT_IN)} need none, as data.source.")
    for key in ("path", "test_path"):
        if (name := getattr(options, key)) is not None and not (path := Path(name)).exists():
            near = suggestion(path.name, (other.name for other in path.parent.glob("*")))
            raise InputError(f"data.{key}: there is no file or folder {path}.{near}")
    return replace(options, source=options.source or _source_of(Path(options.path), options))


def _source_of(path: Path, options: DataOptions) -> Source:
    if path.is_dir():
        return "arrays" if any((path / name).exists() for name in ("x.npy", "y.npy")) else "images"
    if path.suffix == ".npy":
        raise InputError(f"data.path must be the folder that holds x.npy and y.npy, not the file {path}.")
    if options.target is not None:
        return "table"
    with path.open("rb") as file:
        # The last line may be cut anywhere, and a row of zeros has no index:value pair.
        lines = file.read(1 << 16).removeprefix(b"\xef\xbb\xbf").rsplit(b" ", 1)[0].splitlines()
    return "libsvm" if any(map(_LIBSVM_LINE.match, lines[:100])) else "table"


def load(
    options: DataOptions, seed: int, *, unpenalised: bool = False, group: ProcessGroup | None = None
) -> Dataset:
    """This process's share of the data. `options` have been through `with_source`."""
    name = "mnist" if options.source in MNIST_FAMILY else options.source
    module = import_module(f"lr_torch.data.{name}")
    dataset: Dataset
    if name == "arrays":  # the one source that reads only its share
        dataset = module.load(options, seed, group)
        return dataset
    dataset = module.load(options, seed, unpenalised) if name == "table" else module.load(options, seed)
    if group is None:
        return dataset
    from lr_torch.data.shares import share_of

    test = dataset.test and share_of(dataset.test, group)
    return replace(dataset, train=share_of(dataset.train, group), test=test)


def describe(preparation: Preparation) -> dict[str, Any]:
    """What a model file holds as its `preparation`."""
    return {"kind": preparation.kind, "settings": preparation.to_json()}


def restore(saved: Any) -> Preparation:
    """The preparation that `describe` described."""
    try:
        if saved["kind"] not in _PREPARATIONS:
            raise InputError(f"The model takes {saved['kind']!r}, which is new to this lr_torch. Upgrade it.")
        module, name = _PREPARATIONS[saved["kind"]]
        kind: type[Preparation] = getattr(import_module(f"lr_torch.data.{module}"), name)
        return kind.from_json(saved["settings"])
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"The model file is damaged: its preparation cannot be read ({error!r}).") from error
