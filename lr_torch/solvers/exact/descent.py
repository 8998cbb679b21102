"""The exact solver's decisions: when to rebuild the Hessian, when to try the proof, and when to use float64.

Each iteration is one pass over the rows. The gain that Newton's step predicts is only an estimate, so it
never ends a fit. It says when the proof is worth trying, and the fit goes on until that holds.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.solvers.exact import lasso
from lr_torch.solvers.exact.gap import duality_gap, penalty_gap
from lr_torch.solvers.exact.hessians.choose import FLOAT32_EIGENVALUE, estimate_hessian
from lr_torch.solvers.exact.hessians.estimate import HessianEstimate
from lr_torch.solvers.exact.problem import Point, Problem
from lr_torch.solvers.newton.lbfgs import Pair, dot
from lr_torch.solvers.newton.line_search import Step
from lr_torch.solvers.newton.minimise import Method, minimise
from lr_torch.solvers.progress import Progress, Solution, State, Steps, Stop

# All of these are relative to J.
_FLOAT32_REACH = 1e-10  # the least gain that float32 products are asked to find. A gap includes it
_NEWTON_REACH = 1e-11  # from here, one step with the true Hessian leaves only rounding error
_FLOAT64_REACH = 1e-18

_SEPARATED = 1e-10  # a mean loss that only separated classes reach
_SAMPLE = 0.1  # the share of the rows that the proof first tries to move
_PROOF_FACTOR = 50  # its bound is then about 20 times the predicted gain, so it waits for this much margin
_NEARLY = 30  # a plain bound within this factor of the tolerance needs fewer passes than a Newton step would


@dataclass(frozen=True)
class Goal:
    tolerance: float
    max_iter: int
    polish: bool = False  # go on to float64's rounding level
    prove: bool = True  # a mere start for another fit needs no proof


@dataclass(frozen=True)
class Start:
    """Where the loop starts or resumes. A rebuild of the Hessian derives everything else afresh."""

    theta: Tensor
    iteration: int = 0
    rebuilds: int = 0
    precise: bool = False  # whether the Hessian has needed float64
    in_float64: bool = False  # whether the products have
    hessian: HessianEstimate | None = None  # that of a similar problem, to try first

    def state(self) -> State:
        counts = [self.iteration, self.rebuilds, self.precise, self.in_float64]
        return {"theta": self.theta, "counts": torch.tensor(counts)}

    @classmethod
    def restore(cls, state: State, problem: Problem) -> Start:
        theta = state["theta"].to(problem.rows.device)
        if problem.used is not None and theta.shape[1] == len(problem.used) + problem.intercept:
            theta = theta[:, torch.nn.functional.pad(problem.used, (0, int(problem.intercept)), value=True)]
        return cls(theta, *state["counts"].tolist())


def descend(problem: Problem, start: Start, goal: Goal) -> Steps[tuple[Solution, Descent]]:
    """Minimise J, in float32 products for as long as they will do. However it ends, it gives a true gap."""
    descent = Descent(problem.in_float64() if start.in_float64 else problem, start, goal)
    solution = yield from minimise(descent, start.iteration, goal.max_iter)
    if descent.problem.dtype != torch.float64 and solution.stop in (Stop.NEEDS_FLOAT64, Stop.ROUNDING):
        start = replace(descent.start(solution.steps), in_float64=True, hessian=descent.hessian)
        return (yield from descend(problem, start, goal))
    if goal.prove and solution.stop is not Stop.OPTIMUM and descent.hessian is not None:
        descent.prove(descent.hessian, share=1.0, is_last=True)
    stop = Stop.OPTIMUM if descent.gap <= goal.tolerance * solution.value else solution.stop
    return replace(solution, stop=stop, gap=min(descent.gap, solution.value)), descent  # no J is below 0


class Descent(Method[Point, HessianEstimate]):
    def __init__(self, problem: Problem, start: Start, goal: Goal) -> None:
        self.problem, self.goal, self.rebuilds, self.precise = problem, goal, start.rebuilds, start.precise
        self.point, self.hessian = problem.at(start.theta), start.hessian
        self.is_rough = problem.dtype != torch.float64
        self.gap = math.inf  # of `point`
        self.last_step = torch.zeros_like(start.theta)
        self._gains: list[float] = []  # relative to J, at each step with this Hessian
        self._caution = 1.0  # how much nearer than usual the optimum must look before the next proof

    def at(self, theta: Tensor) -> Point:
        return self.problem.at(theta)

    def hessian_at(self, point: Point) -> HessianEstimate | None:
        hessian = None
        if math.isfinite(point.value) and point.gradient.isfinite().all():
            hessian = estimate_hessian(self.problem, point, self.rebuilds, self.precise)
        if hessian is None or (hessian.sizes is not None and not hessian.sizes.isfinite().all()):
            self.problem.rows.require_finite()
            if self.is_rough:
                return None
            raise InputError("x holds numbers so large that their squares overflow. Rescale those columns.")
        self.rebuilds, self._gains, self._caution = self.rebuilds + 1, [], 1.0
        self.precise |= hessian.least_eigenvalue < FLOAT32_EIGENVALUE
        return hessian

    def step(self, hessian: HessianEstimate, pairs: list[Pair]) -> Step:
        if self.problem.objective.l1:
            return lasso.newton_step(self.problem, self.point, hessian, pairs, self.rebuilds)
        step = super().step(hessian, pairs)
        return step._replace(vector=self.problem.centre_classes(step.vector))

    def slope(self, point: Point, vector: Tensor) -> float:
        """On arriving at the point, where a weight may have just reached 0."""
        signs = point.theta.sign().where(point.theta != 0, -vector.sign())
        return dot(point.gradient + self.problem.l1s * signs, vector)

    def stop(self, hessian: HessianEstimate, step: Step) -> Stop | None:
        goal, value = self.goal, self.point.value
        self._gains.append(gain := max(step.gain / max(value, 1e-300), 1e-300))
        self.gap, self.last_step = math.inf, step.vector
        if self.is_rough and hessian.needs_float64(self.point.theta, self.problem.objective.l1):
            return Stop.NEEDS_FLOAT64
        if value < _SEPARATED and not (self.problem.objective.l2 or self.problem.objective.l1):
            return Stop.SEPARATED
        aim = goal.tolerance / _PROOF_FACTOR
        if goal.polish:
            aim = min(aim, _NEWTON_REACH if hessian.is_exact else _FLOAT64_REACH)
        is_near = gain * self._caution <= aim
        if not goal.prove and is_near:
            return Stop.OPTIMUM
        if goal.prove and not (goal.polish or self.problem.is_small):
            plain = self._plain_bound(hessian) * self._caution / (goal.tolerance * value or 1e-300)
            is_near = plain < 1 or (is_near and (plain > _NEARLY or gain < aim / _NEARLY**2))
        if goal.prove and is_near:
            # A sample could miss the huge cells, whose rounding error the proof must count.
            needs_all = self.problem.is_small or hessian.is_exact or hessian.is_swamped(torch.float64)
            shares = (1.0,) if needs_all else (_SAMPLE, 1.0)
            if any(self.prove(hessian, share) for share in shares):
                return Stop.OPTIMUM
            self._caution *= _NEARLY
            self.hessian = None if len(self._gains) > 1 else hessian
        if self.is_rough and gain < _FLOAT32_REACH and (is_near or goal.tolerance < 100 * _FLOAT32_REACH):
            return Stop.NEEDS_FLOAT64
        if self._is_stale(hessian, aim):
            self.hessian = None
        return None

    def prove(self, hessian: HessianEstimate, share: float, is_last: bool = False) -> bool:
        value, rounding = (
            self.point.value,
            _FLOAT32_REACH if self.is_rough else torch.finfo(torch.float64).eps,
        )
        enough = self.goal.tolerance * value
        # A fit that ends short of its goal still gets as close a bound as its predicted gain allows.
        aim = max(enough, _PROOF_FACTOR * value * self._gains[-1]) if is_last and self._gains else enough
        known = self.last_step if hessian.is_exact and not self.problem.objective.l1 else None
        gap = duality_gap(self.problem, self.point, hessian, aim, share, known) + rounding * value
        self.gap = min(self.gap, gap)
        return self.gap <= enough

    def progress(self, iteration: int) -> Progress:
        self.gap = math.inf
        state = self.start(iteration).state() if self.hessian is None else None
        parameters = partial(self.problem.parameters, self.point.theta)
        return Progress(iteration, self.point.value, parameters, self.problem.objective.l2, state=state)

    def start(self, iteration: int) -> Start:
        return Start(self.point.theta, iteration, self.rebuilds, self.precise, not self.is_rough)

    def _plain_bound(self, hessian: HessianEstimate) -> float:
        """About what the proof would give with no Newton step, for a little more than a tenth of a pass."""
        gradient, balancing = self.point.gradient, 0.0
        if hessian.mass is not None:
            balancing = dot(gradient[:, -1], gradient[:, -1] / hessian.mass) / _SAMPLE
        return 1.5 * penalty_gap(self.problem, self.point, hessian.centred(gradient), balancing)

    def _is_stale(self, hessian: HessianEstimate, aim: float) -> bool:
        """Once the iterations have cost about what a rebuild would, unless they will finish sooner."""
        gains = self._gains
        if hessian.is_exact or len(gains) < max(0.7 * hessian.cost, 2):
            return hessian.is_exact
        window = min(len(gains) - 1, 4)
        rate = math.log(gains[-1 - window] / gains[-1]) / window
        return math.log(gains[-1] / aim) > max(rate, 0) * (hessian.cost + 3)
