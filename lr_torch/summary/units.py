"""From the weights of prepared features to coefficients in the user's units."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lr_torch.rows.terms import Term, level_groups


def in_user_units(slopes: Tensor, intercepts: Tensor | None, terms: Sequence[Term]) -> Tensor:
    """(..., d), (...) -> (..., 1 + d), intercept first. Each level is compared with its column's reference.

    The map is linear, so it also carries the square root of a covariance matrix.
    """
    slopes = slopes / slopes.new_tensor([term.scale for term in terms])
    if intercepts is None:
        return torch.nn.functional.pad(slopes, (1, 0))
    intercepts = intercepts - slopes @ slopes.new_tensor([term.centre for term in terms])
    for levels in level_groups(terms):
        reference = slopes[..., levels[0]].clone()
        intercepts = intercepts + reference
        slopes[..., levels] -= reference[..., None]
    return torch.cat([intercepts[..., None], slopes], dim=-1)
