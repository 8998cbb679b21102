"""All that `--resume` needs to go on as if the run had never stopped."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.report.figures.drawing import Step
from lr_torch.storage import read_tensors, write_tensors


@dataclass(frozen=True)
class Checkpoint:
    state: dict[str, Tensor]  # the solver's, for `fit(..., resume=state)`
    step: int
    batches: int  # SGD steps so far
    steps: list[Step]  # the scores so far
    event_bytes: int  # the event file's length at this step
    first_gradient_error: float
    data: dict[str, Any]  # enough to notice that the data have changed


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    metadata = {field.name: getattr(checkpoint, field.name) for field in fields(Checkpoint)}
    state = metadata.pop("state")
    write_tensors(path, "checkpoint", state, metadata | {"steps": list(map(asdict, checkpoint.steps))})


def read_checkpoint(path: Path) -> Checkpoint:
    state, metadata = read_tensors(path, "checkpoint")
    del metadata["format_version"]
    try:
        metadata["steps"] = [Step(**step) for step in metadata["steps"]]
        return Checkpoint(state, **metadata)
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it to resume from the start.") from error
