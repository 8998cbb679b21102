"""scikit-learn's objective as ours. It minimises

    sum_i s_i * loss_i  +  alpha * ((1 - l1_ratio) / 2 * ||W||^2  +  l1_ratio * ||W||_1)

over every class that y names, even one whose rows have no weight. `fit` takes the mean loss, and only
classes that have some. Here `theta` is [W b], of shape (classes, or 1 for two, features + 1).
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from lr_torch.errors import InputError
from lr_torch.model import LogisticRegression
from lr_torch.objective import Objective
from lr_torch.rows.devices import plain_modes, supported_dtype, with_float64
from lr_torch.rows.features import Features, as_tensor, exceeds_float32
from lr_torch.rows.labelled import Rows

# The best logit for a class of no weight is minus infinity. This far down, its probability is lost in
# float64's rounding, and averages of weights stay finite.
_ABSENT_LOGIT = math.log(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Present:
    """The classes that have weight, which are the ones that a solver sees."""

    indices: np.ndarray
    num_classes: int  # with the absent ones

    def __len__(self) -> int:
        return len(self.indices)

    def zeros(self, features: int) -> np.ndarray:
        """The theta that gives them equal odds."""
        return np.zeros((len(self) if len(self) > 2 else 1, features + 1))

    def objective(self, alpha: float, l1_ratio: float, rows: Rows) -> Objective:
        """The J whose optimum on these rows is scikit-learn's."""
        strength, l1_ratio = float(alpha) / rows.total_weight, float(l1_ratio)
        # Two classes out of more have the weights -w / 2 and w / 2, whose squares sum to half of w's.
        share = 0.5 if len(self) == 2 < self.num_classes else 1.0
        return Objective(rows.likelihood, share * strength * (1 - l1_ratio), strength * l1_ratio)

    def widen(self, theta: np.ndarray) -> np.ndarray:
        """All classes' theta from that of the present ones. An absent class stays far below their mean."""
        if len(self) == self.num_classes:
            return theta
        if len(self) == 2:
            theta = np.vstack([-theta, theta]) / 2
        whole = np.tile(theta.mean(0), (self.num_classes, 1))
        whole[:, -1] += _ABSENT_LOGIT
        whole[self.indices] = theta
        return np.diff(whole, axis=0) if self.num_classes == 2 else whole

    def narrow(self, theta: np.ndarray) -> np.ndarray:
        """The inverse of `widen`."""
        if len(self) == self.num_classes:
            return theta
        if len(self) == 1:
            return np.zeros_like(theta[:1])
        return np.diff(theta[self.indices], axis=0) if len(self) == 2 else theta[self.indices]


@dataclass(frozen=True)
class Problem:
    x: Features
    y: np.ndarray  # indices into `classes`
    classes: np.ndarray
    sample_weight: np.ndarray | None
    class_weight: np.ndarray | None
    device: torch.device

    @property
    def dtype(self) -> type[np.floating]:
        return np.float64 if exceeds_float32(self.x) else np.float32

    @cached_property
    def weight(self) -> np.ndarray | None:
        """s_i, or None if all are 1."""
        if self.class_weight is None:
            return self.sample_weight
        return self.class_weight[self.y] * (1 if self.sample_weight is None else self.sample_weight)

    @property
    def outputs(self) -> int:
        return len(self.classes) if len(self.classes) > 2 else 1

    @cached_property
    def present(self) -> Present:
        return self.present_in(slice(None))

    def present_in(self, rows: slice | np.ndarray) -> Present:
        weight = self.weight
        indices = np.flatnonzero(np.bincount(self.y[rows], None if weight is None else weight[rows]))
        if not len(indices):
            raise InputError("There are no rows to fit: the weight of every training row is zero.")
        return Present(indices, len(self.classes))

    def with_class_weight(self, given: dict[Any, float] | str | None) -> Problem:
        """From scikit-learn's `class_weight`."""
        if given is None:
            return self
        if given == "balanced":
            totals = np.bincount(self.y, self.sample_weight, len(self.classes))
            mean = totals[self.present.indices].mean()
            return replace(self, class_weight=mean / np.where(totals > 0, totals, np.inf))
        if not isinstance(given, dict) or not all(0 <= weight < math.inf for weight in given.values()):
            raise InputError(f"class_weight must be 'balanced' or a dict of weights from 0, not {given!r}.")
        labels = self.classes.tolist()
        if set(given) - set(labels) and set(labels) - set(given):
            raise InputError(f"class_weight has the keys {list(given)}, but the classes are {labels}.")
        return replace(self, class_weight=np.array([given.get(label, 1) for label in labels], np.float64))

    def rows(self, present: Present) -> Rows:
        """The rows for a solver. Those of other classes get weight 0 and the first label."""
        y, weight = self.y, self.sample_weight
        if len(present) < present.num_classes:
            is_present = np.isin(y, present.indices)
            y = np.searchsorted(present.indices, y) * is_present
            weight = is_present if weight is None else is_present * weight
        with plain_modes(self.device):
            rows = Rows.of(self.x, y, weight, num_classes=len(present), device=with_float64(self.device))
        if self.class_weight is None:
            return rows
        return rows.with_class_weight(torch.from_numpy(self.class_weight[present.indices]))


def as_theta(weight: Tensor, bias: Tensor | None) -> np.ndarray:
    coef = weight.numpy(force=True)
    return np.column_stack([coef, np.zeros_like(coef[:, 0]) if bias is None else bias.numpy(force=True)])


def as_module(weight: Any, bias: Any, device: torch.device) -> LogisticRegression:
    """A module with these weights. On the CPU it shares their memory."""
    weight = as_tensor(weight)
    device = holder(weight.dtype, device)
    with _NoRandomWeights():
        module = LogisticRegression(weight.shape[1], max(len(weight), 2), bias=False, device="cpu")
    module.linear.weight = nn.Parameter(weight.to(device))
    if bias is not None:
        module.linear.bias = nn.Parameter(as_tensor(bias).contiguous().to(device))
    return module


class _NoRandomWeights(TorchFunctionMode):
    """Leaves torch's seed alone. `fork_rng` is unsafe in threads, and the meta device costs half a second."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return None if func is nn.init.kaiming_uniform_ else func(*args, **kwargs or {})


def holder(dtype: torch.dtype, device: torch.device) -> torch.device:
    """The device, or the CPU if the device would have to round this dtype."""
    return device if supported_dtype(dtype, device) == dtype else torch.device("cpu")
