"""What a caller's torch modes and a device's limits mean for exact arithmetic."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

_CPU = torch.device("cpu")


def with_float64(device: torch.device) -> torch.device:
    """This device, or the CPU in place of Apple's GPUs, which have no float64."""
    return _CPU if device.type == "mps" else device


def storable(dtype: torch.dtype, device: torch.device) -> torch.dtype:
    """This dtype, or float32 where the device has no float64."""
    return torch.float32 if dtype == torch.float64 and with_float64(device) != device else dtype


@contextmanager
def plain_modes(device: torch.device) -> Iterator[None]:
    """Set aside the caller's no_grad, inference mode, autocast and default device."""
    on_cpu = nullcontext() if torch.get_default_device() == _CPU else _CPU  # that mode slows every call
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast(device.type, enabled=False), on_cpu:
        yield
