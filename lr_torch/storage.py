"""Model files and checkpoints: safetensors with JSON metadata. They hold no pickle."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

from safetensors import SafetensorError, safe_open
lazy import safetensors.torch
lazy import torch
lazy from torch import Tensor

from lr_torch.errors import InputError
lazy from lr_torch.model import LogisticRegression
lazy from lr_torch.solvers import head

FORMAT_VERSION = 2
MODEL_FILE = "model.safetensors"  # in a run's folder
PARTIAL_SUFFIX = ".partial"


def save(
    model: LogisticRegression, path: str | PathLike[str], metadata: Mapping[str, Any] | None = None
) -> None:
    """Write the model to a file, whole or not at all. Each value of `metadata` is stored as JSON."""
    model = head.unwrapped(model)
    if not head.is_linear(model):
        raise InputError(
            "A model file holds a plain linear map, x W' + b, and a subclass or a hook makes this module "
            "compute something else. Save its state_dict instead."
        )
    if not head.has_own_weights(model):
        with torch.no_grad():  # pruning works out the weights at each call
            model.logits(model.weight.new_zeros(1, model.in_features))
    tensors = {"linear.weight": model.weight} | ({} if model.bias is None else {"linear.bias": model.bias})
    if not _is_linear_layer(tensors):
        raise InputError("The model's weights hold NaN or an infinity, so it could not be loaded again.")
    write_tensors(Path(path), "model", tensors, {**(metadata or {}), "output": model.output})


def load(path: str | PathLike[str]) -> LogisticRegression:
    """The model in a file or in a run's folder, on the CPU. It takes prepared features."""
    return load_with_metadata(path)[0]


def load_with_metadata(path: str | PathLike[str]) -> tuple[LogisticRegression, dict[str, Any]]:
    """The model and what was saved beside it."""
    file = model_file(path)
    tensors, metadata = read_tensors(file, "model")
    if not _is_linear_layer(tensors) or metadata.get("output") not in ("probabilities", "logits"):
        raise InputError(f"{file} is damaged: it does not describe one linear layer with finite weights.")
    outputs, in_features = tensors["linear.weight"].shape
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers
        model = LogisticRegression(
            in_features, max(outputs, 2), output=metadata["output"], bias="linear.bias" in tensors
        )
    model.load_state_dict(tensors, assign=True)
    return model, metadata


def write_tensors(path: Path, kind: str, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> None:
    """Write a file of this `kind`, model or checkpoint."""
    # Copies, because safetensors refuses tensors that share memory.
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    header = {key: json.dumps(value) for key, value in metadata.items()}
    header |= {"format": f"lr_torch.{kind}", "format_version": str(FORMAT_VERSION)}
    try:
        write_atomically(path, safetensors.torch.save(copies, header))
    except SafetensorError as error:
        raise InputError(f"{path} cannot be written: {error}") from error


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """What `write_tensors` wrote, if the file is ours, whole, and not from a later version."""
    if not path.is_file():
        raise InputError(f"There is no {kind} at {path}.")
    try:
        with safe_open(path, "pt") as file:
            values = dict(file.metadata() or {})
            if values.pop("format", None) != f"lr_torch.{kind}":
                raise InputError(f"{path} is a safetensors file, but not an lr_torch {kind}.")
            if (version := int(values.get("format_version", ""))) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}, which is newer than this lr_torch reads "
                    f"({FORMAT_VERSION}). Upgrade lr_torch."
                )
            # Copies, so that the tensors outlive any change to the mapped file.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            return tensors, {key: json.loads(value) for key, value in values.items()}
    except InputError:
        raise
    except (SafetensorError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is cut short, damaged or not an lr_torch {kind} ({error}).") from error


def _is_linear_layer(tensors: Mapping[str, Tensor]) -> bool:
    weight = tensors.get("linear.weight")
    if (
        weight is None
        or weight.ndim != 2
        or weight.numel() == 0
        or not weight.is_floating_point()
        or weight.dtype.itemsize < 2
    ):
        return False
    shapes = {"linear.weight": weight.shape, "linear.bias": weight.shape[:1]}
    return len(weight) != 2 and all(  # two classes share one logit
        tensor.shape == shapes.get(name) and tensor.dtype == weight.dtype and tensor.detach().isfinite().all()
        for name, tensor in tensors.items()
    )


def model_file(path: str | PathLike[str]) -> Path:
    """The file itself, or the one in a run's folder."""
    if not Path(path).is_dir():
        return Path(path)
    if not Path(path, MODEL_FILE).exists():
        raise InputError(f"{path} holds no {MODEL_FILE}: it is not the folder of a finished run.")
    return Path(path, MODEL_FILE)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` when the block ends. After an error `path` is as it was."""
    partial = path.with_name(f".{os.urandom(6).hex()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)  # the name that the user knows
        raise
    finally:
        if partial.exists():
            partial.unlink()


def write_atomically(path: Path, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
