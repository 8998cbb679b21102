"""Which module reads which source. Each is imported on use, so a table never waits for torchvision."""

import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from lr_torch.data.compressed import is_parquet, open_unpacked
from lr_torch.data.options import DataOptions, Source
from lr_torch.errors import InputError, suggestion
lazy from lr_torch.data import arrays, libsvm, mnist, points, table
lazy from lr_torch.data.dataset import Dataset, Preparation
lazy from lr_torch.data.pictures import folders
lazy from lr_torch.data.pictures.preparation import PicturePreparation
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
        if any((path / name).exists() for name in ("x.npy", "y.npy")):
            return "arrays"
        return "table" if is_parquet(path) else "images"
    if path.suffix == ".npy":
        raise InputError(f"data.path must be the folder that holds x.npy and y.npy, not the file {path}.")
    if options.target is not None:
        return "table"
    with open_unpacked(path, 1 << 16) as file:
        # The last line may be cut anywhere, and a row of zeros has no index:value pair.
        lines = file.read(1 << 16).removeprefix(b"\xef\xbb\xbf").rsplit(b" ", 1)[0].splitlines()
    return "libsvm" if any(map(_LIBSVM_LINE.match, lines[:100])) else "table"


def load(
    options: DataOptions, seed: int, unpenalised: bool = False, group: Group = None, sampling: bool = False
) -> Dataset:
    """This process's share of the data. `options` have been through `with_source`.

    `unpenalised` and `sampling`, the kind of row weights, matter to a table only.
    """
    match options.source:
        case "arrays":  # the one source that reads only its share
            return arrays.load(options, seed, group)
        case "table":
            whole = table.load(options, seed, unpenalised, sampling)
        case "images":
            whole = folders.load(options, seed)
        case "libsvm":
            whole = libsvm.load(options, seed)
        case "points":
            whole = points.load(options, seed)
        case _:
            whole = mnist.load(options, seed)
    return whole.share(group)


def describe(preparation: Preparation) -> dict[str, Any]:
    """What a model file holds as its `preparation`."""
    return {"kind": preparation.kind, "settings": preparation.to_json()}


def restore(saved: Any, format_version: int) -> Preparation:
    """The preparation that `describe` described, in a file of this format."""
    try:
        match saved["kind"]:
            case "table":
                settings = (
                    table.from_format_1(saved["settings"]) if format_version == 1 else saved["settings"]
                )
                return table.TablePreparation.from_json(settings)
            case "pictures":
                return PicturePreparation.from_json(
                    {"scale_by_maximum": format_version == 1} | saved["settings"]
                )
            case "arrays":
                return arrays.ArraysPreparation.from_json(saved["settings"])
            case "libsvm":
                return libsvm.LibsvmPreparation.from_json(saved["settings"])
            case "points":
                return points.PointsPreparation.from_json(saved["settings"])
            case kind:
                raise InputError(f"The model takes {kind!r}, which is new to this lr_torch. Upgrade it.")
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"The model file is damaged: its preparation cannot be read ({error!r}).") from error
