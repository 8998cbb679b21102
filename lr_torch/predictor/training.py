"""From a `Dataset` to a fitted `Predictor`. It prints and writes nothing. Every process does all of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch

from lr_torch.data.dataset import Dataset, Examples
from lr_torch.fitting import FitResult, fit_rows, training_rows
from lr_torch.model import LogisticRegression
from lr_torch.predictor.predictor import Predictor
from lr_torch.rows.devices import with_float64
from lr_torch.rows.features import exceeds_float32
from lr_torch.rows.labelled import Rows
from lr_torch.rows.processes import Group
from lr_torch.solvers.exact.problem import far_offsets
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.progress import Progress, State
from lr_torch.summary.inference import summarise
from lr_torch.summary.options import SummaryOptions
from lr_torch.summary.text import Summary


class Fitted(NamedTuple):
    predictor: Predictor
    result: FitResult
    summary: Summary | None  # where the terms have names, or standard errors


@dataclass(frozen=True)
class Training:
    """A fit that is ready to start, so that its callback can be given the model and the rows."""

    dataset: Dataset
    options: FitOptions
    sets: dict[str, Rows]  # train, and test if there are test rows
    model: LogisticRegression

    @classmethod
    def of(cls, dataset: Dataset, options: FitOptions, device: torch.device, group: Group = None) -> Self:
        if options.solver != "sgd" or options.l2 == "cv" or exceeds_float32(dataset.train.x):
            device = with_float64(device)
        sets = _sets(dataset, device, group)
        return cls(dataset, options, sets, _new_model(sets["train"], options))

    def fit(
        self,
        summary_options: SummaryOptions,
        seed: int = 0,
        callback: Callable[[Progress], None] | None = None,
        resume: State | None = None,
    ) -> Fitted:
        model, rows = self.model, self.sets["train"]
        preparation, classes = self.dataset.preparation, self.dataset.classes
        has_summary = preparation.has_names or (self.options.unpenalised and self.options.solver == "exact")
        terms = preparation.terms if has_summary else None
        weighted = training_rows(
            model, rows.x, rows.y, rows.weight, self.options.class_weight, model.weight.device, rows.group
        )
        result = fit_rows(
            model, weighted, self.options, seed=seed, callback=callback, resume=resume, names=terms
        )
        summary = None
        if has_summary:
            summary = summarise(
                model,
                result,
                terms=terms,
                classes=classes.names,
                options=summary_options,
                rows=rows,
                filled_cells=preparation.filled_cells,
            )
        uncertainty = summary.uncertainty if summary else None
        return Fitted(Predictor(preparation, model, classes, uncertainty, result.converged), result, summary)


def _new_model(rows: Rows, options: FitOptions) -> LogisticRegression:
    """In float32, unless that would round the features or the exact optimum."""
    would_be_rounded = exceeds_float32(rows.x)
    if options.solver == "exact" and not would_be_rounded:
        # The solver centres a column that lies far from 0. The intercept must then cancel it, digit by digit.
        would_be_rounded = options.unpenalised or far_offsets(rows) is not None
    dtype = torch.float64 if would_be_rounded else torch.float32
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
