"""A run, from the data to the finished folder. Every process does all of it, except the writing."""

import warnings
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path

import torch

from lr_torch.cli.command import say
from lr_torch.config.settings import Config
from lr_torch.data.dataset import Dataset, Examples
from lr_torch.data.feature_terms import terms_at
from lr_torch.errors import FitError, FitWarning, InputError
from lr_torch.fitting import fit
from lr_torch.metrics.scores import assess
from lr_torch.model import LogisticRegression
from lr_torch.objective import Penalty
from lr_torch.rows.devices import storable
from lr_torch.rows.labelled import Rows
from lr_torch.rows.processes import Group
from lr_torch.run import console, results
from lr_torch.run.checkpoints import Checkpoint, read_checkpoint
from lr_torch.run.folder import CHECKPOINT_FILE
from lr_torch.run.measure import Watcher
from lr_torch.run.painter import Paint
from lr_torch.run.record import Recorder
from lr_torch.run.results import Results
from lr_torch.run.torchrun import from_first
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.problem import Problem
from lr_torch.summary.inference import summarise


def train(
    config: Config,
    dataset: Dataset,
    device: torch.device,
    group: Group,
    folder: Path | None,
    paint: Paint | None,
) -> None:
    """`folder` and `paint` are None in every process but the one that writes."""
    config = replace(config, device=str(device) if group is None else device.type)
    sets = _sets(dataset, device, group)
    rows = sets["train"]
    model = _new_model(rows, config.fit)
    if folder:
        for line in (*dataset.train.notes, *(dataset.test.notes if dataset.test else ())):
            say(line)
        say(console.data_line(sets, dataset.classes))
        if unused := console.unused_line(config.fit):
            say(unused)
    start: Checkpoint = from_first(_start(folder, dataset, rows) if folder else None, group)
    has_terms = config.data.source == "table" or (config.fit.unpenalised and config.fit.solver == "exact")
    terms = terms_at(dataset.preparation, range(rows.width)) if has_terms else None

    with Recorder(folder, config, dataset, model, start) if folder else nullcontext() as recorder:
        watcher = Watcher(model, sets, config.fit, recorder, start.first_gradient_error)
        with warnings.catch_warnings(action="ignore", category=FitWarning):  # it becomes the error below
            result = fit(
                model,
                rows.x,
                rows.y,
                sample_weight=rows.weight,
                seed=config.seed,
                callback=watcher,
                resume=start.state or None,
                group=group,
                names=terms,
                **asdict(config.fit),
            )
        summary = None
        if terms:
            summary = summarise(
                model,
                result,
                terms=terms,
                classes=dataset.classes.names,
                options=config.summary,
                rows=rows,
                filled_cells=getattr(dataset.preparation, "filled_cells", 0),
            )
        assessments = {name: assess(model, scored) for name, scored in sets.items()}
        gradient_errors = (watcher.first_gradient_error, watcher.gradient_error(result.l2))
        finished = Results(model, result, assessments, gradient_errors, summary)
        watcher.end(finished)
    if folder and recorder and paint:
        results.write(finished, folder, config, dataset, recorder.steps, paint)
        if result.converged is False:  # only here, or torchrun would stop this process before it had written
            raise FitError(result.message)


def _new_model(rows: Rows, options: FitOptions) -> LogisticRegression:
    """In float32, unless that would round the features or the exact optimum."""
    would_be_rounded = rows.x.dtype.itemsize == 8 or rows.x.dtype == torch.int32
    if options.solver == "exact" and not would_be_rounded:
        # The solver centres a column that lies far from 0. The intercept must then cancel it, digit by digit.
        would_be_rounded = options.unpenalised or Problem.of(rows, Penalty(0, 0), True).centre is not None
    dtype = storable(torch.float64 if would_be_rounded else torch.float32, rows.device)
    return LogisticRegression(rows.width, rows.num_classes, device=rows.device, dtype=dtype)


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
