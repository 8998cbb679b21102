"""Measures a fit as it goes. Every process measures, and the one with a `Recorder` writes it down."""

import torch

from lr_torch.gradient_check import check_gradients
from lr_torch.metrics.scores import Assessment, assess, loss_and_error
from lr_torch.model import LogisticRegression
from lr_torch.report.figures.learning import Step, traced_weights
from lr_torch.rows.labelled import Rows
from lr_torch.run.record import Recorder
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.progress import Progress

SMALL_PASS = 2**23  # multiplications in a pass over the rows that takes a few milliseconds
SMALL_FIT_STEPS = 64


class Watcher:
    """The callback of `fit`."""

    def __init__(
        self,
        model: LogisticRegression,
        sets: dict[str, Rows],
        options: FitOptions,
        recorder: Recorder | None,
        first_gradient_error: float,
    ) -> None:
        self.first_gradient_error = first_gradient_error  # a resumed run has it from its checkpoint
        self._model, self._sets, self._options, self._recorder = model, sets, options, recorder
        rows = sets["train"]
        self._is_small = int(rows.sum(torch.tensor(rows.x.numel() * rows.outputs))) <= SMALL_PASS

    def __call__(self, progress: Progress) -> None:
        if progress.step == 0:
            self.first_gradient_error = self.gradient_error(progress.l2)
            if self._recorder:
                self._recorder.begin(progress, self.first_gradient_error)
        step = curves = None
        if self._is_scored(progress.step):
            scores = {name: loss_and_error(self._model, rows) for name, rows in self._sets.items()}
            step = self._step(progress.step, scores)
        if self._has_curves(progress.step):
            curves = assess(self._model, self._sets.get("test", self._sets["train"]))
        if self._recorder:
            self._recorder.record(progress, step, curves)

    def end(self, number: int, assessments: dict[str, Assessment], gap: float | None) -> None:
        """Log the final scores, and whatever the last step skipped."""
        if self._recorder:
            scores = {
                name: (of.scores["loss"], 1 - of.scores["accuracy"]) for name, of in assessments.items()
            }
            step = None if self._is_scored(number) else self._step(number, scores)
            curves = None if self._has_curves(number) else assessments.get("test", assessments["train"])
            self._recorder.end(number, step, curves, assessments, gap)

    def gradient_error(self, l2: float) -> float:
        """The worst over the processes. Each checks rows of its own share, if it has any."""
        rows, error = self._sets["train"], 0.0
        if len(rows.x) and (rows.weight is None or rows.weight.any()):
            error = check_gradients(
                self._model, rows.x, rows.y, sample_weight=rows.weight, l2=l2, l1=self._options.l1
            )
        return float(rows.gather(torch.tensor([error], dtype=torch.float64)).max())

    def _is_scored(self, step: int) -> bool:
        """Scoring costs an iteration of the exact solver, so a large fit is scored at 0, 1, 4, 16, 64..."""
        if self._options.solver == "sgd" or (self._is_small and step <= SMALL_FIT_STEPS):
            return True
        return step == 0 or (step.bit_count() == 1 and step.bit_length() % 2 == 1)

    def _has_curves(self, step: int) -> bool:
        """Precision and recall need a sort. They are drawn after epochs 1, 2, 4, 8..., and at the end."""
        return self._options.solver == "sgd" and step.bit_count() == 1

    def _step(self, number: int, scores: dict[str, tuple[float, float]]) -> Step:
        losses, errors = ({name: pair[part] for name, pair in scores.items()} for part in (0, 1))
        return Step(number, losses, errors, traced_weights(self._model))
