"""Choosing the penalty by cross-validation, along a path of fits that each start from the last."""

import math
import warnings
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lr_torch.errors import FitWarning, InputError
from lr_torch.objective import Penalty, default_l2, evaluate
from lr_torch.rows.labelled import Rows
from lr_torch.rows.splits import fold_numbers
from lr_torch.solvers import exact, verdicts
from lr_torch.solvers.iteration import Start, iterate
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.problem import Problem
from lr_torch.solvers.progress import State, finish
from lr_torch.solvers.row_space import RowSpace
from lr_torch.solvers.survey import survey

_STEPS_PER_DECADE = 2
_MOST_STEPS = 60
_PATIENCE = 3  # weaker strengths that must fail to lower the held-out loss before the path ends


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
    def restore(cls, state: State) -> CrossValidation:
        return cls(state["cv.l2s"], state["cv.losses"])


class Paths:
    """One model for each set of training rows, moved together from one penalty to the next."""

    def __init__(self, whole: Problem, folds: list[Rows], options: FitOptions) -> None:
        """`whole` has every fold's rows, and a penalty of the kind that is to come."""
        self.whole, self.space = whole, RowSpace.of(whole)
        self.problems = [self.space.square(rows) if self.space else whole.on(rows) for rows in folds]
        self.thetas = [exact.frequencies(problem) for problem in self.problems]
        self.trends = [torch.zeros_like(theta) for theta in self.thetas]
        self.sizes = [0.0] * len(folds)  # of each fold's own last move
        self.options = options

    def advance(self, penalties: list[Penalty]) -> list[tuple[Tensor, Tensor | None]]:
        """Fit each fold with its penalty, and give its weight and bias.

        The folds share most of their rows. So each borrows the Hessian of the one before it, and starts by
        moving as that one did. Its own further move last time is repeated too, less if those are shrinking.
        """
        moved, hessian = torch.zeros_like(self.thetas[0]), None
        for fold, (problem, penalty) in enumerate(zip(self.problems, penalties, strict=True)):
            last = self.thetas[fold]
            guess = moved + self.trends[fold]
            start = Start(last + (guess * (last != 0) if penalty.l1 else guess), hessian=hessian)
            limits = exact.tolerance(self.options), self.options.max_iter
            end = finish(iterate(replace(problem, penalty=penalty), start, *limits))
            if end.failure:
                where = f"Fold {fold}, at l2 = {penalty.l2:.3g}"
                warnings.warn(f"{where}: {verdicts.message(end.iterations, end.failure)}", FitWarning, 2)
            own = end.point.theta - last - moved
            size = float(own.norm())
            self.trends[fold] = own * (size / self.sizes[fold] if size < self.sizes[fold] else 1)
            self.thetas[fold], self.sizes[fold], moved = end.point.theta, size, moved + own
            hessian = None if problem.is_small else end.hessian
        thetas = self.thetas
        if self.space:  # all in one pass
            thetas = list(self.space.widened(torch.cat(thetas)).chunk(len(thetas)))
        return [self.whole.weight_and_bias(theta) for theta in thetas]


def choose_l2(rows: Rows, intercept: bool, options: FitOptions, seed: int) -> CrossValidation:
    """From a strength that flattens the model, weaken it until the held-out loss has stopped falling."""
    numbers = fold_numbers(rows.present_labels(), options.folds, seed, rows.group)
    training = [rows.where(numbers != fold) for fold in range(options.folds)]
    held = [rows.where(numbers == fold) for fold in range(options.folds)]
    if not all(part.count for part in held) or not all(part.class_totals.all() for part in training):
        raise InputError(
            f"fit.l2: cv needs two rows of each class, and one for each of the {options.folds} folds."
        )
    paths = Paths(Problem.of(rows, Penalty(1.0, options.l1), intercept), training, options)

    # The path runs through the default strength, and at least as far as its equal for features of this size.
    usual, curvature = default_l2(rows.total_weight), _total_curvature(paths.whole.on(training[0]))
    first = math.ceil(_STEPS_PER_DECADE * math.log10(curvature / usual))
    l2s: list[float] = []
    losses: list[list[float]] = []
    best, waited = math.inf, 0
    while len(l2s) < _MOST_STEPS and (waited < _PATIENCE or l2s[-1] > usual * min(curvature, 1)):
        l2s.append(usual * 10 ** ((first - len(l2s)) / _STEPS_PER_DECADE))
        models = paths.advance([Penalty(l2s[-1], options.l1)] * options.folds)
        losses.append([evaluate(part, *model) for part, model in zip(held, models, strict=True)])
        mean = sum(losses[-1]) / options.folds
        best, waited = (mean, 0) if mean < best - 1e-5 else (best, waited + 1)
    return CrossValidation(
        torch.tensor(l2s, dtype=torch.float64), torch.tensor(losses, dtype=torch.float64).T.contiguous()
    )


def _total_curvature(problem: Problem) -> float:
    """The trace of the loss's Hessian in one class's weights, at zero. A larger l2 outweighs the data."""
    plain = replace(problem, penalty=Penalty(1e-30))
    trace = float(
        survey(plain, exact.frequencies(plain), 0, 0).diagonal[:, : problem.rows.width].sum(1).max()
    )
    if not math.isfinite(trace):
        problem.rows.require_finite()
    return min(max(trace, 1e-30), 1e30)
