"""A last check before stopping, for columns that hold a few huge entries, such as 99999999 for "unknown".

While such a row's probability is short of 0 or 1, it supplies nearly all of its column's curvature. Newton's
step is then tiny and so is the gain that it predicts, although a longer step would leave the row behind and
gain a great deal. The column's gradient gives this away: it is large for the column's usual entries.
"""

from dataclasses import replace

import torch
from torch import Tensor

from lr_torch.rows.features import Features
from lr_torch.rows.products import weighted_sums
from lr_torch.solvers.problem import Point, Problem


def escape(problem: Problem, point: Point, tolerance: float) -> Point | None:
    """A clearly lower point, if a step sized for the columns' usual entries finds one."""
    width, l1, worthwhile = problem.rows.width, problem.penalty.l1, 0.1 * tolerance * point.value
    pull = point.gradient[:, :width]
    if l1:
        weight = point.theta[:, :width]
        pull = (pull + l1 * weight.sign()).where(weight != 0, pull - pull.clamp(-l1, l1))
    usual = _usual_sizes(problem)
    step = -pull / (point.value * usual.square() + problem.penalty.l2)  # mean(p (1 - p)) is at most J
    suspect = -step * pull > 100 * worthwhile
    if not suspect.any():
        return None
    # The huge rows inflate the gradient, so it gives the direction, and J alone judges the length.
    step = step.clamp(-1 / usual, 1 / usual).where(suspect, 0)
    step = problem.without_gauge(torch.nn.functional.pad(step, (0, int(problem.intercept))))
    for length in (1, 0.2, 0.04, 0.008, 0.0016):
        theta = point.theta.add(step, alpha=length)
        if point.value - problem.value(theta) > worthwhile:
            return problem.at(theta)
    return None


def _usual_sizes(problem: Problem) -> Tensor:
    """(1, d) the geometric mean of each column's entries other than 0, in a sample. NaN where it has none."""
    x, count = problem.rows.x, len(problem.rows.x)
    sample = problem.features(torch.arange(0, count, max(count // 32, 1), device=x.device))
    present = _with_entries(sample, (_entries(sample) != 0).to(problem.dtype))
    logs = _with_entries(sample, _entries(present).xlogy(_entries(sample).abs()))
    ones = _entries(sample).new_ones(len(sample), 1)
    totals, counts = problem.rows.add_up([(weighted_sums(ones, logs), weighted_sums(ones, present))])
    return (totals.double() / counts).exp()


def _entries(x: Features) -> Tensor:
    return x if isinstance(x, Tensor) else x.values


def _with_entries(x: Features, entries: Tensor) -> Features:
    return entries if isinstance(x, Tensor) else replace(x, values=entries)
