"""Model files and checkpoints: safetensors with JSON metadata. They hold no pickle."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from lr_torch.atomic import write_atomically
from lr_torch.errors import InputError
from lr_torch.file_format import header, model_file, opened
from lr_torch.model import LogisticRegression

_WEIGHT_TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def save(
    model: LogisticRegression, path: str | PathLike[str], metadata: Mapping[str, Any] | None = None
) -> None:
    """Write the model to a file, whole or not at all. Each value of `metadata` is stored as JSON."""
    write_tensors(Path(path), "model", model.state_dict(), {**(metadata or {}), "output": model.output})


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
    try:
        write_atomically(path, safetensors.torch.save(copies, header(kind, metadata)))
    except SafetensorError as error:
        raise InputError(f"{path} cannot be written: {error}") from error


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and metadata that `write_tensors` wrote."""
    with opened(path, kind, "pt") as (file, metadata):
        # Copies, so that the tensors outlive any change to the mapped file.
        return {name: file.get_tensor(name).clone() for name in file.keys()}, metadata  # noqa: SIM118


def _is_linear_layer(tensors: Mapping[str, Tensor]) -> bool:
    weight = tensors.get("linear.weight")
    if weight is None or weight.ndim != 2 or weight.numel() == 0 or weight.dtype not in _WEIGHT_TYPES:
        return False
    shapes = {"linear.weight": weight.shape, "linear.bias": weight.shape[:1]}
    return len(weight) != 2 and all(  # two classes share one logit
        tensor.shape == shapes.get(name) and tensor.dtype == weight.dtype and tensor.isfinite().all()
        for name, tensor in tensors.items()
    )
