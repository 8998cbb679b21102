"""The gradient that SGD follows against the closed form, in float64, on real rows."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from lr_torch import closed_form, sgd
from lr_torch.errors import FitError, InputError
from lr_torch.model import LogisticRegression
from lr_torch.objective import Objective
from lr_torch.rows.devices import plain_modes, with_float64
from lr_torch.rows.features import as_features, dense, require_width
from lr_torch.rows.labelled import Rows
from lr_torch.rows.sparse import SparseRows
from lr_torch.solvers import head

TOLERANCE = 1e-10
_MOST_ROWS = 1024
_MOST_ENTRIES = 2**22


@plain_modes(torch.device("cpu"))  # autocast leaves float64 alone on any device
def check_gradients(
    model: LogisticRegression,
    x: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    l2: float | None = None,
    l1: float = 0.0,
) -> float:
    """The largest relative difference between `sgd.gradients` and the closed form, at the model's weights.

    Raises `FitError` if it is above 1e-10. The rows are at most 1,024, spread evenly over the data. `l1` is
    in neither gradient: SGD applies it after the step.

    A gradient is a sum whose terms cancel at the optimum, so each entry's difference is measured against
    the size of those terms, not against their sum.
    """
    model, x = head.unwrapped(model), as_features(x)
    require_width(model, x)
    if not head.has_own_weights(model):
        raise InputError(
            "The closed form is the gradient in W and b, which this module computes from others."
        )
    rows = Rows.of(x, y, sample_weight, num_classes=model.num_classes, device=x.device)
    if not rows.count:
        raise InputError("There are no rows to check the gradient on.")
    device = with_float64(model.weight.device)
    sample = rows.evenly_spaced(min(_MOST_ROWS, max(_MOST_ENTRIES * len(x) // max(x.numel(), 1), 8)))
    if isinstance(sample.x, SparseRows) and sample.x.numel() and head.is_stock(model):
        # Sparse rows may leave out millions of columns, and each array below would have them all.
        used = sample.x.columns.unique().long()
        sample = replace(sample, x=sample.x.only(used))
        weight = model.weight.detach()[:, used.to(model.weight.device)]
        model = deepcopy(model, {id(model.weight): nn.Parameter(weight)})
    block = sample.on(device).take(slice(None), torch.float64)
    block = block._replace(weight=block.weight / block.weight.sum())
    objective = Objective(model.likelihood, 1 / rows.total_weight if l2 is None else l2, l1)

    copy = head.copied(model, device, torch.float64).requires_grad_()
    head.require_sparse_support(copy, block.x)
    parameters = list(copy.linear.parameters())
    _, *automatic = sgd.gradients(head.as_called(copy, dense(block.x[:1])), parameters, objective, block)

    weight = copy.weight.detach()
    bias = weight.new_zeros(len(weight)) if copy.bias is None else copy.bias.detach()
    by_hand = closed_form.gradients(weight, bias, objective, block)
    column_sizes = (block.weight[None] @ block.x.square()).sqrt_()
    sizes = (weight.abs().mul_(objective.l2).add_(column_sizes).clamp_(min=1e-300), torch.ones_like(bias))
    differences = [
        a.sub_(b).abs_().div_(size).max() for a, b, size in zip(automatic, by_hand, sizes, strict=False)
    ]
    # A logit that is the difference of huge terms carries their rounding error into either gradient.
    rounding = 1 + 1e-4 * float((weight.abs() @ column_sizes.T).max())
    error = float(torch.stack(differences).max()) / rounding
    if not error <= TOLERANCE:
        rows.require_finite()
        note = (
            "" if head.is_linear(model) else " The closed form is that of x W' + b, which this module is not."
        )
        raise FitError(
            f"Autograd and the closed form disagree: a relative error of {error:.2g} in the gradient.{note}"
        )
    return error
