"""A saved model together with its preparation: from raw tables or pictures to the user's own labels."""

import re
import warnings
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lr_torch.data.dataset import Examples
from lr_torch.data.labels import listed
from lr_torch.errors import FitWarning, InputError
from lr_torch.metrics.scores import Assessment, assess, decide
from lr_torch.model import LogisticRegression
from lr_torch.objective import probabilities
from lr_torch.predictor.reader import Reader, load_reader
from lr_torch.rows.devices import choose_device, storable
from lr_torch.rows.features import Features, all_logits
from lr_torch.rows.labelled import Rows
from lr_torch.storage import load_with_metadata
from lr_torch.summary.options import SummaryOptions
lazy from lr_torch.summary.uncertainty import Uncertainty


@dataclass(frozen=True)
class Predictor:
    """A `source` is what the model was trained on, as a path or in memory: a table or a data frame,
    pictures, arrays or a LIBSVM file. Notes on how it was read, such as unseen categories, are warnings.
    """

    model: LogisticRegression  # in float64, so that a row's result does not depend on the rows around it
    reader: Reader
    uncertainty: Uncertainty | None = None  # saved by a fit that has standard errors

    @property
    def labels(self) -> NDArray:
        """The classes, in the order of `predict_proba`'s columns. Whole numbers are integers, not text."""
        names = self.reader.classes.names
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names)
        return np.array([int(name) for name in names]) if whole else np.array(names, dtype=object)

    def predict(self, source: Any, threshold: float = 0.5) -> NDArray:
        """(n,) labels."""
        return self.labels[decide(self.logits(_warned(self.reader.read(source)).x), threshold).numpy()]

    def predict_proba(self, source: Any) -> NDArray:
        """(n, classes) probabilities."""
        return probabilities(self.logits(_warned(self.reader.read(source)).x)).numpy()

    def evaluate(self, source: Any, threshold: float = 0.5) -> dict[str, Any]:
        """The scores on a source that holds its labels."""
        return self.assess(_warned(self.reader.read(source, labelled=True)), threshold).scores

    def intervals(self, source: Any, level: float = SummaryOptions.level) -> tuple[NDArray, NDArray]:
        """The lower and upper confidence limits of `predict_proba`, each (n, classes)."""
        return self.limits(_warned(self.reader.read(source)), level)

    def limits(self, examples: Examples, level: float, span: slice = slice(None)) -> tuple[NDArray, NDArray]:
        """`intervals` for prepared rows. They are NaN for a row with a level that training never saw."""
        if self.uncertainty is None:
            raise InputError(
                "Confidence intervals need a model with standard errors, and this one has none. "
                "Train on a table with --fit.l2 0, or with --fit.firth true."
            )
        low, high = self.uncertainty.interval(self.model, examples.x[span], level)
        if examples.unseen is not None:
            low[examples.unseen[span]] = high[examples.unseen[span]] = torch.nan
        return low.numpy(), high.numpy()

    def logits(self, x: Features, first_row: int = 0) -> Tensor:
        """(n,) or (n, k) float64 on the CPU, for prepared rows. `first_row` is for the error message."""
        logits = all_logits(self.model, x).cpu().double()
        if not (finite := logits.isfinite()).all():
            row = first_row + int((~finite).nonzero()[0, 0]) + 1
            raise InputError(f"Row {row:,} holds NaN, an infinity or a number too large to use.")
        return logits

    def assess(self, examples: Examples, threshold: float = 0.5) -> Assessment:
        device = self.model.linear.weight.device
        rows = Rows.of(
            examples.x, examples.y, examples.weight, num_classes=len(self.reader.classes), device=device
        )
        if rows.count == 0:
            raise InputError(
                f"The input has no rows of the classes {listed(self.reader.classes.names)} to score."
            )
        if self.reader.classes.rest and rows.class_totals[1] == 0:  # a respelt label cannot be refused here
            rest, positive = self.reader.classes.names
            message = f"No row has the label {positive!r}, so all count as {rest!r}. Check their spelling."
            warnings.warn(message, stacklevel=2)
        return assess(self.model, rows, threshold)


def load_predictor(path: str | PathLike[str], device: str = "cpu", **reading: Any) -> Predictor:
    """The predictor in a run's folder or a model file. A bare `save(model)` file takes arrays.

    `reading` are keys of the config's `data` section that say how to read a table, such as `decimal`.
    """
    model, saved = load_with_metadata(path)
    where = choose_device(device)
    model.to(where, storable(torch.float64, where))
    reader = load_reader(path, **reading)
    if len(reader.classes) != model.num_classes:
        raise InputError(f"{path} is damaged: it does not name each of its {model.num_classes} classes.")
    if saved.get("converged") is False:
        message = f"The fit in {path} did not reach an optimum, so its probabilities cannot be relied on."
        warnings.warn(message, FitWarning, stacklevel=2)
    if not saved.get("uncertainty"):
        return Predictor(model, reader)

    return Predictor(model, reader, Uncertainty.from_json(saved["uncertainty"], model))


def _warned(examples: Examples) -> Examples:
    for note in examples.notes:
        warnings.warn(note, stacklevel=3)
    return examples
