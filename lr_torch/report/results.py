"""What a finished run leaves in its folder."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lr_torch.atomic import write_atomically
from lr_torch.cli import printable
from lr_torch.data.dataset import Dataset
from lr_torch.data.sources import describe
from lr_torch.file_format import MODEL_FILE
from lr_torch.fitting import FitResult
from lr_torch.metrics import Assessment
from lr_torch.model import LogisticRegression
from lr_torch.report import console
from lr_torch.report.figures.drawing import Drawing
from lr_torch.report.folder import CHECKPOINT_FILE, FIGURES_FOLDER, METRICS_FILE
from lr_torch.report.painter import Paint
from lr_torch.storage import save


def metrics(
    result: FitResult, assessments: Mapping[str, Assessment], gradient_errors: tuple[float, float]
) -> dict[str, Any]:
    first, last = gradient_errors
    return {
        **{name: assessment.scores for name, assessment in assessments.items()},
        "gradient_check": {"max_relative_error": max(first, last), "first": first, "last": last},
        **({} if result.converged is None else {"converged": result.converged}),
        "message": result.message,
        "objective": result.objective,
        "steps": len(result.history) - 1,
        "l2": result.l2,
        "l1": result.l1,
    }


def write(
    folder: Path,
    dataset: Dataset,
    model: LogisticRegression,
    metrics: Mapping[str, Any],
    drawings: Sequence[Drawing],
    paint: Paint,
) -> None:
    """The metrics go last: they mark the run as finished. Until then `--resume` writes it all again."""
    metadata = {"classes": dataset.classes.to_json(), "preparation": describe(dataset.preparation)}
    metadata["converged"] = metrics.get("converged")
    save(model, folder / MODEL_FILE, metadata)
    paint(drawings, folder / FIGURES_FOLDER)
    write_atomically(folder / METRICS_FILE, json.dumps(metrics, indent=2) + "\n")
    (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
    print(printable(console.closing_summary(metrics, folder)))
