"""From the name of a device to one that is there."""

import os
import re

import torch

from lr_torch.errors import InputError


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA if each local process has a GPU of its own. Under torchrun `cuda` is that GPU."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,3})?", name):
        raise InputError(f"device must be auto, cpu, cuda, cuda:N or mps, not {name!r}.")
    if name == "mps" and not torch.backends.mps.is_available():
        raise InputError("device is mps, but torch finds no Apple GPU here. Use --device cpu.")
    if name in ("cpu", "mps"):
        return torch.device(name)

    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if name == "auto" and gpus < processes:
        return torch.device("cpu")
    if ":" in name and processes > 1:
        raise InputError(
            f"device is {name}, but {processes} processes cannot share a GPU. Use --device cuda."
        )
    index = int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    if max(index + 1, processes) > gpus:
        found = f"only {gpus} CUDA GPU{'s' * (gpus > 1)}" if gpus else "no CUDA GPU"
        wanted = f" for {processes} processes" if processes > 1 else ""
        raise InputError(f"device is {name}, but torch finds {found} here{wanted}. Use --device cpu.")
    return torch.device("cuda", index)
