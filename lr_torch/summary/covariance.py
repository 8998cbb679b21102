"""The covariance of theta, as a matrix C with covariance = C C'.

With I the information, it is I^-1 if the model is right, and the sandwich I^-1 M I^-1 in any case.
M = sum_i u_i u_i' over the observations, where u_i is the gradient of one observation's weighted loss.
"""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from lr_torch.rows.devices import with_float64
from lr_torch.rows.labelled import Rows
from lr_torch.solvers.unpenalised.design import by_class
from lr_torch.solvers.unpenalised.information import errors
from lr_torch.solvers.unpenalised.solve import LikelihoodFit
from lr_torch.solvers.unpenalised.triangle import from_blocks


def model_based(estimate: LikelihoodFit) -> Tensor:
    return estimate.inverse_root / estimate.class_totals.sum().sqrt()


def sandwich(estimate: LikelihoodFit, rows: Rows, sampling_weights: bool) -> Tensor:
    """A frequency weight w makes a row w observations. A sampling or a class's weight scales one's loss."""
    rows = rows.on(with_float64(rows.device))
    design, theta = estimate.design.to(rows.device), estimate.theta.to(rows.device)
    class_weight = torch.ones(rows.num_classes) if estimate.class_weight is None else estimate.class_weight
    class_weight = class_weight.to(rows.device, torch.float64)
    rows = replace(rows, class_weight=None, class_totals=estimate.class_totals)

    def scores() -> Iterator[Tensor]:
        """Rows whose Gram matrix is M / (sum_i s_i)^2."""
        for block in design.blocks(rows):
            size = block.weight if sampling_weights else (block.weight / rows.total_weight).sqrt()
            slopes = errors(rows.likelihood, block.logits(theta), block.y)
            yield by_class(slopes * (size * class_weight[block.y])[:, None], block.z)

    middle = from_blocks(scores(), rows).cpu()
    return estimate.inverse_root @ (middle @ estimate.inverse_root).T
