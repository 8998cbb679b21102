"""The table that `predict` writes, a block of rows at a time, so that its size is no limit."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from lr_torch.data.dataset import Examples
from lr_torch.metrics.scores import decide
from lr_torch.predictor.predictor import Predictor
from lr_torch.rows.features import spans

CELLS_AT_ONCE = 2**19


def prediction_blocks(
    predictor: Predictor, examples: Examples, threshold: float = 0.5, level: float | None = None
) -> Iterator[dict[str, Any]]:
    """The input's ids, `prediction`, `p_LABEL` and, with a level, `ci_low_LABEL` and `ci_high_LABEL`."""
    names = predictor.classes.names
    for span in spans(len(examples.x), CELLS_AT_ONCE // len(names)):
        x = examples.x[span]
        logits = predictor.logits(x, span.start)
        columns = {"prediction": pl.Series(names).gather(decide(logits, threshold).numpy())}
        columns |= _by_class("p", names, predictor.model.likelihood.probabilities(logits).numpy())
        if level is not None:
            low, high = predictor.limits(examples, level, span)
            columns |= _by_class("ci_low", names, low) | _by_class("ci_high", names, high)
        yield with_ids(examples, span, columns)


def with_ids(examples: Examples, span: slice, columns: dict[str, Any]) -> dict[str, Any]:
    """The columns, after those that named these rows in the input."""
    headers = distinct_headers(examples.ids, columns)
    return dict(zip(headers, (values[span] for values in examples.ids.values()), strict=True)) | columns


def distinct_headers(theirs: Iterable[str], ours: Iterable[str]) -> list[str]:
    """The user's headers, with `input_` before any that would clash with one of ours."""
    headers, taken = [], set(ours)
    for header in theirs:
        while header in taken:
            header = f"input_{header}"
        headers.append(header)
        taken.add(header)
    return headers


def _by_class(prefix: str, names: Sequence[str], values: NDArray) -> dict[str, Any]:
    return {f"{prefix}_{name}": np.ascontiguousarray(values[:, c]) for c, name in enumerate(names)}
