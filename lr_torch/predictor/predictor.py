"""A model together with its preparation: from raw tables or pictures to the user's own labels."""

import re
import warnings
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lr_torch.data.dataset import Examples, Preparation
from lr_torch.data.labels import Classes, listed
from lr_torch.data.options import DataOptions
from lr_torch.data.sources import describe, restore
from lr_torch.errors import FitWarning, InputError
from lr_torch.metrics.scores import Assessment, assess, decide
from lr_torch.model import LogisticRegression
from lr_torch.rows.devices import choose_device, with_float64
from lr_torch.rows.features import Features, all_logits
from lr_torch.rows.labelled import Rows
from lr_torch.storage import load_with_metadata, save
from lr_torch.summary.options import SummaryOptions
from lr_torch.summary.uncertainty import Uncertainty
lazy from lr_torch.data import mnist
lazy from lr_torch.data.arrays import ArraysPreparation


@dataclass(frozen=True)
class Predictor:
    """A `source` is what the model was trained on, as a path or in memory: a table or a data frame,
    pictures, arrays or a LIBSVM file. Notes on how it was read, such as unseen categories, are warnings.
    """

    preparation: Preparation
    model: LogisticRegression
    classes: Classes
    uncertainty: Uncertainty | None = None  # of a fit that has standard errors
    converged: bool | None = None  # None after SGD, which does not test for the optimum
    reading: DataOptions = field(default_factory=DataOptions)  # what a table's file leaves open; not saved

    @property
    def labels(self) -> NDArray:
        """The classes, in the order of `predict_proba`'s columns. Whole numbers are integers, not text."""
        names = self.classes.names
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names)
        return np.array([int(name) for name in names]) if whole else np.array(names, dtype=object)

    def predict(self, source: Any, threshold: float = 0.5) -> NDArray:
        """(n,) labels."""
        return self.labels[decide(self.logits(_warned(self.read(source)).x), threshold).numpy()]

    def predict_proba(self, source: Any) -> NDArray:
        """(n, classes) probabilities."""
        return self.model.likelihood.probabilities(self.logits(_warned(self.read(source)).x)).numpy()

    def evaluate(self, source: Any, threshold: float = 0.5) -> dict[str, Any]:
        """The scores on a source that holds its labels."""
        return self.assess(_warned(self.read(source, labelled=True)), threshold).scores

    def intervals(self, source: Any, level: float = SummaryOptions.level) -> tuple[NDArray, NDArray]:
        """The lower and upper confidence limits of `predict_proba`, each (n, classes)."""
        return self.limits(_warned(self.read(source)), level)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the file that `load_predictor` reads."""
        metadata = {
            "classes": self.classes.to_json(),
            "preparation": describe(self.preparation),
            "converged": self.converged,
            "uncertainty": self.uncertainty and self.uncertainty.to_json(),
        }
        save(self.model, path, metadata)

    def read(self, source: Any, labelled: bool = False) -> Examples:
        """The source's rows, prepared as the training rows were."""
        if isinstance(source, str | PathLike):
            source = Path(source)
            if not source.exists():
                raise InputError(f"There is no file or folder {source}.")
            if self.preparation.shape and self.preparation.shape == mnist.SHAPE and mnist.is_root(source):
                return mnist.read_test(source, self.classes)
        return self.preparation.read(source, self.classes if labelled else None, self.reading)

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
        device = self.model.weight.device
        rows = Rows.of(examples.x, examples.y, examples.weight, num_classes=len(self.classes), device=device)
        if rows.count == 0:
            raise InputError(f"The input has no rows of the classes {listed(self.classes.names)} to score.")
        if self.classes.rest and rows.class_totals[1] == 0:  # a respelt label cannot be refused here
            rest, positive = self.classes.names
            message = f"No row has the label {positive!r}, so all count as {rest!r}. Check their spelling."
            warnings.warn(message, stacklevel=2)
        return assess(self.model, rows, threshold)


def load_predictor(path: str | PathLike[str], device: str = "cpu", **reading: Any) -> Predictor:
    """The predictor in a run's folder or a model file. A bare `save(model)` file takes arrays.

    `reading` are keys of the config's `data` section that say how to read a table, such as `decimal`.
    """
    model, saved = load_with_metadata(path)
    # In float64, a row's result does not depend on the rows around it.
    model.to(with_float64(choose_device(device)), torch.float64)
    if "preparation" in saved:
        preparation = restore(saved["preparation"], saved["format_version"])
    else:
        preparation = ArraysPreparation(model.in_features)
    classes = _saved_classes(saved, model.num_classes, path)
    if saved.get("converged") is False:
        message = f"The fit in {path} did not reach an optimum, so its probabilities cannot be relied on."
        warnings.warn(message, FitWarning, stacklevel=2)
    uncertainty = Uncertainty.from_json(saved["uncertainty"], model) if saved.get("uncertainty") else None
    return Predictor(preparation, model, classes, uncertainty, saved.get("converged"), DataOptions(**reading))


def _saved_classes(saved: dict[str, Any], count: int, path: str | PathLike[str]) -> Classes:
    """A bare model's are 0, 1 and so on."""
    if "classes" not in saved:
        return Classes(tuple(map(str, range(count))))
    try:
        classes = Classes.from_json(saved["classes"])
        if not len({name for name in classes.names if isinstance(name, str)}) == len(classes) == count:
            raise TypeError(f"they are not {count} distinct names")
    except (LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged: its classes cannot be read ({error}).") from error
    return classes


def _warned(examples: Examples) -> Examples:
    for note in examples.notes:
        warnings.warn(note, stacklevel=3)
    return examples
