"""The figure that explains one row or picture."""

import math
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from lr_torch.data.dataset import Examples, outcome, terms_at
from lr_torch.predictor.contributions import Explained, column_starts
from lr_torch.predictor.predictor import Predictor
from lr_torch.report.figures.drawing import Drawing
from lr_torch.report.figures.palette import amount, largest, probability, short
from lr_torch.rows.features import dense
from lr_torch.rows.terms import Term

MOST_COLUMNS = 20


def row_drawing(predictor: Predictor, examples: Examples, row: int, threshold: float = 0.5) -> Drawing:
    """`row` is counted from 0."""
    explained = Explained.of(predictor, examples, slice(row, row + 1), threshold)
    identity = next((str(values[row]) for values in examples.ids.values() if values[row] is not None), "")
    if shape := getattr(predictor.preparation, "shape", None):
        return _picture(explained, row + 1, identity, predictor.classes.names, shape)
    return _waterfall(explained, row + 1, identity, predictor)


def _picture(
    row: Explained, number: int, file: str, names: Sequence[str], shape: tuple[int, int, int]
) -> Drawing:
    others = np.delete(row.logits[0], row.output[0])
    data = {
        "x": dense(row.x)[0].double().numpy(),
        "weight": row.weight[row.output[0]],
        "bias": row.intercept[0],
        "rival": np.logaddexp.reduce(others) if len(others) else 0,
        "shape": shape,
        "name": names[row.subject[0]],
        "title": f"{short(file, 60) or f'Picture {number}'}: predicted {short(names[row.predicted[0]])}",
    }
    stem = re.sub(r"[^\w-]", "_", PurePosixPath(file).stem)[:50]
    return Drawing(f"picture_{number}_{stem}".rstrip("_") + ".png", "pictures.explanation", data)


def _waterfall(row: Explained, number: int, identity: str, reader: Predictor) -> Drawing:
    preparation, names = reader.preparation, reader.classes.names
    x = dense(row.x)[0].double().numpy()
    features = np.arange(len(x)) if preparation.has_names else np.flatnonzero(x)
    terms, x = terms_at(preparation, features), x[features]
    products, starts = x * row.weight[row.output[0], features], column_starts(terms).tolist()
    columns = list(map(slice, starts, [*starts[1:], None], strict=False))
    parts = np.array([products[column].sum() for column in columns])
    dates = {
        column.name for column in getattr(preparation, "columns", ()) if getattr(column, "is_date", False)
    }

    shown = largest(parts, MOST_COLUMNS)
    labels = ["intercept", *(_cell(terms[columns[c]], x[columns[c]], dates) for c in shown)]
    values = [row.intercept[0], *parts[shown]]
    if len(parts) > len(shown):
        labels.append(f"the other {len(parts) - len(shown):,}")
        values.append(np.delete(parts, shown).sum())
    subject, predicted = names[row.subject[0]], names[row.predicted[0]]
    which = f"Row {number:,} ({short(identity, 16)})" if identity else f"Row {number:,}"
    chance = f"p({short(subject, 16)}) {probability(row.probability[0])}"
    scale = "log-odds" if len(names) == 2 else "logit"
    data = {
        "labels": labels,
        "values": np.array(values),
        "title": f"{which}: predicted {short(predicted, 16)}, {chance}",
        "meaning": f"{scale} of {short(outcome(preparation, subject), 40)}",
    }
    return Drawing(f"row_{number}.png", "bars.contributions", data)


def _cell(terms: Sequence[Term], x: NDArray, dates: set[str]) -> str:
    """One column's cell as the user would write it, recovered from its features."""
    first, column = terms[0], short(terms[0].column, 22)
    if first.is_level:
        level = terms[int(x.argmax())].name.removeprefix(f"{first.column}=")
        return f"{column} = {level}" if x.max() == 1 else f"{column} (unseen category)"
    if x[1:].any():
        return f"{column} (missing)"
    value = float(x[0] * first.scale + first.centre)
    if first.column in dates:
        return f"{column} = {np.datetime64(round(value), 'D')}"
    if first.centre:  # undoing it in float32 leaves noise where there was a zero
        value = round(value, 5 - math.floor(math.log10(first.scale))) + 0.0
    return f"{column} = {amount(value)}"
