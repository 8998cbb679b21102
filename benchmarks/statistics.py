"""A fit with standard errors and the test for separation, against statsmodels' Logit."""

import argparse
from functools import partial

import numpy as np
import statsmodels.api as sm
import torch

from benchmarks.measure import best_time, duration, extra_memory, megabytes, print_table
from lr_torch import LogisticRegression, fit
from lr_torch.summary.inference import summarise


def ours(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The coefficients and their standard errors."""
    model = LogisticRegression(x.shape[1], dtype=torch.float64)
    table = summarise(model, fit(model, x, y, l2=0.0, init="zeros")).table
    return np.array([table["coef"], table["std_err"]])


def theirs(with_ones: np.ndarray, y: np.ndarray) -> np.ndarray:
    result = sm.Logit(y, with_ones).fit(disp=False)
    return np.array([result.params, result.bse])


def compare(name: str, x: np.ndarray, random: np.random.Generator) -> list[str]:
    log_odds = (x - x.mean(0)) @ (random.normal(size=x.shape[1]) / x.std(0)) / x.shape[1] ** 0.5
    y = (log_odds + random.logistic(size=len(x)) > 0).astype(float)
    calls = partial(ours, x, y), partial(theirs, np.c_[np.ones(len(x)), x], y)  # that copy is not counted
    answers: list[np.ndarray] = []
    memory = [extra_memory(lambda call=call: answers.append(call())) for call in calls]
    seconds = [best_time(call, budget=6.0) for call in calls]
    difference = (abs(answers[0] - answers[1]) / answers[1][1]).max()
    ratio = f"{seconds[1] / seconds[0]:.1f}x"
    return [name, *map(duration, seconds), ratio, *map(megabytes, memory), f"{difference:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=50)
    flags = parser.parse_args()
    random = np.random.default_rng(0)
    x = random.normal(size=(flags.rows, flags.columns))
    results = [compare("independent", x, random)]
    x += random.normal(size=(flags.rows, 1))
    x += random.uniform(0, 5, flags.columns)
    x *= np.logspace(-2, 3, flags.columns)
    results.append(compare("correlated, unscaled", x, random))
    header = [f"{flags.rows:,} x {flags.columns}", "lr_torch", "statsmodels", "speed-up"]
    header += ["extra memory", "statsmodels' extra memory", "largest difference, in standard errors"]
    print_table(header, results)


if __name__ == "__main__":
    main()
