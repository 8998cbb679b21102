"""The covariance of theta, as a root C with covariance = C C', and the intervals of probabilities from it.

With I the information, it is I^-1 if the model is right, and the sandwich I^-1 M I^-1 in any case.
M = sum_i u_i u_i' over the observations, where u_i is the gradient of one observation's weighted loss.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.model import LogisticRegression
from lr_torch.rows.devices import with_float64
from lr_torch.rows.features import Features, all_logits, spans
from lr_torch.rows.labelled import Rows
from lr_torch.solvers.exact.hessians.full import by_class
from lr_torch.solvers.exact.hessians.triangle import from_blocks, triangle
from lr_torch.solvers.unpenalised.design import Design
from lr_torch.solvers.unpenalised.information import errors
from lr_torch.solvers.unpenalised.solve import LikelihoodFit
from lr_torch.summary.options import require_level

_STORED = np.dtype("<f8")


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


def critical_value(level: float) -> float:
    """The half-width of a confidence interval, in standard errors."""
    require_level("The confidence level", level)
    return -NormalDist().inv_cdf((1 - level) / 2)


@dataclass(frozen=True)
class Uncertainty:
    design: Design
    root: Tensor  # times its transpose, the covariance of theta's entries

    def interval(self, model: LogisticRegression, x: Features, level: float) -> tuple[Tensor, Tensor]:
        """The lower and upper confidence limits of each probability: two (n, classes) tensors, on the CPU.

        They are Wald limits for the log-odds of each class against all the others, so they stay in 0..1.
        """
        width = critical_value(level)
        logits = all_logits(model, x).cpu().double()
        logits = F.pad(logits[:, None], (1, 0)) if logits.ndim == 1 else logits
        k = logits.shape[1]
        own = torch.eye(k, dtype=torch.bool)
        low, high = torch.empty(2, *logits.shape, dtype=torch.float64)
        for span in spans(len(x), self.design.block_rows(k * k)):
            others = logits[span, None, :].masked_fill(own, -torch.inf)  # (m, class, the other classes)
            log_odds = logits[span] - others.logsumexp(2)
            slopes = (own.double() - others.softmax(2))[:, :, 1:]  # of the log-odds in each logit
            spread = self.design.matrix(x[span]) @ self.root.unflatten(0, (k - 1, -1))
            error = (slopes @ spread.transpose(0, 1)).norm(dim=2)
            low[span], high[span] = (log_odds - width * error).sigmoid(), (log_odds + width * error).sigmoid()
        return low, high

    def to_json(self) -> dict[str, Any]:
        """The root goes as the bytes of a triangle, a quarter of the size of its digits."""
        upper = triangle(self.root.T).numpy()
        return {
            "columns": self.design.columns.tolist(),
            "centre": self.design.centre.tolist(),
            "root": b64encode(upper[np.triu_indices(len(upper))].astype(_STORED).tobytes()).decode(),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any], model: LogisticRegression) -> Self:
        try:
            columns = torch.arange(model.in_features)[torch.tensor(saved["columns"], dtype=torch.int64)]
            centre = torch.tensor(saved["centre"], dtype=torch.float64).view(len(columns))
            design = Design(model.in_features, columns, centre, model.bias is not None)
            entries = np.frombuffer(b64decode(saved["root"]), _STORED)
            size = (model.num_classes - 1) * design.size
            if (
                len(entries) != size * (size + 1) // 2
                or not np.isfinite(np.append(entries, centre.numpy())).all()
            ):
                raise ValueError("the covariance does not fit the model")
        except (LookupError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"The model file is damaged: its standard errors cannot be read ({error})."
            ) from error
        upper = np.zeros((size, size))
        upper[np.triu_indices(size)] = entries
        return cls(design, torch.from_numpy(upper).T)
