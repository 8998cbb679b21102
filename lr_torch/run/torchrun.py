"""Joining the processes that torchrun started. Without torchrun there is one process, and no group."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from lr_torch.errors import FitError
from lr_torch.rows.devices import choose_device
from lr_torch.rows.processes import Group, add_up


@contextmanager
def joined(timeout: float) -> Iterator[Group]:
    """The group of all processes, on gloo. Losing one, or waiting `timeout` seconds for it, is a FitError."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield None
        return
    try:
        dist.init_process_group("gloo", timeout=timedelta(seconds=timeout))
        yield dist.group.WORLD
    except RuntimeError as error:
        if not isinstance(error, dist.DistError) and "gloo" not in str(error):  # gloo has no type of its own
            raise
        process = f"Process {os.environ['RANK']}"
        if isinstance(error, dist.DistBackendError):  # NCCL names causes that no new start would mend
            raise FitError(f"{process} could not work with the others: {error}") from error
        raise FitError(
            f"{process} lost contact with another process, which has ended or was silent "
            f"for {timeout:g} seconds. Start all of them again with --resume to carry on."
        ) from error
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()


def from_first[Shared](value: Shared | None, group: Group) -> Shared:
    """The first process's value. Only it need see the run's folder."""
    box: list[Any] = [value]
    if group is not None:
        dist.broadcast_object_list(box, src=0, group=group)
    shared: Shared = box[0]
    return shared


def place(device_name: str, group: Group, timeout: float) -> tuple[torch.device, Group]:
    """This process's device, and a group that carries its tensors: with NCCL if they are on GPUs."""
    device = choose_device(device_name)
    if group is None:
        return device, None
    without_gpu = add_up(torch.tensor(int(device.type != "cuda")), group)
    if without_gpu:  # `auto` on a node without GPUs decides for all
        return torch.device("cpu") if device.type == "cuda" else device, group
    torch.cuda.set_device(device)
    with_nccl: Any = dist.new_group(backend="cpu:gloo,cuda:nccl", timeout=timedelta(seconds=timeout))
    return device, with_nccl
