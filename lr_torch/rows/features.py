"""A matrix of features, dense or sparse, in memory or mapped from disk, and how it is cut into blocks."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.model import LogisticRegression
from lr_torch.rows.devices import device_for, with_float64
from lr_torch.rows.products import linear
from lr_torch.rows.sparse import SparseRows

type Features = Tensor | SparseRows
Values = TypeVar("Values", bound=Features)

# On a CPU a block stays in cache between the forward and the backward pass. A GPU wants few, large launches.
CPU_BLOCK_BYTES = 16 * 2**20
GPU_BLOCK_BYTES = 512 * 2**20


def as_tensor(values: Any) -> Tensor:
    """A tensor that shares the memory of a tensor, an array or a read-only map wherever torch can."""
    if isinstance(values, Tensor):
        if values.is_complex():
            raise InputError(f"Expected real numbers, but got values of type {values.dtype}.")
        if values.is_inference() and values.layout == torch.strided:
            return torch.from_dlpack(values.detach())  # autograd refuses a tensor made in inference mode
        return values.detach()
    if np.ma.is_masked(values):
        place = tuple(np.argwhere(np.ma.getmask(values))[0].tolist())
        raise InputError(f"The array has a masked value at {place}. Fill it in, or leave out its row.")
    array = np.asarray(values)
    if array.dtype == object:  # as a data frame of numbers and booleans comes
        with suppress(TypeError, ValueError):
            array = array.astype(np.float64)
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        raise InputError(f"Expected numbers, real and of up to 64 bits, but got the type {array.dtype}.")
    if array.dtype.kind == "u" and array.itemsize > 1 and array.ndim == 1:  # torch can only convert these
        array = array.astype(np.float64)
    if not array.dtype.isnative or any(stride < 0 or stride % array.itemsize for stride in array.strides):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return torch.from_numpy(array) if array.flags.writeable else torch.from_dlpack(array)


def as_features(x: Any) -> Features:
    """(n, d) features from a tensor, an array, or a SciPy or torch sparse matrix, which stays sparse."""
    if isinstance(x, SparseRows):
        return x
    if not hasattr(x, "tocsr"):
        x = as_tensor(x)
    if x.ndim != 2:
        raise InputError(f"x must have the shape (rows, features), not {tuple(x.shape)}.")
    if not isinstance(x, Tensor):
        as_tensor(np.empty(0, x.dtype))  # refuses a type that is not real
        return SparseRows.from_scipy(x)
    if x.layout == torch.strided:
        return x
    x = x.to(with_float64(x.device)).to_sparse_csr()
    return SparseRows(x.crow_indices(), x.col_indices(), x.values(), x.shape[1])


def dense(x: Features) -> Tensor:
    return x if isinstance(x, Tensor) else x.to_dense()


def to_device[Values: Features](x: Values, device: torch.device, dtype: torch.dtype) -> Values:
    """x on the device, as `dtype`. It travels in the narrower type, in a copy that converts nothing."""
    narrows = dtype.itemsize <= x.dtype.itemsize  # on a tie too: an Apple GPU cannot take float64 labels
    return cast(Values, x.to(dtype).to(device) if narrows else x.to(device).to(dtype))


def exceeds_float32(x: Features) -> bool:
    """Whether float32 would round these features."""
    return x.dtype.itemsize == 8 or x.dtype in (torch.int32, torch.uint32)


def require_width(model: LogisticRegression, x: Features) -> None:
    if x.shape[1] != model.in_features:
        raise InputError(f"The model takes {model.in_features} features, but x has {x.shape[1]}.")


def block_rows(x: Features, outputs: int, device: torch.device, dtype: torch.dtype) -> int:
    """How many rows of x, with their logits, make one block."""
    budget = CPU_BLOCK_BYTES if device.type == "cpu" else GPU_BLOCK_BYTES
    if device.type == "cpu":  # a block's temporaries must stay small beside the data
        budget = min(budget, max(x.nbytes // 4, budget // 4))
    if isinstance(x, SparseRows):  # each block also costs a dense (outputs, d) gradient
        budget = 4 * max(budget, 8 * outputs * x.width)
    row_bytes = dtype.itemsize * x.numel() // max(len(x), 1) + 32 * (outputs + 2)
    return max(budget // row_bytes // 32, 1) * 32


def spans(count: int, size: int) -> list[slice]:
    """Consecutive slices that cover `count` rows. No rows give one empty slice."""
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def logit_blocks(model: LogisticRegression, x: Features) -> Iterator[Tensor]:
    """The model's logits for x, block by block, on the model's device and in its dtype."""
    require_width(model, x)
    device = device_for(x, model.weight.device)
    weight = model.weight.detach().to(device)
    bias = None if model.bias is None else model.bias.detach().to(device)
    for span in spans(len(x), block_rows(x, len(weight), weight.device, weight.dtype)):
        yield linear(to_device(x[span], weight.device, weight.dtype), weight, bias)


def all_logits(model: LogisticRegression, x: Features) -> Tensor:
    """(n,) logits for two classes, else (n, k)."""
    blocks = logit_blocks(model, x)
    first = next(blocks)
    if len(first) == len(x):
        return first
    # Filled in place: a list of small results would pin the freed blocks between them in memory.
    logits, start = first.new_empty(len(x), *first.shape[1:]), 0
    for block in chain([first], blocks):
        logits[start : start + len(block)] = block
        start += len(block)
    return logits
