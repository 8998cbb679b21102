"""Firth's bias-reduced fit for two classes. It maximises

    log-likelihood + log det(information) / 2

The determinant falls to 0 as any coefficient grows, so the optimum is finite even on separated data.
The objective is not convex, so there is no proof of the optimum, and the fit tries several starts.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor

from lr_torch.rows.labelled import Rows
from lr_torch.solvers.unpenalised.design import Design, DesignBlock
from lr_torch.solvers.unpenalised.information import Information, information


def penalised_information(rows: Rows, design: Design, theta: Tensor) -> Information:
    """The penalty's gradient is sum_i h_i (1/2 - p_i) z_i, where h_i is row i's leverage."""
    point = information(rows, design, theta)

    def share(block: DesignBlock) -> tuple[Tensor]:
        p = rows.likelihood.probabilities(block.logits(theta))
        leverage = block.weight * p.prod(1) * (block.z @ point.inverse_root).square_().sum(1)
        return ((leverage * (0.5 - p[:, 1])) @ block.z,)

    (pull,) = rows.add_up(map(share, design.blocks(rows)))
    return replace(point, value=_value(rows, point), gradient=point.gradient - pull / rows.total_weight)


def starts(rows: Rows, path: list[Information]) -> list[Tensor]:
    """The first point on the path to the maximum likelihood, and each at which Firth's objective dips.

    A row far from the others adds much to the information while the slopes are small. That makes an optimum
    near zero, and the one that the other rows want lies further along the path.
    """
    values = [math.inf, *(_value(rows, point) for point in path), math.inf]
    dips = (i for i in range(len(path)) if not i or values[i] > values[i + 1] <= values[i + 2])
    return [path[i].theta for i in dips]


def _value(rows: Rows, point: Information) -> float:
    return point.loss - float(point.root.diagonal().abs().log().sum()) / rows.total_weight


def gain(rows: Rows, design: Design, point: Information) -> float:
    """The penalised log-likelihood, less its maximum with every slope at 0.

    All rows then share one p and H is p (1 - p) Z'SZ, so each column adds half a row to each class.
    """
    null = torch.zeros_like(point.theta)
    if design.intercept:
        null[0, 0] = float((rows.class_totals + design.size / 2).log().diff())
    return (penalised_information(rows, design, null).value - point.value) * rows.total_weight
