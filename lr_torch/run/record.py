"""Writes a run's progress as it happens: TensorBoard, the console and checkpoints."""

import math
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from lr_torch.config.settings import Config, to_yaml
from lr_torch.data.dataset import Dataset
from lr_torch.metrics.scores import Assessment
from lr_torch.model import LogisticRegression
from lr_torch.report.figures.choice import step_pictures
from lr_torch.report.figures.learning import Step
from lr_torch.report.terminal import say
from lr_torch.run import console, tensorboard
from lr_torch.run.checkpoints import Checkpoint, method_of, write_checkpoint
from lr_torch.run.folder import CHECKPOINT_FILE, CONFIG_FILE
from lr_torch.run.tensorboard import EventFile
from lr_torch.solvers.progress import Progress
from lr_torch.storage import write_atomically

CHECKPOINT_SHARE = 0.05  # of the run's time, at most
MAX_PICTURES = 100  # each costs more than a small epoch


class Recorder:
    """A context manager. If the fit is cut short, by Ctrl-C or an error, its last good state is saved."""

    def __init__(
        self, folder: Path, config: Config, dataset: Dataset, model: LogisticRegression, start: Checkpoint
    ) -> None:
        """`start` is what the run goes on from. A new run's has no state and no steps."""
        self.steps = list(start.steps)
        self._folder, self._config, self._model, self._latest = folder, config, model, start
        self._classes, self._pictures = dataset.classes.names, step_pictures(dataset)
        self._unsaved: Checkpoint | None = None
        self._next_save = 0.0
        self._opened = ExitStack()
        if start.state:
            self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_details: object) -> None:
        if kind is None:
            self._opened.close()
            return
        with suppress(OSError), self._opened:  # the first error is the one to report
            self._save()

    def begin(self, progress: Progress, gradient_error: float) -> None:
        """At step 0, when the fit has settled the defaults that follow from the data."""
        fit = self._config.fit
        fit = replace(fit, lr=progress.lr or fit.lr, l2="cv" if fit.l2 == "cv" else progress.l2)
        config = replace(self._config, fit=fit)
        # The checksums go first, since those defaults hold for these data only.
        self._latest = replace(self._latest, first_gradient_error=gradient_error, method=method_of(fit))
        write_checkpoint(self._latest, self._folder / CHECKPOINT_FILE)
        write_atomically(self._folder / CONFIG_FILE, to_yaml(config))
        say(console.solver_line(fit, progress.l2))
        self._open()
        tensorboard.log_settings(self._events, config, self._folder.name)

    def record(self, progress: Progress, step: Step | None, curves: Assessment | None) -> None:
        scalars = {"objective": progress.objective, "loss/validation": progress.validation_loss}
        tensorboard.log_scalars(self._events, scalars, progress.step)
        batches = self._latest.batches
        if progress.batch_losses is not None:
            tensorboard.log_batch_losses(self._events, progress.batch_losses, batches)
            batches += len(progress.batch_losses)
        self._log(progress.step, step, curves)
        self._latest = replace(
            self._latest, step=progress.step, batches=batches, event_bytes=self._events.flush()
        )
        if progress.state is not None:
            self._unsaved = replace(self._latest, state=progress.state, steps=list(self.steps))
            if time.monotonic() >= self._next_save:
                self._save()

    def end(
        self,
        number: int,
        step: Step | None,
        curves: Assessment | None,
        assessments: Mapping[str, Assessment],
        gap: float | None,
    ) -> None:
        self._log(number, step, curves)
        tensorboard.log_final_scores(self._events, assessments, gap, number)
        self._events.flush()
        self._display.close()

    def _open(self) -> None:
        say(f"Watch: {console.watch_command(self._folder)}")
        events = EventFile(self._folder, self._latest.event_bytes)
        self._events = self._opened.enter_context(closing(events))
        display = console.ProgressDisplay(self._config.fit, self._latest.step)
        self._display = self._opened.enter_context(closing(display))

    def _log(self, number: int, step: Step | None, curves: Assessment | None) -> None:
        if curves is not None:
            tensorboard.log_curves(self._events, curves, self._classes, number)
        if step is not None:
            self.steps.append(step)
            epochs = self._config.fit.epochs
            is_drawn = number == epochs or number % math.ceil(epochs / MAX_PICTURES) == 0
            pictures = {tag: draw(self._model) for tag, draw in self._pictures.items() if is_drawn}
            tensorboard.log_step(self._events, step, pictures)
            self._events.flush()
            self._display.show(step)

    def _save(self) -> None:
        if self._unsaved is None:
            return
        started = time.monotonic()
        self._events.sync()
        write_checkpoint(self._unsaved, self._folder / CHECKPOINT_FILE)
        self._unsaved = None
        self._next_save = started + (time.monotonic() - started) / CHECKPOINT_SHARE
