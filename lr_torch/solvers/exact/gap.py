"""The proof: a duality gap, which bounds J(theta) minus the optimal J.

Take any probabilities q_i for the rows, such that sum_i s_i (q_i - t_i) = 0 if there is an intercept, and
let v = -sum_i s_i (q_i - t_i) x_i. With R the penalty and R* its convex conjugate, Fenchel's inequality gives

    J(theta) - min J  <=  sum_i s_i KL(q_i, p_i)  +  R(W) + R*(v) - v . W

The fitted probabilities, q = p, leave |gradient|^2 / (2 l2). That is enough on scaled data. Otherwise q is p
moved as a Newton step d would move it, to first order: q_i = p_i + D_i d x_i, with D_i the derivative of p_i
in its logits. That cancels the gradient, at the price of the KL terms, which are at most their chi-squared.

Every d gives a true bound, since v is summed afresh from the moves that were made. So d may be inexact, and
may move only some of the rows. A few huge cells can make Newton's predicted gain tiny far from the optimum,
but they cannot cancel the gradient without a long move, which is cut short, and then the bound stays large.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import torch
from torch import Tensor

from lr_torch import closed_form
from lr_torch.objective import Block
from lr_torch.rows.features import dense
from lr_torch.rows.products import linear
from lr_torch.solvers.exact.hessians.estimate import HessianEstimate
from lr_torch.solvers.exact.hessians.full import loss_hessian
from lr_torch.solvers.exact.problem import Point, Problem
from lr_torch.solvers.newton.lbfgs import dot
from lr_torch.solvers.progress import Parameters

# The most that a logit may move, against its row's likeliest. Two such moves keep every q above p / 4.
_LONGEST_MOVE = 0.25
_ROUNDING = 1e-14  # of a float64 sum, as a share of its terms' sizes. What is left under this counts as 0
_HIDDEN = 1e-5  # of a column's usual terms. Rounding error above this could hide their slope
_RESOLVED = 1e-12  # the least eigenvalue that a float64 matrix with a unit diagonal shows clearly
_MOST_WALLS = 1000  # weights whose Hessian the proof will form
_MARGIN = 0.7  # the search for d leaves room for balancing the intercept
_REFINEMENTS = 5  # where logits cancel, one step has too few digits, and another mends what it leaves
_PATIENCE = 5  # steps of conjugate gradients that may fail to halve the bound


def duality_gap(
    problem: Problem,
    point: Point,
    hessian: HessianEstimate,
    enough: float,
    share: float,
    known: Tensor | None,
) -> float:
    """A bound on J minus the optimal J, from moving this share of the rows. It aims to be under `enough`.

    `known` is Newton's step, if the solver has the true one.
    """
    dual, steps = _Dual(problem, point, share), list[Tensor]()
    gradient, chi2, gap = point.gradient, 0.0, math.inf
    while len(steps) < _REFINEMENTS:
        if known is not None and not steps:
            step, hoped = known, enough
        else:
            step, hoped = dual.newton_step(hessian, gradient, _MARGIN * enough - chi2)
        steps.append(step)
        gradient, chi2, found = dual.moved(steps)
        is_promising = hoped <= enough or (hessian.is_exact and chi2 <= enough and found < gap / 2)
        gap = min(gap, found)
        if gap <= enough or not is_promising:
            break
    return gap


def penalty_gap(problem: Problem, point: Point, gradient: Tensor, chi2: float = 0.0) -> float:
    """The bound, for moves that cost `chi2` and leave this gradient of the loss and the L2 term."""
    l2, l1, width = problem.objective.l2, problem.objective.l1, problem.rows.width
    weight, slope = point.theta[:, :width], gradient[:, :width]
    if not l1:
        steepness = dot(slope, slope)
        return chi2 + (steepness and (steepness / (2 * l2) if l2 else math.inf))
    v = l2 * weight - slope
    if l2:
        held = v.clamp(-l1, l1)
        return chi2 + float(((slope + held).square() / (2 * l2) + (l1 * weight.abs() - held * weight)).sum())
    # R* is infinite past |v| = l1. So mix q with the true labels, which have v = 0 and whose gap is J itself.
    mix = l1 / max(float(v.abs().max()), l1)
    return mix * (chi2 + float((l1 * weight.abs() - v * weight).sum())) + (1 - mix) * point.value


@dataclass(frozen=True)
class _Dual:
    problem: Problem
    point: Point
    share: float

    def newton_step(self, hessian: HessianEstimate, gradient: Tensor, enough: float) -> tuple[Tensor, float]:
        """A step that cancels this gradient, and the bound that it should give.

        It is found by conjugate gradients on the moving rows' Hessian, with the solver's as preconditioner.
        Under L1 only the weights that are not 0 move, and those that the gradient would pull from 0.
        """
        problem, theta = self.problem, self.point.theta
        ridge, l1 = (
            self.share * problem.l2s,
            problem.l1s,
        )
        step, slope, chi2, bounds = torch.zeros_like(theta), gradient, 0.0, []
        free, direction, size, best = None, None, 1.0, step
        while True:
            bounds.append(penalty_gap(problem, self.point, hessian.centred(slope), chi2))
            best = step if bounds[-1] <= min(bounds) else best
            is_stuck = len(bounds) > _PATIENCE and not min(bounds[-_PATIENCE:]) < min(bounds[:-_PATIENCE]) / 2
            if bounds[-1] <= enough or not chi2 <= enough or is_stuck:
                break
            if not problem.objective.l1:
                residual, preconditioner = slope + ridge * step, hessian
            else:
                excess = problem.subgradient(theta, slope).abs()
                if free is None or (excess * ~free).max() > 2 * (excess * free).max():
                    free = (theta != 0) | (l1 == 0) | (excess > 0) | (False if free is None else free)
                    signs = theta.sign().where(theta != 0, -slope.sign())
                    preconditioner, direction = hessian.restricted(free), None
                residual = (slope + ridge * step + l1 * signs) * free
            solved = problem.centre_classes(preconditioner.solve(residual))
            last, size = size, dot(residual, solved)
            if not size > 0:
                break
            direction = -solved if direction is None else direction * (size / last) - solved
            change = self._gradient_change(direction)
            if not (bend := dot(direction, change + ridge * direction)) > 0:
                break
            step, slope = step.add(direction, alpha=size / bend), slope.add(change, alpha=size / bend)
            chi2 = dot(step, slope - gradient)
        return best, min(bounds)

    def moved(self, steps: list[Tensor]) -> tuple[Tensor, float, float]:
        """The gradient that the steps leave, their chi-squared, and the bound once the intercepts balance."""
        problem = self.problem
        balanced = (gradient, chi2, masses) = self._moved(steps, None)
        if problem.intercept and gradient[:, -1].any():
            shift = _balancing_shift(masses, gradient[:, -1])
            if not shift.clamp(min=0).max() - shift.clamp(max=0).min() <= _LONGEST_MOVE:
                return gradient, chi2, math.inf
            balanced = self._moved(steps, shift.to(problem.dtype))
        gap = penalty_gap(problem, self.point, *balanced[:2])
        return gradient, chi2, max(gap, 0.0) if math.isfinite(gap) else math.inf

    def _gradient_change(self, step: Tensor) -> Tensor:
        problem, operands = self.problem, self.problem.operands(step)
        (change,) = problem.rows.add_up(
            (problem.pulled(self._moves(block, logits, [operands])[0], block.x),)
            for block, logits in problem.logits(self.point.theta, self.share)
        )
        return problem.balanced(change)

    def _moved(self, steps: list[Tensor], shift: Tensor | None) -> tuple[Tensor, float, Tensor]:
        """The gradient that the moves leave, their chi-squared, and the intercepts' Hessian on these rows."""
        problem, operands = self.problem, [self.problem.operands(step) for step in steps]

        def share(block: Block, logits: Tensor) -> tuple[Tensor, ...]:
            moves, lengths = self._moves(block, logits, operands, _LONGEST_MOVE, shift)
            change, ones = problem.pulled(moves, block.x), moves.new_ones(len(moves), 1)
            masses = loss_hessian(problem.objective.likelihood, ones, logits, block.weight.to(ones.dtype))
            return change, (moves * lengths).sum().double(), masses.double()

        shares = (share(*pair) for pair in problem.logits(self.point.theta, self.share))
        change, chi2, masses = problem.rows.add_up(shares)
        gradient = self.point.gradient + problem.balanced(change)
        left = gradient + problem.l1s * self.point.theta.sign()
        forgiven = left.abs().minimum(self._allowance)
        return gradient - forgiven.where(left > 0, -forgiven), float(chi2), masses

    @cached_property
    def _allowance(self) -> Tensor:
        """(d + 1,) how much of each column's gradient is float64's rounding error, and counts as 0.

        The error of a few huge cells can exceed the slope of all the other rows. That does no harm only if
        those cells hold the weights of their columns in place, in every direction. Otherwise the allowance is
        below 0: what the sum may have lost is charged.
        """
        problem = self.problem
        if problem.dtype != torch.float64:
            return torch.zeros_like(problem.l2s)
        rounding = _ROUNDING * self._terms(1).amax(0)
        if dot(rounding, rounding) <= _ROUNDING * problem.objective.l2 * self.point.value:
            return rounding
        errors, small = self._terms(0).amax(0), self._terms(-0.5).amax(0)
        harmless = (
            _HIDDEN * errors * (errors / small).square()
        ).nan_to_num()  # a mean that ignores huge cells
        walls = (rounding > harmless).nonzero()[:, 0]
        if not len(walls) or self._are_held(walls):
            return rounding
        lost = rounding * (torch.finfo(torch.float64).eps / _ROUNDING)
        return rounding.minimum(harmless).where(lost <= harmless, -lost)

    def _terms(self, power: float) -> Tensor:
        """The gradient's sum with no cancelling, and with the cells that are not 0 raised to this power."""
        problem = self.problem

        def raised(x: Tensor) -> Tensor:
            return x.abs() if power == 1 else x.abs().pow_(power).masked_fill_(x == 0, 0)

        def share(block: Block, logits: Tensor) -> tuple[Tensor]:
            errors = closed_form.errors(problem.objective.likelihood, logits, block.target)
            x = (
                raised(block.x)
                if isinstance(block.x, Tensor)
                else replace(block.x, values=raised(block.x.values))
            )
            return (problem.pulled(errors.abs_() * block.weight[:, None], x),)

        (terms,) = problem.rows.add_up(share(*pair) for pair in problem.logits(self.point.theta, self.share))
        return terms

    def _are_held(self, columns: Tensor) -> bool:
        """Whether the loss curves steeply in every direction of these columns' weights."""
        problem, likelihood = self.problem, self.problem.objective.likelihood
        if len(columns) * problem.rows.outputs > _MOST_WALLS:
            return False
        (matrix,) = problem.rows.add_up(
            (
                loss_hessian(
                    likelihood, dense(block.x.index_select(1, columns)), logits, block.weight, first=1
                ),
            )
            for block, logits in problem.logits(self.point.theta, self.share)
        )
        diagonal = matrix.diagonal().view(-1, len(columns))
        diagonal -= _RESOLVED * diagonal.amax(0)
        return not torch.linalg.cholesky_ex(matrix).info

    def _moves(
        self,
        block: Block,
        logits: Tensor,
        steps: list[Parameters],
        longest: float = math.inf,
        shift: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """(m, k) s_i (q_i - p_i), and how far the logits move: by the steps, cut short, then by `shift`."""
        likelihood, weight = self.problem.objective.likelihood, block.weight.to(logits.dtype)[:, None]
        each = [linear(block.x, *step) for step in steps]
        if logits.ndim == 1:
            lengths = reduce(torch.add, each)[:, None].clamp_(-longest, longest)
            lengths = lengths if shift is None else lengths + shift
            return weight * likelihood.variance(logits) * lengths, lengths
        # Measured from the likeliest class, a tiny probability's move keeps its digits.
        p = likelihood.probabilities(logits)
        likeliest = p.max(1, keepdim=True).indices
        lengths = reduce(torch.add, (one - one.gather(1, likeliest) for one in each)).clamp_(
            -longest, longest
        )
        lengths = lengths if shift is None else lengths + (shift - shift[likeliest])
        lengths -= (p * lengths).sum(1, keepdim=True)
        return weight * p * lengths, lengths


def _balancing_shift(masses: Tensor, imbalance: Tensor) -> Tensor:
    """Newton's step in the intercepts alone. Of many classes, the heaviest stays where it is."""
    masses, imbalance = masses.clone(), imbalance.clone()
    if len(masses) > 1:
        heaviest = masses.diagonal().argmax()
        masses[heaviest], imbalance[heaviest] = 0, 0
        masses[heaviest, heaviest] = 1
    shift: Tensor = -torch.linalg.solve_ex(masses, imbalance).result
    return shift
