"""`Summary`, how it prints, and the sentences that say what its figures do and do not mean."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lr_torch.fitting import FitResult
from lr_torch.rows.labelled import Rows
from lr_torch.rows.terms import Term, listed_terms
from lr_torch.solvers.unpenalised.redundancy import redundancy_message
from lr_torch.solvers.unpenalised.solve import LikelihoodFit
from lr_torch.summary.options import SummaryOptions
from lr_torch.summary.uncertainty import Uncertainty

_LONGEST_NAME = 60
_MOST_REFERENCES = 20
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


def title(result: FitResult, classes: Sequence[str], rows: Rows | None) -> str:
    estimate = result.estimate
    if estimate is None:
        method = "Penalised fit" if result.l2 or result.l1 else "SGD fit"
    else:
        method = "Maximum likelihood" if estimate.firth_gain is None else "Firth's bias-reduced fit"
    count = estimate.rows if estimate else rows and rows.count
    compared = repr(classes[1]) if len(classes) == 2 else "each class"
    return f"{method}{f' on {count:,} rows' if count else ''}: log-odds of {compared} against {classes[0]!r}"


def notes(
    result: FitResult, terms: Sequence[Term], options: SummaryOptions, filled_cells: int
) -> tuple[str, ...]:
    lines = []
    if references := [term.name for term in terms if term.is_reference]:
        more = ", ..." * (len(references) > _MOST_REFERENCES)
        lines.append(f"Reference levels: {', '.join(references[:_MOST_REFERENCES])}{more}")
    if result.redundant:
        lines.append(redundancy_message(result.redundant, terms))
    if filled_cells:
        lines.append(
            f"Filled-in cells: {filled_cells:,}, treated as if observed. "
            "data.complete_cases: true leaves out their rows."
        )
    if result.estimate is not None and result.converged:
        return (*lines, *_about_errors(result.estimate, options))
    return (*lines, _why_no_errors(result, terms))


def _why_no_errors(result: FitResult, terms: Sequence[Term]) -> str:
    if result.separating:
        return (
            f"No p-values: the classes are separated by {listed_terms(result.separating, terms)}. "
            "With two classes, fit.firth: true gives them."
        )
    needs = {"fit.l2: 0": result.l2, "fit.l1: 0": result.l1, "fit.solver: exact": result.converged is None}
    if changes := " and ".join(change for change, is_needed in needs.items() if is_needed):
        reason = "the fit is penalised" if result.l2 or result.l1 else "SGD does not reach the optimum"
        return f"No p-values: {reason}. To get them, fit with {changes}."
    return f"No p-values: the fit did not converge. {result.message}"


def _about_errors(estimate: LikelihoodFit, options: SummaryOptions) -> Iterator[str]:
    scaled_by = "sampling weights" if options.weights == "sampling" else None
    scaled_by = "class weights" if estimate.class_weight is not None else scaled_by
    total = float(estimate.class_totals.sum())
    if estimate.firth_gain is not None:
        if scaled_by:
            yield f"No p-values: Firth's errors do not hold with {scaled_by}. To get them, fit without those."
            return
        yield "The errors and intervals are Wald's. The likelihood-ratio test uses the penalised likelihood."
        if options.robust:
            yield "summary.robust was not applied: sandwich errors are not defined for Firth's fit."
    elif scaled_by:
        yield f"Robust (sandwich, HC0) standard errors. With {scaled_by} there is no likelihood, test or AIC."
    elif options.robust:
        yield "Robust (sandwich, HC0) standard errors. The likelihood-ratio test is not robust."
    if not scaled_by and not math.isclose(total, estimate.rows):
        yield (
            f"Row weights count as frequencies: {total:,.10g} observations. "
            "For survey weights, set summary.weights: sampling."
        )
