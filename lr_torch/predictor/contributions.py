"""Taking a prediction apart: logit = intercept + the sum over the features of weight * value.

A table's numbers are measured from their centre, and so are a category's indicators from the levels' shares.
So no contribution depends on the reference level, and the intercept is the logit of an average row.

With two classes the logit is the positive class's log-odds. With more it is the predicted class's logit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from lr_torch.data.dataset import Examples
from lr_torch.metrics.scores import decide
from lr_torch.predictor.predictions import CELLS_AT_ONCE, distinct_headers, with_ids
from lr_torch.predictor.predictor import Predictor
from lr_torch.rows.features import Features, spans
from lr_torch.rows.sparse import SparseRows
from lr_torch.rows.terms import Term


@dataclass(frozen=True)
class Explained:
    """Rows, each with the one logit that explains its prediction."""

    x: Features  # (m, d)
    weight: NDArray  # (outputs, d)
    logits: NDArray  # (m, outputs)
    output: NDArray  # (m,) which of them is explained
    subject: NDArray  # (m,) the class that it stands for
    probability: NDArray  # (m,) of that class
    intercept: NDArray  # (m,)
    shares: NDArray | None  # (d,) what a table's features are measured from
    predicted: NDArray  # (m,) class indices

    @classmethod
    def of(cls, predictor: Predictor, examples: Examples, span: slice, threshold: float) -> Self:
        x, model = examples.x[span], predictor.model
        weight, logits = model.weight.numpy(force=True), predictor.logits(x, span.start)
        predicted = decide(logits, threshold).numpy()
        output = predicted if len(weight) > 1 else np.zeros_like(predicted)
        subject = output if len(weight) > 1 else output + 1
        probability = model.likelihood.probabilities(logits).numpy()[np.arange(len(x)), subject]
        intercept = np.zeros(len(x)) if model.bias is None else model.bias.numpy(force=True)[output]
        shares = None
        if predictor.preparation.has_names:
            shares = np.array([term.share for term in predictor.preparation.terms])
            intercept = intercept + (weight @ shares)[output]
        logits = logits.reshape(len(x), len(weight))
        return cls(x, weight, logits.numpy(), output, subject, probability, intercept, shares, predicted)

    def entries(self, x: SparseRows) -> tuple[NDArray, NDArray, NDArray]:
        """The row, the feature and weight * value, of each stored entry."""
        stored = x.to_scipy().tocoo()
        return stored.row, stored.col, stored.data * self.weight[self.output[stored.row], stored.col]

    def sums(self, starts: NDArray) -> NDArray:
        """(m, len(starts)): weight * value, added up over the features from each start to the next."""
        if isinstance(self.x, SparseRows):
            row, feature, products = self.entries(self.x)
            sums = np.zeros((len(self.x), len(starts)))
            np.add.at(sums, (row, starts.searchsorted(feature, "right") - 1), products)
        else:
            weight = self.weight[self.output] if len(self.weight) > 1 else self.weight
            sums = np.add.reduceat(self.x.double().numpy() * weight, starts, axis=1)
        if self.shares is not None:
            sums -= np.add.reduceat(self.weight * self.shares, starts, axis=1)[self.output]
        return sums


def column_starts(terms: Sequence[Term]) -> NDArray:
    """The first feature of each of the user's columns. A column's features lie side by side."""
    return np.array([j for j, term in enumerate(terms) if j == 0 or term.column != terms[j - 1].column], int)


def contribution_blocks(
    predictor: Predictor, examples: Examples, threshold: float = 0.5
) -> Iterator[dict[str, Any]]:
    """The table that `explain` writes. In each row, the columns after `logit` add up to it.

    A table has one for each of its columns, and a picture one for all its pixels. Sparse arrays would
    become dense that way, so they get a line for each entry.
    """
    preparation, names = predictor.preparation, pl.Series(predictor.classes.names)
    by_entry = isinstance(examples.x, SparseRows) and not preparation.has_names
    if by_entry or preparation.shape:
        starts, headers = np.array([0]), ["pixels"]
    else:
        terms = preparation.terms
        starts = column_starts(terms)
        headers = [terms[start].column for start in starts.tolist()]

    cells = examples.x.numel() // max(len(examples.x), 1) + len(names)
    for span in spans(len(examples.x), max(4 * CELLS_AT_ONCE // cells, 1)):
        rows = Explained.of(predictor, examples, span, threshold)
        columns: dict[str, Any] = {
            "prediction": names.gather(rows.predicted),
            "explained_class": names.gather(rows.subject),
            "probability": rows.probability,
            "logit": rows.logits[np.arange(len(rows.x)), rows.output],
        }
        if by_entry and isinstance(rows.x, SparseRows):
            row, feature, products = rows.entries(rows.x)
            used, which = np.unique(feature, return_inverse=True)
            named = pl.Series(["intercept", *(preparation.terms[j].name for j in used.tolist())])
            row = np.append(np.arange(len(rows.x)), row)  # each row's intercept comes first
            order = row.argsort(kind="stable")
            yield {
                "row": span.start + row[order] + 1,
                **{header: values[row[order]] for header, values in columns.items()},
                "term": named.gather(np.append(np.zeros(len(rows.x), int), which + 1)[order]),
                "contribution": np.append(rows.intercept, products)[order],
            }
        else:
            columns["intercept"] = rows.intercept
            columns |= zip(distinct_headers(headers, columns), rows.sums(starts).T.copy(), strict=True)
            yield with_ids(examples, span, columns)
