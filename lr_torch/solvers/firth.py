"""Firth's bias-reduced fit for two classes. It maximises

    log-likelihood + log det(information) / 2

The determinant falls to 0 as any coefficient grows, so the optimum is finite even on separated data.
"""

import math
from dataclasses import replace

from torch import Tensor

from lr_torch.rows import Rows
from lr_torch.solvers.design import Design, DesignBlock
from lr_torch.solvers.information import Information, information, probabilities
from lr_torch.solvers.redundancy import Basis

MEMORY = 20  # H leaves out the penalty's own curvature, which this many past steps supply


def penalised_information(rows: Rows, design: Design, theta: Tensor) -> Information:
    """The penalty's gradient is sum_i h_i (1/2 - p_i) z_i, where h_i is row i's leverage."""
    point = information(rows, design, theta)

    def share(block: DesignBlock) -> tuple[Tensor]:
        p = probabilities(block.z, theta)
        leverage = block.weight * p.prod(1) * (block.z @ point.inverse_root).square_().sum(1)
        return ((leverage * (0.5 - p[:, 1])) @ block.z,)

    (pull,) = rows.add_up(map(share, design.blocks(rows)))
    value = point.loss - _half_log_det(point.root) / rows.total_weight
    return replace(point, value=value, gradient=point.gradient - pull / rows.total_weight)


def gain(rows: Rows, basis: Basis, point: Information) -> float:
    """The penalised log-likelihood, less its maximum with every slope at 0.

    All rows then share one p and H is p (1 - p) Z'SZ, so each column adds half a row to each class.
    """
    counts = rows.class_totals + basis.design.size / 2
    log_p = (counts / counts.sum()).log() if basis.design.intercept else counts.new_full((2,), -math.log(2))
    return -point.value * rows.total_weight - float(counts @ log_p) - _half_log_det(basis.root)


def _half_log_det(root: Tensor) -> float:
    return float(root.diagonal().abs().log().sum())
