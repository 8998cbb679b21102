"""All that `--resume` needs to go on as if the run had never stopped."""

import json
import zlib
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lr_torch.config.settings import Config
from lr_torch.data.dataset import Dataset, Examples
from lr_torch.data.sources import describe
from lr_torch.errors import InputError
from lr_torch.report.figures.learning import Step
from lr_torch.report.terminal import say
from lr_torch.rows.features import Features, spans
from lr_torch.rows.labelled import Rows
from lr_torch.rows.sparse import SparseRows
from lr_torch.run.folder import CHECKPOINT_FILE
from lr_torch.solvers.options import FitOptions
from lr_torch.storage import read_tensors, write_tensors

_BYTES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Checkpoint:
    data: dict[str, Any]  # from `describe_data`
    state: dict[str, Tensor] = field(default_factory=dict)  # the solver's, for `fit(..., resume=state)`
    step: int = 0
    batches: int = 0  # SGD steps so far
    steps: list[Step] = field(default_factory=list)  # the scores so far
    event_bytes: int = 0  # the event file's length at this step
    first_gradient_error: float = 0.0
    method: str | None = None  # from `method_of`, which format 1 lacks


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    metadata = {one.name: getattr(checkpoint, one.name) for one in fields(Checkpoint)}
    state = metadata.pop("state")
    write_tensors(path, "checkpoint", state, metadata | {"steps": list(map(asdict, checkpoint.steps))})


def read_checkpoint(path: Path) -> Checkpoint:
    state, metadata = read_tensors(path, "checkpoint")
    del metadata["format_version"]
    try:
        metadata["steps"] = [Step(**step) for step in metadata["steps"]]
        return Checkpoint(dict(metadata.pop("data")), state, **metadata)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it to resume from the start.") from error


def starting_point(folder: Path, data: dict[str, Any], config: Config) -> Checkpoint:
    """The folder's checkpoint if it was made from these very data, or an empty one if there is none."""
    if not (folder / CHECKPOINT_FILE).exists():
        return Checkpoint(data)
    checkpoint = read_checkpoint(folder / CHECKPOINT_FILE)
    if config.data.source == "table" and "preparation" not in checkpoint.data:
        say(
            "This checkpoint is from lr_torch 0.1, which encoded tables otherwise. Fitting again from step 0."
        )
        return Checkpoint(data)
    # A checkpoint of format 1 has no checksums, and is held to the rest.
    if changed := [part for part, then in checkpoint.data.items() if data.get(part) != then]:
        raise InputError(
            f"The data have changed since {folder} began, in their {', '.join(changed)}. "
            "Put them back as they were, or start a new run."
        )
    if checkpoint.method not in (None, method_of(config.fit)):
        raise InputError(
            f"{folder} began as {checkpoint.method}, and its config.yaml now asks for "
            f"{method_of(config.fit)}. Put it back as it was, or start a new run."
        )
    say(f"Resuming after step {checkpoint.step}.")
    return replace(checkpoint, data=data)


def method_of(options: FitOptions) -> str:
    """What decides the form of the solver's state."""
    penalty = "no penalty" if options.unpenalised else "l2: cv" if options.l2 == "cv" else "a given penalty"
    return f"solver {options.solver} with {penalty}"


def describe_data(dataset: Dataset, rows: Rows) -> dict[str, Any]:
    """The data's size and checksums, which are the same however many processes share the rows."""
    train, test = dataset.train, dataset.test
    values = _feature_checksums(train.x, rows)
    data = {
        "rows": rows.count,
        "features": rows.width,
        "classes": list(dataset.classes.names),
        "preparation": zlib.crc32(json.dumps(describe(dataset.preparation)).encode()),
        "training values": values,
        "training labels or weights": _label_checksums(train, rows),
        "test values": None,
    }
    if test is not None:
        data["test values"] = values if test.x is train.x else _feature_checksums(test.x, rows)
        data["test labels or weights"] = _label_checksums(test, rows)
    return data


def _feature_checksums(x: Features, rows: Rows) -> list[int]:
    parts = [x.starts.diff(), x.columns, x.values] if isinstance(x, SparseRows) else [x]
    return [_checksum(part, rows) for part in parts]


def _label_checksums(examples: Examples, rows: Rows) -> list[int]:
    return [_checksum(part, rows) for part in (examples.y, examples.weight) if part is not None]


def _checksum(share: Tensor, rows: Rows) -> int:
    """The CRC-32 of every process's share in turn. Unlike a hash, it can be put together from theirs."""
    own = 0
    for span in spans(len(share), max(_BYTES_AT_ONCE // max(share[:1].nbytes, 1), 1)):
        own = zlib.crc32(share[span].contiguous().numpy().data, own)
    whole = 0
    for checksum, length in rows.gather(torch.tensor([[own, share.nbytes]])).tolist():
        whole = zlib.crc32_combine(whole, checksum, length)
    return whole
