"""The header of model files and checkpoints: safetensors metadata, as JSON. Imports no torch."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from lr_torch.errors import InputError

FORMAT_VERSION = 1
MODEL_FILE = "model.safetensors"  # in a run's folder


def model_file(path: str | PathLike[str]) -> Path:
    """The file itself, or the one in a run's folder."""
    if not Path(path).is_dir():
        return Path(path)
    if not Path(path, MODEL_FILE).exists():
        raise InputError(f"{path} holds no {MODEL_FILE}: it is not the folder of a finished run.")
    return Path(path, MODEL_FILE)


def read_metadata(path: str | PathLike[str]) -> dict[str, Any]:
    """What was saved beside a model. A run saves `classes`, `preparation` and `uncertainty`."""
    with opened(model_file(path), "model", "numpy") as (_, metadata):
        return metadata


def header(kind: str, metadata: Mapping[str, Any]) -> dict[str, str]:
    """`kind` is model or checkpoint."""
    values = {key: json.dumps(value) for key, value in metadata.items()}
    return values | {"format": f"lr_torch.{kind}", "format_version": str(FORMAT_VERSION)}


@contextmanager
def opened(path: Path, kind: str, framework: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The open safetensors file and its metadata, if it is ours, whole, and not from a later version."""
    if not path.is_file():
        raise InputError(f"There is no {kind} at {path}.")
    try:
        with safe_open(path, framework) as file:
            values = dict(file.metadata() or {})
            if values.pop("format", None) != f"lr_torch.{kind}":
                raise InputError(f"{path} is a safetensors file, but not an lr_torch {kind}.")
            if (version := int(values.get("format_version", ""))) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}, which is newer than this lr_torch reads "
                    f"({FORMAT_VERSION}). Upgrade lr_torch."
                )
            yield file, {key: json.loads(value) for key, value in values.items()}
    except InputError:
        raise
    except (SafetensorError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is cut short, damaged or not an lr_torch {kind} ({error}).") from error
