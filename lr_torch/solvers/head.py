"""The module that a fit is handed, which may be subclassed, hooked, reparametrised or partly frozen."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from lr_torch.errors import InputError
from lr_torch.model import LogisticRegression
from lr_torch.rows.devices import plain_modes, with_float64
from lr_torch.rows.features import Features
from lr_torch.rows.labelled import Rows

_PROBE_SIZES = torch.logspace(-3, 6, 10, dtype=torch.float64, device="cpu")  # a clamp shows only on some


def unwrapped(model: Any) -> LogisticRegression:
    """The model, or what `torch.compile` wrapped."""
    model = getattr(model, "_orig_mod", model)
    if not isinstance(model, LogisticRegression):
        raise InputError(
            f"The model must be an lr_torch.LogisticRegression, not {type(model).__name__}. "
            "If it is a wrapper such as DataParallel, pass its `.module`."
        )
    return model


def is_stock(model: LogisticRegression) -> bool:
    """Whether nothing has been subclassed, hooked or added."""
    linear = model.linear
    hooks = (linear._forward_hooks, linear._forward_pre_hooks, {"logits"} & vars(model).keys())
    is_ours = type(model) is LogisticRegression and type(linear) is nn.Linear
    return is_ours and not any(hooks) and "forward" not in vars(linear) and not _alters_forward(model)


def is_linear(model: LogisticRegression) -> bool:
    """Whether the module computes x W' + b, from `model.weight` and `model.bias`.

    A subclass or a hook may only watch, so such a module is tried on random rows and parameters.
    """
    if is_stock(model):
        return True
    device = with_float64(model.weight.device)
    with plain_modes(device), torch.no_grad():
        copy, random = copied(model, device, torch.float64), torch.Generator().manual_seed(0)
        for parameter in copy.parameters():
            parameter.copy_(torch.randn(parameter.shape, generator=random))
        x = (_PROBE_SIZES[:, None] * torch.randn(10, model.in_features, generator=random)).to(device)
        logits, called = copy.logits(x), copy(x)
        expected = nn.functional.linear(x, copy.weight, copy.bias).squeeze(1)
        return _is_close(logits, expected) and _is_close(called, _output(copy, expected))


def require_linear(model: LogisticRegression, needed_by: str, remedy: str) -> None:
    """Refuse a module unless it is x W' + b, and W and b are its own parameters."""
    if not (is_linear(model) and has_own_weights(model)):
        raise InputError(
            f"{needed_by} needs a plain linear map, x W' + b, and a subclass, a hook or a parametrisation "
            f"makes this module compute something else. {remedy}"
        )


def has_own_weights(model: LogisticRegression) -> bool:
    """Whether W and b are parameters. Under `weight_norm` or pruning they are computed from others."""
    return isinstance(model.weight, nn.Parameter) and isinstance(model.bias, nn.Parameter | None)


def as_called(model: LogisticRegression, x: Tensor) -> Any:
    """A module whose `logits` are those behind `model(x)`, which a hook or a new `forward` may change."""
    if not _alters_forward(model):
        return model
    if model.output == "logits":
        return _Called(model)
    with torch.no_grad(), torch.random.fork_rng(devices=[]):  # so that dropout falls alike on both calls
        called = model(x)
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        if _is_close(called, _output(model, model.logits(x))):
            return model
    raise InputError(
        "A hook or a new `forward` changes this module's probabilities, and SGD needs the logits behind "
        "them. Make the change in `logits`, or build the module with output='logits'."
    )


def require_sparse_support(model: LogisticRegression, x: Features) -> None:
    """Sparse rows pass through nn.Linear, but not through whatever a subclass or a hook puts before it."""
    if isinstance(x, Tensor) or is_stock(model):
        return
    try:
        with torch.no_grad():
            model(x)
    except (TypeError, AttributeError) as error:
        raise InputError(
            "A subclass or a hook makes this module work on x before its linear layer, which sparse rows do "
            "not allow. Pass x as a dense array."
        ) from error


def copied(model: LogisticRegression, device: torch.device, dtype: torch.dtype) -> LogisticRegression:
    """A copy with the same hooks. A weight that a hook computes, as in pruning, cannot be copied as it is."""
    computed = [value for module in model.modules() for value in vars(module).values()]
    memo: dict[int, Any] = {id(one): one.detach() for one in computed if getattr(one, "grad_fn", None)}
    copy = deepcopy(model, memo).to(device).to(dtype)
    for own, new in zip(model.parameters(), copy.parameters(), strict=True):
        for hook in (own._backward_hooks or {}).values() if new.requires_grad else ():
            new.register_hook(hook)  # which deepcopy drops
    return copy


def assign(parameter: Tensor, value: Tensor) -> None:
    with torch.inference_mode(parameter.is_inference()):
        parameter.detach().copy_(value.detach().to(parameter.dtype))


@contextmanager
def restored_on_error(model: LogisticRegression) -> Iterator[None]:
    before = [(tensor, tensor.detach().clone()) for tensor in (*model.parameters(), *model.buffers())]
    try:
        yield
    except BaseException:
        for tensor, value in before:
            assign(tensor, value)
        raise


def initialise(model: LogisticRegression, init: str | None, seed: int, rows: Rows) -> None:
    """Give the model the weights to start from, which are the first process's. Frozen ones are kept."""
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise InputError("Every parameter of the model is frozen. Call model.requires_grad_(True) first.")
    if init and not has_own_weights(model):
        raise InputError("fit.init cannot set weights that are computed from other parameters. Leave it out.")
    generator = torch.Generator().manual_seed(seed)
    for parameter in model.linear.parameters() if init else ():
        value = torch.zeros(parameter.shape)
        if init == "random":  # as nn.Linear draws them, but from our seed and on the CPU
            value = (2 * torch.rand(parameter.shape, generator=generator) - 1) / rows.width**0.5
        if parameter.requires_grad:
            assign(parameter, value)
    for parameter in model.parameters():
        if rows.group is not None:
            assign(parameter, rows.gather(parameter.detach().to(rows.device)[None])[0])
        if not parameter.detach().isfinite().all():
            raise InputError(
                "The model's weights hold NaN or an infinity. Pass init='zeros' to start afresh."
            )


class _Called(nn.Module):
    def __init__(self, model: LogisticRegression) -> None:
        super().__init__()
        self.model = model

    def logits(self, x: Tensor) -> Tensor:
        logits: Tensor = self.model(x)
        return logits

    weight = property(lambda self: self.model.weight)


def _alters_forward(model: LogisticRegression) -> bool:
    is_new = type(model).forward is not LogisticRegression.forward or "forward" in vars(model)
    return is_new or bool(model._forward_hooks or model._forward_pre_hooks)


def _output(model: LogisticRegression, logits: Tensor) -> Tensor:
    if model.output == "logits":
        return logits
    return logits.sigmoid() if logits.ndim == 1 else logits.softmax(1)


def _is_close(found: Any, expected: Tensor) -> bool:
    is_alike = isinstance(found, Tensor) and (found.shape, found.dtype) == (expected.shape, expected.dtype)
    return is_alike and torch.allclose(found, expected, rtol=1e-9, atol=0)
