"""`Summary`, and how it prints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lr_torch.summary.uncertainty import Uncertainty

_LONGEST_NAME = 60
_STATISTICS = """\
Log-likelihood {log_likelihood:.4f}; deviance {deviance:.4f}; null deviance {null_deviance:.4f}
Likelihood-ratio test: chi-squared {lr_chi2:.4f} on {lr_df} df, p {p}
AIC {aic:.4f}; BIC {bic:.4f}; McFadden's R2 {mcfadden_r2:.4f}"""


@dataclass(frozen=True, repr=False)
class Summary:
    title: str
    table: dict[str, list[Any]]  # the columns of coefficients.csv. None where there is no finite estimate
    statistics: dict[str, float]  # of the fit as a whole; empty without standard errors
    notes: tuple[str, ...]
    level: float  # of the table's intervals
    uncertainty: Uncertainty | None

    def __repr__(self) -> str:
        return self.text()

    def text(self, most_rows: int | None = None) -> str:
        count = len(self.table["term"])
        lines = [self.title, *_table_lines(self.table, self.level, most_rows)]
        if most_rows is not None and count > most_rows:
            lines.append(f"... and {count - most_rows:,} more")
        return "\n".join([*lines, *_statistics_lines(self.statistics), *self.notes])


def _table_lines(table: Mapping[str, Sequence[Any]], level: float, most_rows: int | None) -> list[str]:
    share = f"{100 * level:g}%"
    headers = {
        "std_err": "std err",
        "ci_low": f"{share} low",
        "ci_high": f"{share} high",
        "odds_ratio": "odds ratio",
    }
    columns = []
    for key in ("class", "term", "coef", "std_err", "z", "p", "ci_low", "ci_high", "odds_ratio"):
        if key in table:
            cells = [headers.get(key, key), *(_cell(key, value) for value in table[key][:most_rows])]
            align = str.ljust if key in ("class", "term") else str.rjust
            width = max(map(len, cells))
            columns.append([align(cell, width) for cell in cells])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


def _cell(key: str, value: Any) -> str:
    if value is None:
        return "no finite estimate" if key == "coef" else ""
    if isinstance(value, str):
        name = " ".join(value.split())
        return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 23]}...{name[-20:]}"
    if key == "p":
        return _p_value(value)
    return format(value, {"z": ".2f", "coef": "#.6g", "std_err": "#.6g"}.get(key, "#.4g")).rstrip(".")


def _p_value(p: float) -> str:
    return "<1e-300" if p < 1e-300 else f"{p:#.3g}"


def _statistics_lines(figures: Mapping[str, float]) -> list[str]:
    if "log_likelihood" not in figures:
        return []
    return _STATISTICS.format(**figures, p=_p_value(figures["lr_p"])).splitlines()
