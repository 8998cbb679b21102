"""Which module reads which source. Each is imported on use, so a table never waits for torchvision."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from lr_torch.data.dataset import Dataset, Preparation
from lr_torch.data.options import DataOptions, Source
from lr_torch.errors import InputError, suggestion
lazy from lr_torch.data.shares import share_of
lazy from lr_torch.rows.processes import Group

MNIST_FAMILY = ("mnist", "fashion_mnist")
BUILT_IN = (*MNIST_FAMILY, "points")  # the sources that need no path

_FILES = ("table", "images", "arrays", "libsvm")
_SOURCES_BY_KEY = {  # every other key is for tables
    **dict.fromkeys(("source", "classes", "positive"), (*BUILT_IN, *_FILES)),
    **dict.fromkeys(("path", "test_path"), _FILES),
    **dict.fromkeys(("rows", "dimensions", "gap"), ("points",)),
    **dict.fromkeys(("image_size", "colour"), ("images",)),
    "test_fraction": ("points", *_FILES),
    "root": MNIST_FAMILY,
}
_PREPARATIONS = {
    "table": ("table", "TablePreparation"),
    "pictures": ("pictures.preparation", "PicturePreparation"),
    "points": ("points", "PointsPreparation"),
    "arrays": ("arrays", "ArraysPreparation"),
    "libsvm": ("libsvm", "LibsvmPreparation"),
}
_LIBSVM_LINE = re.compile(rb"^\s*[-+.\deE]+([ \t]+qid:\d+)?([ \t]+\d+:[-+.\deE]+)+\s*(#.*)?$")


def with_source(options: DataOptions) -> DataOptions:
    """The options with `source` filled in. A key that the source would ignore is refused."""
    source = options.source if options.source in BUILT_IN else _source_of(options)
    for key, default in asdict(DataOptions()).items():
        if getattr(options, key) != default and not applies(key, source):
            raise InputError(f"data.{key} has no meaning for the source {source}. Leave it out.")
    return replace(options, source=source)


def applies(key: str, source: str | None) -> bool:
    """Whether this key of the `data` section means anything for the source."""
    return source in _SOURCES_BY_KEY.get(key, ("table",))


def _source_of(options: DataOptions) -> Source:
    if options.path is None:
        raise InputError(f"data.path is missing. Only {', '.join(BUILT_IN)} need none, as data.source.")
    for key in ("path", "test_path"):
        if (name := getattr(options, key)) is not None and not (path := Path(name)).exists():
            near = suggestion(path.name, (other.name for other in path.parent.glob("*")))
            raise InputError(f"data.{key}: there is no file or folder {path}.{near}")
    if options.source is not None:
        return options.source
    path = Path(options.path)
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


def start_loading(options: DataOptions, seed: int, unpenalised: bool) -> Callable[[Group], Dataset]:
    """Gives the function that returns this process's share. `options` have been through `with_source`.

    A table needs no torch until it is parsed, so a thread reads it while the caller imports torch.
    """
    name = (
        "mnist"
        if options.source in MNIST_FAMILY
        else {"images": "pictures.folders"}.get(str(options.source), options.source)
    )
    module = import_module(f"lr_torch.data.{name}")
    if name == "arrays":  # the one source that reads only its share
        return partial(module.load, options, seed)
    whole = partial(module.load, options, seed)
    if name == "table":
        return partial(_share, ThreadPoolExecutor(1).submit(whole, unpenalised).result)
    return partial(_share, whole)


def _share(whole: Callable[[], Dataset], group: Group) -> Dataset:

    dataset = whole()
    if group is None:
        return dataset
    return replace(
        dataset, train=share_of(dataset.train, group), test=dataset.test and share_of(dataset.test, group)
    )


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
