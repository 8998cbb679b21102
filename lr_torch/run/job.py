"""A run, from the data to the finished folder. Every process does all of it, except the writing."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import torch

from lr_torch.config.settings import Config
from lr_torch.data import sources
from lr_torch.errors import FitError
from lr_torch.metrics.scores import assess
from lr_torch.predictor.training import Training
from lr_torch.report.terminal import say
from lr_torch.rows.processes import Group
from lr_torch.run import console, results
from lr_torch.run.checkpoints import Checkpoint, describe_data, starting_point
from lr_torch.run.measure import Watcher
from lr_torch.run.record import Recorder
from lr_torch.run.results import RunResults
from lr_torch.run.torchrun import from_first


def train(config: Config, device: torch.device, group: Group, folder: Path | None) -> None:
    """`folder` is None in every process but the one that writes."""
    config = replace(config, device=str(device) if group is None else device.type)
    dataset = sources.load(
        config.data, config.seed, config.fit.unpenalised, group, config.summary.weights == "sampling"
    )
    training = Training.of(dataset, config.fit, device, group)
    model, sets = training.model, training.sets
    if folder:
        for line in console.opening_lines(training):
            say(line)
    data = describe_data(dataset, sets["train"])
    start: Checkpoint = from_first(starting_point(folder, data, config) if folder else None, group)

    with Recorder(folder, config, dataset, model, start) if folder else nullcontext() as recorder:
        watcher = Watcher(model, sets, config.fit, recorder, start.first_gradient_error)
        predictor, result, summary = training.fit(config.summary, config.seed, watcher, start.state or None)
        assessments = {name: assess(model, rows) for name, rows in sets.items()}
        gradient_errors = (watcher.first_gradient_error, watcher.gradient_error(result.l2))
        finished = RunResults(predictor, result, assessments, gradient_errors, summary)
        watcher.end(finished.last_step, assessments, result.gap)
    if folder and recorder:
        results.write(finished, folder, config, dataset, recorder.steps)
        for failure in result.cv.failures if result.cv else ():
            say(f"Warning: {failure}")
        if result.converged is False:  # only here, or torchrun would stop this process before it had written
            raise FitError(result.message)
