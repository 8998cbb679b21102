"""Autograd's gradient against the closed form, in float64, on real rows."""

from typing import Any

import torch

from lr_torch import closed_form
from lr_torch.errors import FitError, InputError
from lr_torch.model import LogisticRegression
from lr_torch.objective import Penalty, default_l2, weighted_loss
from lr_torch.rows.devices import plain_modes, with_float64
from lr_torch.rows.features import as_features, require_width
from lr_torch.rows.labelled import Rows
from lr_torch.rows.products import linear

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
    """The largest relative difference between the two gradients at the model's weights.

    Raises `FitError` if it is above 1e-10. The rows are at most 1,024, spread evenly over the data.

    A gradient is a sum whose terms cancel at the optimum, so each entry's difference is measured against
    the size of those terms, not against their sum.
    """
    x = as_features(x)
    require_width(model, x)
    rows = Rows.of(x, y, sample_weight, num_classes=model.num_classes, device=x.device)
    if not rows.count:
        raise InputError("There are no rows to check the gradient on.")
    device = with_float64(model.linear.weight.device)
    sample = rows.evenly_spaced(min(_MOST_ROWS, max(_MOST_ENTRIES * len(x) // max(x.numel(), 1), 8)))
    block = sample.on(device).take(slice(None), torch.float64)
    penalty = Penalty(default_l2(rows.total_weight) if l2 is None else l2, l1)
    weight = model.linear.weight.detach().to(device).double().clone().requires_grad_()
    bias = weight.new_zeros(len(weight), requires_grad=True)
    if model.linear.bias is not None:
        bias = model.linear.bias.detach().to(device).double().clone().requires_grad_()

    loss = weighted_loss(linear(block.x, weight, bias), block) / block.weight.sum()
    automatic = torch.autograd.grad(penalty.add_both(loss, weight), (weight, bias))
    with torch.no_grad():
        by_hand = closed_form.gradients(*block, weight, bias, penalty.l2, penalty.l1)
        column_sizes = ((block.weight / block.weight.sum())[None] @ block.x.square()).sqrt()
        weight_sizes = column_sizes + penalty.l2 * weight.abs() + penalty.l1
        # A logit that is the difference of huge terms carries their rounding error into either gradient.
        rounding = 1 + 1e-4 * float((column_sizes * weight.abs()).sum(dim=1).max())
        errors = torch.cat(
            [
                (automatic[0] - by_hand[0]).flatten() / weight_sizes.flatten().clamp(min=1e-300),
                automatic[1] - by_hand[1],
            ]
        )
        error = float(errors.abs().max()) / rounding
    if not error <= TOLERANCE:
        rows.require_finite()
        raise FitError(
            f"Autograd and the closed form disagree: a relative error of {error:.2g} in the gradient."
        )
    return error
