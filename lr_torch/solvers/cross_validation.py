"""Choosing the penalty by cross-validation, along a path of fits that each start from the last."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.objective import Objective
from lr_torch.rows.labelled import Rows
from lr_torch.rows.products import linear
from lr_torch.rows.splits import fold_weights
from lr_torch.solvers.exact.descent import Goal, Start, descend
from lr_torch.solvers.exact.hessians.sample import measure
from lr_torch.solvers.exact.problem import Problem
from lr_torch.solvers.exact.row_space import RowSpace
from lr_torch.solvers.exact.solve import frequencies
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.progress import State, Stop, finish

_STEPS_PER_DECADE = 2
_MOST_STEPS = 60
_LEAST_FALL = 1e-5  # in the held-out loss, to count as one
_PATIENCE = 3  # weaker strengths that must fail to lower the held-out loss before the path ends


@dataclass(frozen=True)
class CrossValidation:
    l2s: Tensor  # (m,) the strengths tried, from the strongest
    losses: Tensor  # (folds, m) mean loss on the held-out rows
    failures: tuple[str, ...] = ()  # of the fits that stopped short of their optimum

    @property
    def l2(self) -> float:
        """The strength with the lowest held-out loss."""
        return float(self.l2s[self.losses.mean(0).argmin()])

    def state(self) -> State:
        return {"cv.l2s": self.l2s, "cv.losses": self.losses}

    @classmethod
    def restore(cls, state: State) -> CrossValidation:
        return cls(state["cv.l2s"], state["cv.losses"])


class PathPoint(NamedTuple):
    weight: Tensor
    bias: Tensor | None
    steps: int
    stop: Stop
    message: str


class Paths:
    """One model for each set of training rows, moved together from one penalty to the next."""

    def __init__(self, rows: Rows, folds: list[Rows], intercept: bool, options: FitOptions) -> None:
        """`folds` are `rows` with other weights."""
        self.whole = Problem.of(rows, Objective(rows.likelihood, l2=1.0), intercept)
        self.folds = [replace(fold, x=self.whole.rows.x) for fold in folds]
        self.goal = Goal(options.tolerance, options.max_iter, polish=self.whole.is_small)
        self.is_square: bool | None = None

    def advance(self, objectives: list[Objective]) -> list[PathPoint]:
        """Fit each fold with its objective.

        The folds share most of their rows. So each borrows the Hessian of the one before it, and starts by
        moving as that one did. Its own further move last time is repeated too, less if those are shrinking.
        """
        if self.is_square is None or (self.is_square and objectives[0].l1):
            self._begin(objectives[0])
        moved, hessian, solutions = torch.zeros_like(self.thetas[0]), None, []
        for fold, (problem, objective) in enumerate(zip(self.problems, objectives, strict=True)):
            last, guess = self.thetas[fold], moved + self.trends[fold]
            start = Start(last + (guess * (last != 0) if objective.l1 else guess), hessian=hessian)
            solution, descent = finish(descend(replace(problem, objective=objective), start, self.goal))
            own = solution.theta - last - moved
            size = float(own.norm())
            self.trends[fold] = own * (size / self.sizes[fold] if size < self.sizes[fold] else 1)
            self.thetas[fold], self.sizes[fold], moved = solution.theta, size, moved + own
            hessian = None if problem.is_small else descent.hessian
            solutions.append(solution)
        thetas = self.thetas
        if self.space:  # all in one pass
            thetas = list(self.space.widened(torch.cat(thetas)).chunk(len(thetas)))
        return [
            PathPoint(*self.whole.parameters(theta), one.steps, one.stop, one.message)
            for theta, one in zip(thetas, solutions, strict=True)
        ]

    def _begin(self, objective: Objective) -> None:
        self.space = RowSpace.of(replace(self.whole, objective=objective))
        self.is_square = self.space is not None
        self.problems = [
            self.space.square(rows) if self.space else self.whole.on(rows) for rows in self.folds
        ]
        self.thetas = [frequencies(problem) for problem in self.problems]
        self.trends = [torch.zeros_like(theta) for theta in self.thetas]
        self.sizes = [0.0] * len(self.folds)  # of each fold's own last move


def choose_l2(rows: Rows, intercept: bool, options: FitOptions, seed: int) -> CrossValidation:
    """From a strength that flattens the model, weaken it until the held-out loss has stopped falling."""
    shares = fold_weights(rows.present_labels(), rows.weight, options.folds, seed, rows.group)
    training, held = zip(*map(rows.split, shares), strict=True)
    if not all(part.count for part in held) or not all(part.class_totals.all() for part in training):
        raise InputError(
            f"fit.l2: cv needs two rows of each class, and one for each of the {options.folds} folds."
        )
    paths = Paths(rows, list(training), intercept, options)

    # The path runs through the default strength, and at least as far as its equal for features of this size.
    usual, curvature = 1 / rows.total_weight, _total_curvature(paths.whole.on(paths.folds[0]))
    first = math.ceil(_STEPS_PER_DECADE * math.log10(curvature / usual))
    l2s: list[float] = []
    losses: list[list[Tensor]] = []
    failures: list[str] = []
    best, waited = math.inf, 0
    while len(l2s) < _MOST_STEPS and (waited < _PATIENCE or l2s[-1] > usual * min(curvature, 1)):
        l2s.append(usual * 10 ** ((first - len(l2s)) / _STEPS_PER_DECADE))
        fits = paths.advance([Objective(rows.likelihood, l2s[-1], options.l1)] * options.folds)
        failures += [
            f"Fold {fold}, at l2 = {l2s[-1]:.3g}: {one.message}"
            for fold, one in enumerate(fits)
            if one.stop is not Stop.OPTIMUM
        ]
        models = [partial(linear, weight=one.weight, bias=one.bias) for one in fits]
        losses.append(
            [part.mean_loss(model, torch.float64) for part, model in zip(held, models, strict=True)]
        )
        mean = float(sum(losses[-1])) / options.folds
        best, waited = (mean, 0) if mean < best - _LEAST_FALL else (best, waited + 1)
    by_fold = torch.tensor(losses, dtype=torch.float64).T.contiguous()
    return CrossValidation(torch.tensor(l2s, dtype=torch.float64), by_fold, tuple(failures))


def _total_curvature(problem: Problem) -> float:
    """The trace of the loss's Hessian in one class's weights, at zero. A larger l2 outweighs the data."""
    plain = replace(problem, objective=Objective(problem.rows.likelihood, l2=1e-30))
    trace = float(measure(plain, frequencies(plain), 0, 0).diagonal[:, : problem.rows.width].sum(1).max())
    if not math.isfinite(trace):
        problem.rows.require_finite()
    return min(max(trace, 1e-30), 1e30)
