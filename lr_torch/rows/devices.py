"""Choosing a device, what it can hold, and the modes of torch that would spoil exact arithmetic."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import torch

from lr_torch.errors import InputError

_CPU = torch.device("cpu")
_PRODUCTS: Any = (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul)  # type: ignore[attr-defined]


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
    device = torch.device("cuda", index)
    try:  # torch also counts a card that is busy, or too old for this build's kernels
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        fault = f"torch cannot run on {device} ({str(error).partition('\n')[0]})."
        if name != "auto":
            raise InputError(f"device is {name}, but {fault} Use --device cpu.") from error
        warnings.warn(f"{fault} The CPU is used.", stacklevel=2)
        return _CPU
    return device


def with_float64(device: torch.device) -> torch.device:
    """This device, or the CPU in place of Apple's GPUs, which have no float64."""
    return _CPU if device.type == "mps" else device


def device_for(x: object, device: torch.device) -> torch.device:
    """Where to work on these features. An Apple GPU has no sparse rows either."""
    return device if isinstance(x, torch.Tensor) else with_float64(device)


def supported_dtype(dtype: torch.dtype, device: torch.device) -> torch.dtype:
    """This dtype, or float32 where the device has no float64."""
    return torch.float32 if dtype == torch.float64 and with_float64(device) != device else dtype


@contextmanager
def plain_modes(device: torch.device) -> Iterator[None]:
    """Set aside the caller's no_grad, inference mode, autocast, default device and TF32."""
    on_cpu = nullcontext() if torch.get_default_device() == _CPU else _CPU  # that mode slows every call
    is_rounding = any(backend.fp32_precision not in ("none", "ieee") for backend in _PRODUCTS)
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
        on_cpu,
        _full_precision() if is_rounding else nullcontext(),
    ):
        yield


@contextmanager
def _full_precision() -> Iterator[None]:
    """torch has one setting for all backends and one for each. It will not read the first if they clash."""
    overall, each = "highest", [backend.fp32_precision for backend in _PRODUCTS]
    with suppress(RuntimeError):
        overall = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for backend, precision in zip(_PRODUCTS, each, strict=True):
            backend.fp32_precision = precision
