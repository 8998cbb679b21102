"""Choosing the penalty by cross-validation, along a path of fits that each start from the last."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lr_torch.objective import Penalty, default_l2, evaluate
from lr_torch.options import FitOptions
from lr_torch.rows import Rows
from lr_torch.solvers import exact
from lr_torch.solvers.progress import Outcome, State, finish
from lr_torch.splits import fold_numbers


@dataclass(frozen=True)
class CrossValidation:
    l2s: Tensor  # (m,) the strengths tried, from the strongest
    losses: Tensor  # (folds, m) mean loss on the held-out rows

    @property
    def l2(self) -> float:
        """The strength with the lowest held-out loss."""
        return float(self.l2s[self.losses.mean(0).argmin()])

    def state(self) -> State:
        return {"cv.l2s": self.l2s, "cv.losses": self.losses}

    @classmethod
    def restore(cls, state: State) -> "CrossValidation":
        return cls(state["cv.l2s"], state["cv.losses"])


def path(rows: Rows, intercept: bool, penalties: Sequence[Penalty], options: FitOptions) -> Iterator[Outcome]:
    weight = torch.zeros(rows.outputs, rows.width, dtype=torch.float64, device=rows.device)
    bias = weight.new_zeros(rows.outputs) if intercept else None
    for penalty in penalties:
        outcome = finish(exact.solve(rows, weight, bias, penalty, options))
        weight, bias = outcome.weight, outcome.bias
        yield outcome


def choose_l2(rows: Rows, intercept: bool, options: FitOptions, seed: int) -> CrossValidation:
    folds = fold_numbers(rows.present_labels(), options.folds, seed, rows.group)
    l2s = default_l2(rows.total_weight) * torch.logspace(4, -4, 17, dtype=torch.float64)
    losses = []
    for fold in range(options.folds):
        fitted = path(
            rows.where(folds != fold), intercept, [Penalty(l2, options.l1) for l2 in l2s.tolist()], options
        )
        losses.append([evaluate(rows.where(folds == fold), o.weight, o.bias) for o in fitted])
    return CrossValidation(l2s, torch.tensor(losses, dtype=torch.float64))
