"""What a run prints: progress on standard error, and the closing summary."""

import math
import shlex
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lr_torch.data.labels import Classes, listed
from lr_torch.predictor.training import Training
from lr_torch.report.figures.learning import Step
from lr_torch.report.terminal import say
from lr_torch.rows.labelled import Rows
from lr_torch.solvers.options import FitOptions

MAX_LINES = 50
SGD_KEYS = ("lr", "epochs", "batch_size", "momentum", "lr_decay", "patience", "validation_fraction")


def step_name(options: FitOptions) -> str:
    return "epoch" if options.solver == "sgd" else "iteration"


def opening_lines(training: Training) -> Iterator[str]:
    """How the data were read, and what the user should know of the settings."""
    dataset, options = training.dataset, training.options
    yield from dataset.train.notes
    yield from dataset.test.notes if dataset.test else ()
    yield _data_line(training.sets, dataset.classes)
    # No error, so that one config serves both solvers.
    unused = [f"fit.{key}" for key in SGD_KEYS if getattr(options, key) != getattr(FitOptions, key)]
    if unused and options.solver != "sgd":
        yield f"The exact solver does not use {', '.join(unused)}. For SGD, set fit.solver: sgd."
    if options.class_weight is not None:
        yield "With fit.class_weight, the model's probabilities are not the population's."


def _data_line(sets: Mapping[str, Rows], classes: Classes) -> str:
    train = sets["train"]
    tested = f"{sets['test'].count:,}" if "test" in sets else "no"
    names = listed(classes.names) + (f" (positive{classes.order_note})" if len(classes) == 2 else "")
    where = str(train.device) + ("" if train.group is None else f", in {train.group.size()} processes")
    rows = f"{train.count:,} training and {tested} test rows"
    return f"{rows}, {train.width:,} features, classes {names}. On {where}."


def solver_line(options: FitOptions, l2: float) -> str:
    """`options` have their learning rate filled in."""
    penalty = "Firth's" if options.firth else f"l2 {l2:.6g}, l1 {options.l1:.6g}"
    chosen = " (l2 by cross-validation)" if options.l2 == "cv" else ""
    rate = f"lr {options.lr:.4g}" if options.lr else "a rate for each column"
    sgd = f"SGD, {rate}, batch size {options.batch_size}"
    return f"Solver: {sgd if options.solver == 'sgd' else 'exact'}. Penalty: {penalty}{chosen}."


class ProgressDisplay:
    """A bar on a terminal, and plain lines anywhere else."""

    def __init__(self, options: FitOptions, first_step: int) -> None:
        self._name = step_name(options)
        self._total = options.epochs if options.solver == "sgd" else None
        self._bar = None
        if sys.stderr.isatty():
            self._bar = tqdm(total=self._total, initial=first_step, unit=self._name, dynamic_ncols=True)

    def show(self, step: Step) -> None:
        parts = [f"{name} loss {step.loss[name]:.4g}, error {step.error[name]:.2%}" for name in step.loss]
        if self._bar is not None:
            self._bar.set_postfix_str(parts[-1], refresh=False)
            self._bar.update(step.step - self._bar.n)
        elif step.step == self._total or step.step % math.ceil((self._total or 1) / MAX_LINES) == 0:
            total = f"/{self._total}" if self._total else ""
            say(f"{self._name} {step.step}{total}: {'; '.join(parts)}")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def closing_summary(metrics: Mapping[str, Any], folder: Path) -> str:
    lines = [f"{'':5} {'rows':>11} {'loss':>10} {'accuracy':>9} {'baseline':>9} {'AUC':>7}"]
    for name in ("train", "test"):
        if scores := metrics.get(name):
            auc = "-" if scores["auc"] is None else f"{scores['auc']:.4f}"
            shares = f"{scores['accuracy']:9.2%} {scores['baseline_accuracy']:9.2%}"
            lines.append(f"{name:5} {scores['rows']:11,} {scores['loss']:10.4g} {shares} {auc:>7}")
    lines.append("The baseline is the accuracy of always guessing the commonest class.")
    if "gap" in metrics:
        objective, gap = metrics["objective"], metrics["gap"]
        lines.append(f"Gap: the objective, {objective:.6g}, is proved to be within {gap:.1e} of the optimum.")
    gradient_error = metrics["gradient_check"]["max_relative_error"]
    lines.append(f"Gradient check: autograd and the closed form agree to {gradient_error:.1e}.")
    return "\n".join([*lines, f"Run: {shown(folder)}", f"Watch: {watch_command(folder)}"])


def watch_command(folder: Path) -> str:
    return f"tensorboard --logdir {shown(folder)}"


def shown(folder: Path) -> str:
    """A path as it would be typed in the working folder."""
    return shlex.quote(
        (folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder).as_posix()
    )
