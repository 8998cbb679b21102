"""What a finished run leaves in its folder."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lr_torch.config.settings import Config
from lr_torch.data.dataset import Dataset
from lr_torch.fitting import FitResult
from lr_torch.metrics.scores import Assessment
from lr_torch.predictor.predictor import Predictor
from lr_torch.report.figures.canvas import write_figures
from lr_torch.report.figures.choice import run_figures
from lr_torch.report.figures.learning import Step
from lr_torch.report.terminal import printable
from lr_torch.run import console
from lr_torch.run.folder import CHECKPOINT_FILE, COEFFICIENTS_FILE, FIGURES_FOLDER, METRICS_FILE
from lr_torch.storage import MODEL_FILE, write_atomically
from lr_torch.summary.text import Summary
lazy from lr_torch.report.spreadsheet import write_csv

# Standard errors are what a user asked for. A penalised fit's coefficients only accompany its scores.
_TERMS_WITH_ERRORS = 200
_TERMS_WITHOUT = 30


@dataclass(frozen=True)
class RunResults:
    predictor: Predictor
    fit: FitResult
    assessments: dict[str, Assessment]  # of train, and then of test if there is one
    gradient_errors: tuple[float, float]  # at the first and the last weights
    summary: Summary | None

    @property
    def headline(self) -> Assessment:
        return self.assessments.get("test", self.assessments["train"])

    @property
    def last_step(self) -> int:
        return len(self.fit.history) - 1

    def metrics(self) -> dict[str, Any]:
        first, last = self.gradient_errors
        metrics = {
            **{name: assessment.scores for name, assessment in self.assessments.items()},
            "gradient_check": {"max_relative_error": max(first, last), "first": first, "last": last},
            "converged": self.fit.converged,
            "message": self.fit.message,
            "steps": self.last_step,
            "objective": self.fit.objective,
            "gap": self.fit.gap,
            "l2": self.fit.l2,
            "l1": self.fit.l1,
            "statistics": (self.summary and self.summary.statistics) or None,
        }
        return {key: value for key, value in metrics.items() if value is not None}


def write(results: RunResults, folder: Path, config: Config, dataset: Dataset, steps: Sequence[Step]) -> None:
    """The metrics go last: they mark the run as finished. Until then `--resume` writes it all again."""
    predictor, summary, metrics = results.predictor, results.summary, results.metrics()
    predictor.save(folder / MODEL_FILE)
    if summary:
        write_csv(folder / COEFFICIENTS_FILE, [summary.table])
    figures = run_figures(
        dataset, predictor, steps, results.fit, results.headline, console.step_name(config.fit)
    )
    write_figures(figures, folder / FIGURES_FOLDER, "lr-torch train")
    write_atomically(folder / METRICS_FILE, json.dumps(metrics, indent=2) + "\n")
    (folder / CHECKPOINT_FILE).unlink(missing_ok=True)

    if summary:
        print(
            printable(summary.text(_TERMS_WITH_ERRORS if summary.uncertainty else _TERMS_WITHOUT)), end="\n\n"
        )
    print(printable(console.closing_summary(metrics, folder)))
