"""A run, from the data to the finished folder. Every process does all of it, except the writing."""

import warnings
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path

import torch

from lr_torch.cli import say
from lr_torch.config.settings import Config
from lr_torch.data.dataset import Dataset, Examples
from lr_torch.errors import FitError, FitWarning, InputError
from lr_torch.fitting import fit
from lr_torch.gradient_check import check_gradients
from lr_torch.metrics import Assessment, assess, loss_and_error
from lr_torch.model import LogisticRegression
from lr_torch.options import FitOptions
from lr_torch.processes import Group
from lr_torch.report import console, results
from lr_torch.report.checkpoints import Checkpoint, read_checkpoint
from lr_torch.report.figures.choice import run_drawings, traced_weights
from lr_torch.report.figures.drawing import Step
from lr_torch.report.folder import CHECKPOINT_FILE
from lr_torch.report.painter import Paint
from lr_torch.report.recorder import Recorder
from lr_torch.rows import Rows
from lr_torch.solvers.progress import Progress
from lr_torch.torchrun import from_first

SMALL_PASS = 2**23  # multiplications in a pass over the rows that takes a few milliseconds
SMALL_FIT_STEPS = 64


def train(
    config: Config, dataset: Dataset, device: torch.device, group: Group, folder: Path | None, paint: Paint
) -> None:
    """`folder` is None in every process but the one that writes."""
    config = replace(config, device=device.type if group else str(device))
    sets = _sets(dataset, device, group)
    rows = sets["train"]
    is_wide_type = rows.x.dtype.itemsize == 8 or rows.x.dtype == torch.int32  # float32 would round these
    dtype = torch.float64 if is_wide_type and device.type != "mps" else torch.float32
    model = LogisticRegression(rows.width, rows.num_classes, device=device, dtype=dtype)
    if folder:
        for line in (*dataset.train.notes, *(dataset.test.notes if dataset.test else ())):
            say(line)
        say(console.data_line(sets, dataset.classes))
    start = from_first(_start(folder, dataset, rows) if folder else None, group)
    first_error = start.first_gradient_error
    multiplications = int(rows.sum(torch.tensor(rows.x.numel() * rows.outputs)))
    tested = "test" if "test" in sets else "train"

    def on_progress(progress: Progress) -> None:
        nonlocal first_error
        if progress.step == 0:
            first_error = _gradient_error(model, rows, progress.l2, config.fit.l1)
            if recorder:
                recorder.begin(progress, first_error)
        step = curves = None
        if _is_scored(progress.step, config.fit, multiplications):
            step = _step(progress.step, model, {name: loss_and_error(model, of) for name, of in sets.items()})
        if _has_curves(progress.step, config.fit):
            curves = assess(model, sets[tested])
        if recorder:
            recorder.record(progress, step, curves)

    with Recorder(folder, config, dataset, model, start) if folder else nullcontext() as recorder:
        terms = getattr(dataset.preparation, "terms", None)
        with warnings.catch_warnings(action="ignore", category=FitWarning):  # it is raised below
            result = fit(
                model,
                rows.x,
                rows.y,
                sample_weight=rows.weight,
                seed=config.seed,
                callback=on_progress,
                resume=start.state or None,
                group=group,
                names=terms and [term.name for term in terms],
                **asdict(config.fit),
            )
        errors = (first_error, _gradient_error(model, rows, result.l2, result.l1))
        assessments = {name: assess(model, of) for name, of in sets.items()}
        if recorder:
            last = len(result.history) - 1
            step = _step(last, model, {name: _loss_and_error(of) for name, of in assessments.items()})
            recorder.end(step, assessments, None if _has_curves(last, config.fit) else assessments[tested])
    if folder and recorder:
        step_name = console.step_name(config.fit)
        drawings = run_drawings(dataset, model, recorder.steps, result, assessments[tested], step_name)
        results.write(folder, dataset, model, results.metrics(result, assessments, errors), drawings, paint)
        if result.converged is False:
            raise FitError(result.message)


def _sets(dataset: Dataset, device: torch.device, group: Group) -> dict[str, Rows]:
    """The training rows, and the test rows if there are any."""

    def rows_of(examples: Examples) -> Rows:
        k = len(dataset.classes)
        return Rows.of(examples.x, examples.y, examples.weight, num_classes=k, device=device, group=group)

    train = rows_of(dataset.train)
    if dataset.test is None:
        return {"train": train}
    # Sets that differ only in their masks share one copy on the device.
    test = rows_of(replace(dataset.test, x=train.x) if dataset.test.x is dataset.train.x else dataset.test)
    return {"train": train, "test": test} if test.count else {"train": train}


def _start(folder: Path, dataset: Dataset, rows: Rows) -> Checkpoint:
    """The folder's checkpoint, or an empty one."""
    data = {"rows": rows.count, "features": rows.width, "classes": list(dataset.classes.names)}
    if not (folder / CHECKPOINT_FILE).exists():
        return Checkpoint({}, step=0, batches=0, steps=[], event_bytes=0, first_gradient_error=0.0, data=data)
    checkpoint = read_checkpoint(folder / CHECKPOINT_FILE)
    if checkpoint.data != data:
        raise InputError(f"The data have changed since {folder} began: then {checkpoint.data}, now {data}.")
    say(f"Resuming after step {checkpoint.step}.")
    return checkpoint


def _is_scored(step: int, options: FitOptions, multiplications: int) -> bool:
    """Scoring costs half an iteration of the exact solver, so a long or large fit is scored ever less."""
    if options.solver == "sgd" or (multiplications <= SMALL_PASS and step <= SMALL_FIT_STEPS):
        return True
    return step == 0 or step.bit_count() == 1


def _has_curves(step: int, options: FitOptions) -> bool:
    """Precision and recall need a sort. They are drawn after epochs 1, 2, 4, 8 and so on, and at the end."""
    return options.solver == "sgd" and step.bit_count() == 1


def _step(number: int, model: LogisticRegression, scores: dict[str, tuple[float, float]]) -> Step:
    losses = {name: loss for name, (loss, _) in scores.items()}
    return Step(number, losses, {name: error for name, (_, error) in scores.items()}, traced_weights(model))


def _loss_and_error(assessment: Assessment) -> tuple[float, float]:
    return assessment.scores["loss"], 1 - assessment.scores["accuracy"]


def _gradient_error(model: LogisticRegression, rows: Rows, l2: float, l1: float) -> float:
    """The worst over the processes. Each checks rows of its own share, if it has any."""
    error = 0.0
    if len(rows.x) and (rows.weight is None or rows.weight.any()):
        error = check_gradients(model, rows.x, rows.y, sample_weight=rows.weight, l2=l2, l1=l1)
    return float(rows.gather(torch.tensor([error], dtype=torch.float64)).max())
