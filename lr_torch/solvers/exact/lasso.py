"""The Newton step under an L1 penalty. It minimises the quadratic model

    m(z) = g . (z - theta) + (z - theta)' H (z - theta) / 2 + l1 * ||z||_1 - l1 * ||theta||_1

by an active-set method. While no weight changes sign, the L1 term is linear, and one solve over the weights
that are free to move finds the minimum. A weight that would cross zero stops at exactly zero instead.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lr_torch.solvers.exact.hessians.estimate import HessianEstimate
from lr_torch.solvers.exact.problem import Point, Problem
from lr_torch.solvers.newton.lbfgs import Pair, dot
from lr_torch.solvers.newton.line_search import Step

_MEMORY = 10
_MOST_ROUNDS = 40


@dataclass(frozen=True)
class _Hessian:
    """L-BFGS's matrix, written out: H = stiffness * H0 + sum_j sign_j v_j v_j'."""

    estimate: HessianEstimate
    stiffness: float
    vectors: Tensor  # (m, k, d + 1)
    signs: Tensor  # (m,)

    def times(self, steps: Tensor) -> Tensor:
        base, vectors = self.estimate.times(steps), self.vectors.flatten(1)
        return self.stiffness * base + ((steps.flatten(-2) @ vectors.T * self.signs) @ vectors).view_as(steps)

    def solve(self, gradient: Tensor, free: Tensor) -> Tensor:
        """H^-1 g over the free entries alone, by Woodbury's identity."""
        base = self.estimate.restricted(free)
        sides = torch.cat([gradient[None], self.vectors]) * free
        solved, vectors = base.solve(sides).flatten(1) / self.stiffness, sides[1:].flatten(1)
        amounts = torch.linalg.solve_ex(
            self.signs.diag() + vectors @ solved[1:].T, vectors @ solved[0]
        ).result
        return (solved[0] - amounts @ solved[1:]).view_as(gradient) * free


def _corrected(estimate: HessianEstimate, pairs: list[Pair], like: Tensor) -> _Hessian:
    hessian = _Hessian(estimate, 1.0, like.new_zeros(0, *like.shape), like.new_zeros(0))
    if pairs:
        stiffness = pairs[-1].product / dot(pairs[-1].step, hessian.times(pairs[-1].step))
        hessian = replace(hessian, stiffness=stiffness)
    for step, change, product in pairs:
        before = hessian.times(step)
        if (bend := dot(step, before)) > 0:
            vectors = torch.cat([hessian.vectors, before[None] / bend**0.5, change[None] / product**0.5])
            hessian = replace(
                hessian, vectors=vectors, signs=torch.cat([hessian.signs, like.new_tensor([-1, 1])])
            )
    return hessian


def most_entering(problem: Problem) -> int:
    """How many of a class's weights may leave zero at once. The rows can tell only so many apart."""
    return max(problem.rows.count // 8, 10)


def newton_step(
    problem: Problem, point: Point, estimate: HessianEstimate, pairs: list[Pair], rebuilds: int
) -> Step:
    """The step to near the model's minimum. Its gain counts what the model could still gain beyond it."""
    theta, value, gradient = point
    l1 = problem.l1s
    # Without L2 the Hessian is often singular. Damping that fades with the gradient keeps the moves finite.
    distance = float(_lone_gains(theta, gradient, l1, estimate).sum()) / value
    damped = replace(
        estimate, form=estimate.form.damped(0.1 * min(distance, 1) * 0.5 ** max(rebuilds - 5, 0))
    )
    hessian = _corrected(damped, pairs[-_MEMORY:], theta)

    target, slope = _minimum(theta, gradient, l1, hessian, most_entering(problem))
    step = problem.centre_classes(target - theta)
    growth = (step * theta.sign()).where(theta * target > 0, target.abs() - theta.abs())
    beyond = float(_lone_gains(target, slope, l1, estimate).sum())
    along = float((gradient * step + l1 * growth).sum())
    return Step(step, along, abs(along) / 2 + beyond)


def _lone_gains(z: Tensor, slope: Tensor, l1: Tensor, estimate: HessianEstimate) -> Tensor:
    """What each entry would gain by moving alone."""
    pull = (slope + l1 * z.sign()).where(z != 0, (slope.abs() - l1).clamp(min=0))
    return pull.square() / (2 * estimate.form.diagonal)


def _minimum(
    theta: Tensor, gradient: Tensor, l1: Tensor, hessian: _Hessian, entering: int
) -> tuple[Tensor, Tensor]:
    """A point near the model's minimum, and the slope of the model's smooth part there."""
    z, slope, gained = theta, gradient, 0.0
    settled = True  # whether z is the minimum over its free weights, so that others may leave zero
    for _ in range(_MOST_ROUNDS):
        if settled:
            waiting = _lone_gains(z, slope, l1, hessian.estimate) * (z == 0)
            if gained and float(waiting.sum()) < 0.1 * gained:
                break
            cut = waiting.topk(min(entering, z.shape[1]), dim=1).values[:, -1:]
            free = (z != 0) | (l1 == 0) | ((waiting > 0) & (waiting >= cut))
            signs = z.sign().where(z != 0, -slope.sign())
        move = -hessian.solve(slope + l1 * signs, free)
        against = (move * signs < 0) & (l1 > 0)
        if (stuck := against & (z == 0)).any():
            free, settled = free & ~stuck, False
            continue

        # Try the whole move, and the lengths at which the 1st, 2nd, 4th... weight reaches zero.
        reach = (-z / move).where(against, torch.inf)
        crossings = reach[reach < 1].sort().values
        lengths = torch.cat(
            [crossings[[2**i - 1 for i in range(len(crossings).bit_length())]], z.new_ones(1)]
        )
        trials = (z + lengths[:, None, None] * move).masked_fill(reach <= lengths[:, None, None], 0)
        bends = hessian.times(trials - z)
        changes = ((trials - z) * (slope + l1 * signs + bends / 2)).sum((1, 2))
        best = int(changes.argmin())
        change = float(changes[best])
        if not change < 0:
            break
        z, slope, gained = trials[best], slope + bends[best], gained - change
        if -change < 0.1 * gained:  # the next pass over the rows will do more than further rounds
            break
        free, settled = free & ((z != 0) | (l1 == 0)), len(crossings) == 0
    return z, slope
