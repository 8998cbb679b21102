"""What a finished run leaves in its folder."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lr_torch.cli.command import printable
from lr_torch.config.settings import Config
from lr_torch.data.dataset import Dataset
from lr_torch.data.sources import describe
from lr_torch.fitting import FitResult
from lr_torch.metrics.scores import Assessment
from lr_torch.model import LogisticRegression
from lr_torch.report.figures.choice import run_drawings
from lr_torch.report.figures.drawing import Step
from lr_torch.run import console
from lr_torch.run.folder import CHECKPOINT_FILE, COEFFICIENTS_FILE, FIGURES_FOLDER, METRICS_FILE
from lr_torch.run.painter import Paint
from lr_torch.storage import MODEL_FILE, save, write_atomically
from lr_torch.summary.text import Summary
lazy from lr_torch.report import coefficients


@dataclass(frozen=True)
class Results:
    model: LogisticRegression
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
            "l2": self.fit.l2,
            "l1": self.fit.l1,
            "statistics": (self.summary and self.summary.statistics) or None,
        }
        return {key: value for key, value in metrics.items() if value is not None}


def write(
    results: Results, folder: Path, config: Config, dataset: Dataset, steps: Sequence[Step], paint: Paint
) -> None:
    """The metrics go last: they mark the run as finished. Until then `--resume` writes it all again."""
    model, summary, metrics = results.model, results.summary, results.metrics()
    metadata = {
        "classes": dataset.classes.to_json(),
        "preparation": describe(dataset.preparation),
        "converged": results.fit.converged,
        "uncertainty": summary and summary.uncertainty and summary.uncertainty.to_json(),
    }
    save(model, folder / MODEL_FILE, metadata)
    if summary:
        coefficients.write(folder / COEFFICIENTS_FILE, summary)
    drawings = run_drawings(
        dataset, model, steps, results.fit, results.headline, console.step_name(config.fit)
    )
    paint(drawings, folder / FIGURES_FOLDER)
    write_atomically(folder / METRICS_FILE, json.dumps(metrics, indent=2) + "\n")
    (folder / CHECKPOINT_FILE).unlink(missing_ok=True)

    if summary:
        print(printable(coefficients.shown(summary)))
    print(printable(console.closing_summary(metrics, folder)))
