"""From the weights of prepared features to coefficients in the user's units."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lr_torch.rows.terms import Term, level_groups


def in_user_units(slopes: Tensor, intercepts: Tensor | None, terms: Sequence[Term]) -> Tensor:
    """(..., d), (...) -> (..., 1 + d), intercept first. Each level is compared with its column's reference.

    The map is linear, so it also carries the square root of a covariance matrix.
    """
    scales, centres = slopes.new_tensor([(term.scale, term.centre) for term in terms]).reshape(-1, 2).T
    if intercepts is None:
        return torch.nn.functional.pad(slopes / scales, (1, 0))
    slopes = slopes.clone()
    for levels in level_groups(terms):
        reference = slopes[..., levels[0]].clone()
        intercepts = intercepts + reference
        slopes[..., levels] -= reference[..., None]
    slopes /= scales
    return torch.cat([(intercepts - slopes @ centres)[..., None], slopes], dim=-1)
