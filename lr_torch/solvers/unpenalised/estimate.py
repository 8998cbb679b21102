"""What a fit without a penalty knows beyond its weights. It holds no rows, and lives on the CPU."""

from dataclasses import dataclass

from torch import Tensor

from lr_torch.solvers.unpenalised.design import Design
from lr_torch.solvers.unpenalised.separation.verdict import Separation


@dataclass(frozen=True)
class Estimate:
    design: Design
    theta: Tensor  # (k - 1, p) in float64, whatever the model's dtype
    loss: float  # the mean loss at theta
    inverse_root: Tensor  # times its transpose, the inverse of the information per unit of weight
    rows: int
    class_totals: Tensor  # (k,) the sum of s_i in each class
    class_weight: Tensor | None
    firth_gain: float | None  # with Firth's method: the penalised log-likelihood, less that with no slopes
    separation: Separation | None
