"""A run's coefficients, as coefficients.csv and as they are printed."""

from pathlib import Path

from lr_torch.report.spreadsheet import write_csv
from lr_torch.summary.text import Summary

# Standard errors are what a user asked for. A penalised fit's coefficients only accompany its scores.
_ROWS_WITH_ERRORS = 200
_ROWS_WITHOUT = 30


def write(path: Path, summary: Summary) -> None:
    """A coefficient with no finite estimate has empty cells."""
    write_csv(path, [summary.table])


def shown(summary: Summary) -> str:
    return summary.text(_ROWS_WITH_ERRORS if summary.uncertainty else _ROWS_WITHOUT) + "\n"
