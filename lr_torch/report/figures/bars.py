"""Figures with a line for each term: a model's coefficients, and one row's contributions."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from lr_torch.data.dataset import Preparation
from lr_torch.predictor.contributions import Explained, column_starts
from lr_torch.predictor.predictor import Predictor
from lr_torch.report.figures.canvas import (
    BLUE,
    RED,
    amount,
    as_array,
    largest,
    panel,
    probability,
    sheet,
    short,
    signed_colours,
    style,
)
from lr_torch.rows.features import dense
from lr_torch.rows.terms import Term

MOST_COLUMNS = 20
_LINE = 0.26  # inches


@style()
def coefficients(predictor: Predictor, redundant: Sequence[int]) -> Figure | None:
    """Against the reference level and the first class, as in coefficients.csv. None if no term is left.

    Numbers count per the scale that each label states, so that the bars can be compared.
    """
    preparation, names = predictor.preparation, predictor.classes.names
    weight = predictor.model.weight.numpy(force=True)
    # Of features without names there may be millions, nearly all with a weight of 0.
    features = np.arange(weight.shape[1]) if preparation.has_names else np.flatnonzero(weight.any(0))
    effects = (weight[:, features] if len(weight) == 1 else weight[1:, features] - weight[0, features]).T
    terms = preparation.terms if preparation.has_names else ()
    references = {term.column: j for j, term in enumerate(terms) if term.is_reference}
    levels = [j for j, term in enumerate(terms) if term.is_level]
    effects[levels] -= effects[[references[terms[j].column] for j in levels]]
    hidden = {*references.values(), *redundant}
    listed = np.flatnonzero(~np.isin(features, list(hidden)))
    if len(listed) == 0:
        return None
    shown, count = listed[largest(np.abs(effects[listed]).max(1))], weight.shape[1] - len(hidden)
    title = "Coefficients" if len(shown) == count else f"The {len(shown)} largest of {count:,} coefficients"
    labels = [_label(preparation.terms[j]) for j in features[shown]]
    if len(names) > 2:
        meaning = f"change in each class's log-odds against {short(names[0], 16)}"
        return _class_coefficients(labels, effects[shown], names[1:], title, meaning)
    figure, axes = _lines(labels, title, f"change in the log-odds of {_outcome(preparation, names[1])}")
    _bars(axes, effects[shown, 0], np.zeros(len(shown)))
    return figure


def _class_coefficients(
    labels: Sequence[str], values: NDArray, names: Sequence[str], title: str, meaning: str
) -> Figure:
    """`values` is (terms, classes)."""
    shown = range(0, len(names), -(-len(names) // 20))
    upright = len(names) <= 4 or max(map(len, names)) <= 2
    meaning += f"\nred is positive, blue negative; full colour is \u00b1{abs(values).max():.3g}"
    figure, axes = _lines(labels, title, meaning, bottom=0.85 if upright else 1.9)
    axes.imshow(signed_colours(values), aspect="auto")
    axes.set_xticks(shown, [short(names[index], 12) for index in shown], rotation=0 if upright else 90)
    if len(names) <= 9:
        for (term, column), value in np.ndenumerate(values):
            colour = "white" if abs(value) > 0.6 * abs(values).max() else "black"
            axes.text(column, term, f"{value:+.2f}", ha="center", va="center", size=9, color=colour)
    return figure


@style()
def contributions(row: Explained, predictor: Predictor, which: str) -> Figure:
    """A waterfall: each bar starts where the one above it ended, and the last shows where they all end."""
    preparation, names = predictor.preparation, predictor.classes.names
    x = as_array(dense(row.x)[0])
    features = np.arange(len(x)) if preparation.has_names else np.flatnonzero(x)
    terms, x = [preparation.terms[j] for j in features.tolist()], x[features]
    products = (x - [term.share for term in terms]) * row.weight[row.output[0], features]
    columns = [slice(*ends) for ends in pairwise([*column_starts(terms), len(terms)])]
    parts = np.array([products[column].sum() for column in columns])

    shown = largest(parts, MOST_COLUMNS)
    labels = ["intercept", *(_cell(terms[columns[c]], x[columns[c]]) for c in shown)]
    values = np.append(row.intercept[0], parts[shown])
    if len(parts) > len(shown):
        labels.append(f"the other {len(parts) - len(shown):,}")
        values = np.append(values, np.delete(parts, shown).sum())
    subject, predicted = names[row.subject[0]], names[row.predicted[0]]
    chance = f"p({short(subject, 16)}) {probability(row.probability[0])}"
    title = f"{which}: predicted {short(predicted, 16)}, {chance}"
    meaning = f"{'log-odds' if len(names) == 2 else 'logit'} of {_outcome(preparation, subject)}"
    figure, axes = _lines([*labels, "logit"], title, meaning)
    ends = values.cumsum()
    _bars(axes, np.append(values, ends[-1]), np.append(ends - values, 0))
    axes.vlines(ends, np.arange(len(ends)) - 0.4, np.arange(len(ends)) + 1.4, color="#555555", linewidth=0.6)
    axes.get_yticklabels()[-1].set_fontweight("bold")
    return figure


def _lines(labels: Sequence[str], title: str, meaning: str, bottom: float = 0.6) -> tuple[Figure, Axes]:
    labels = [short(label, 44) for label in labels]
    left, height = 0.4 + 0.085 * max(map(len, labels)), _LINE * max(len(labels), 3)
    figure = sheet(left + 5.7, bottom + height + 0.5)
    figure.suptitle(title, y=1 - 0.12 / figure.get_figheight(), size=11)
    axes = panel(figure, left, bottom, 5.4, height, xlabel=meaning, ylim=(len(labels) - 0.5, -0.5))
    axes.set_yticks(range(len(labels)), labels, size=9)
    return figure, axes


def _bars(axes: Axes, values: NDArray, starts: NDArray) -> None:
    bars = axes.barh(range(len(values)), values, left=starts, color=[RED if v > 0 else BLUE for v in values])
    axes.bar_label(bars, [f"{value:+.3g}" for value in values], size=8, padding=3)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(x=0.16)


def _label(term: Term) -> str:
    return term.name if term.scale == 1 else f"{short(term.name, 28)} (per {amount(term.scale)})"


def _outcome(preparation: Preparation, label: str) -> str:
    """A class in words. A table's `1` or `Yes` says little without the target's name."""
    return short(f"{preparation.target} = {label}" if preparation.target else label, 40)


def _cell(terms: Sequence[Term], x: NDArray) -> str:
    """One column's cell as the user would write it, recovered from its features."""
    name, column = terms[0].column, short(terms[0].column, 22)
    at = next((at for at, term in enumerate(terms) if term.name == name), None)
    if at is None:
        level = terms[int(x.argmax())].name.removeprefix(f"{name}=")
        return f"{column} = {level}" if x.max() == 1 else f"{column} (unseen category)"
    if x[at + 1 :].any():
        return f"{column} (missing)"
    number = terms[at]
    value = float(x[at] * number.scale + number.centre)
    if number.is_date:
        return f"{column} = {np.datetime64(round(value), 'D')}"
    if number.centre:  # undoing it in float32 leaves noise where there was a zero
        value = round(value, 5 - math.floor(math.log10(number.scale))) + 0.0
    return f"{column} = {amount(value)}"
