"""From a table to a `Dataset`: read it, split it, and learn each column from the training rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lr_torch.data.dataset import Dataset
from lr_torch.data.labels import LEFT_OUT, Classes, Label, counted, listed, spelling
from lr_torch.data.options import DataOptions
from lr_torch.data.table import overview, target
from lr_torch.data.table.columns import CategoryColumn, Column, NumberColumn, Reading
from lr_torch.data.table.dates import read_dates
from lr_torch.data.table.kinds import CountedRows, Kind, guess_kind
from lr_torch.data.table.levels import read_levels
from lr_torch.data.table.numbers import common_unit, read_numbers
from lr_torch.data.table.preparation import TablePreparation, in_any, in_parallel, missing_marks
from lr_torch.data.table.read import read_table
from lr_torch.data.table.read.cells import Cells, Missing, Table, find_column, find_columns
from lr_torch.errors import InputError
from lr_torch.rows.features import as_tensor
from lr_torch.rows.splits import are_counts, held_weight
from lr_torch.solvers.unpenalised.solve import MAX_COEFFICIENTS

MAX_LEVELS = 50_000


@dataclass(frozen=True)
class Roles:
    """What the options say about each column, in the table's own spelling of its name."""

    target: str
    weight: str | None
    candidates: list[str]  # may become features
    ids: list[str]
    categorical: list[str]
    numeric: list[str]
    reference: dict[str, Label]
    missing: dict[str, Missing]

    @classmethod
    def of(cls, table: Table, options: DataOptions) -> Self:
        if options.target is None:
            raise InputError(f"data.target must name the column to predict: {listed(table.names, 30)}.")
        target = find_column(table, options.target, "data.target")
        weight = None if options.weight is None else find_column(table, options.weight, "data.weight")
        features, drop, ids, categorical, numeric = (
            find_columns(table, getattr(options, key), f"data.{key}")
            for key in ("features", "drop", "ids", "categorical", "numeric")
        )
        if target in (*features, weight):
            raise InputError(f"The target {target!r} cannot also be in data.features or data.weight.")
        if both := set(categorical) & set(numeric):
            raise InputError(f"{min(both)!r} is in both data.categorical and data.numeric.")
        others = {target, *drop, *ids, *([] if weight in features else [weight])}
        candidates = [name for name in dict.fromkeys(features or table.names) if name not in others]
        given = (options.reference or {}).items()
        reference = {find_column(table, name, "data.reference"): level for name, level in given}
        missing = missing_marks(table, options)
        return cls(target, weight, candidates, ids, categorical, numeric, reference, missing)

    def cells(self, table: Table, name: str) -> Cells:
        cells = table[name]
        declared = name in self.categorical or (cells.is_categorical and name not in self.numeric)
        return replace(cells, missing=self.missing.get(name, Missing()), is_categorical=declared)


def load(
    options: DataOptions, seed: int, unpenalised: bool = False, sampling: bool = False, source: Any = None
) -> Dataset:
    """Read, split and encode `source`, a path or a data frame, or else `options.path`.

    An `unpenalised` fit gets float64, and by default every row. Whole-number weights count rows, unless they
    are `sampling` weights. Those are scaled to a mean of 1, so that their unit does not set the penalty.
    """
    table, roles = _read(options.path if source is None else source, options)
    with table.naming_encoding():
        table, classes, y, weight, counts = _labelled_rows(table, roles, options, sampling)
    train, test = _split(y, counts, options.held_out_fraction(unpenalised), seed)

    def parse(name: str) -> tuple[Kind, Reading | None]:
        cells = roles.cells(table, name)
        kind: Kind = "code" if cells.is_categorical else "number with unit"
        if not (cells.is_categorical or name in roles.numeric):
            kind = guess_kind(cells, train, may_be_id=table.has_header and not options.features)
        return kind, _parse(cells, kind, counts, options)

    results = in_parallel(parse, roles.candidates, len(y))
    kinds = {name: kind for name, (kind, _) in zip(roles.candidates, results, strict=True)}
    parsed = [reading for _, reading in results if reading]
    id_names = roles.ids + [name for name, kind in kinds.items() if kind in ("id", "repeated id")]
    ids = {name: table[name].text() for name in id_names}
    table = replace(table, columns=())  # the text takes more memory than the features will
    if options.complete_cases and parsed:
        complete = ~in_any(one.missing for one in parsed)
        train, test = train.where(complete), test.where(complete)
        table = table.noting(f"Left out {counted(np.count_nonzero(~complete), 'row')} with a missing cell.")
        if len(absent := np.setdiff1d(np.arange(len(classes)), y[train.index])):
            name = classes.names[absent[0]]
            raise InputError(f"data.complete_cases leaves no training row of the class {name!r}.")

    def weights(rows: CountedRows) -> np.ndarray | None:
        if weight is None or counts is not None:
            return rows.counts
        return weight[rows.index] / (weight[rows.index].mean() if sampling else 1)

    train_weight = weights(train)

    def learn(one: Reading) -> Reading | None:
        return _learn(one, train.index, train_weight, roles.reference.get(one.column.name), not unpenalised)

    with table.naming_encoding():
        learned = [one for one in in_parallel(learn, parsed, len(y)) if one]
    summary = overview.column_table(table, roles.target, roles.weight, classes, kinds, learned, train.index)
    _require_terms([one.column for one in learned], unpenalised, summary)
    preparation = TablePreparation(
        columns=tuple(one.column for one in learned),
        target=roles.target,
        missing_labels=roles.missing.get(roles.target, Missing()),
        weight=roles.weight,
        ids=tuple(ids),
        header=table.names,
        had_header=table.has_header,
        habits=table.habits,
        complete_cases=options.complete_cases,
        unpenalised=unpenalised,
        filled_cells=sum(int(one.missing[train.index].sum()) for one in learned),
    )

    held_out = None
    if options.test_path:
        own_options = replace(options, header_row=None, missing=None)
        held_out = preparation.read(options.test_path, classes, own_options)
    elif len(test.index):
        unseen = overview.unseen_notes(learned, test.index)
        held_out = preparation.examples(learned, test.index, y, weights(test), ids, unseen)
    merges = [line for one in parsed for line in one.notes]
    notes = [summary, *merges, *table.notes, *overview.warnings(learned, y, train)]
    examples = preparation.examples(learned, train.index, y, train_weight, ids, notes)
    return Dataset(examples, held_out, classes, preparation)


def _read(source: Any, options: DataOptions) -> tuple[Table, Roles]:
    if source is None:
        raise InputError("data.path must name the table.")
    named = [options.target, options.weight, *(options.features or ()), *(options.drop or ())]
    table = read_table(source, options, [spelling(name) for name in named if name is not None])
    with table.naming_encoding():
        return table.without_empty_rows(), Roles.of(table, options)


def _labelled_rows(
    table: Table, roles: Roles, options: DataOptions, sampling: bool
) -> tuple[Table, Classes, np.ndarray, np.ndarray | None, np.ndarray | None]:
    """The rows with some weight and a wanted label, the classes, y, the weights, and those if they count."""
    table, weight = target.example_rows(table, roles.target, roles.weight)
    counts = weight if weight is not None and not sampling and are_counts(weight) else None

    cells = roles.cells(table, roles.target)
    labels = target.distinct_labels(cells, not cells.is_categorical, counts)
    classes = target.choose_classes(cells, labels, counts, options, roles.reference.get(roles.target))
    y, notes = target.read_labels(cells, labels, classes, options.complete_cases, training=True)
    kept = y != LEFT_OUT
    weight, counts = (None if one is None else one[kept] for one in (weight, counts))
    lone = target.lone_class_notes(table.rows[kept], y[kept], counts, classes)
    return table.keep(kept).noting(*labels.merges, *notes, *lone), classes, y[kept], weight, counts


def _split(
    y: np.ndarray, counts: np.ndarray | None, fraction: float, seed: int
) -> tuple[CountedRows, CountedRows]:
    """The training rows and the test rows. A counted row may be in both."""
    weight = None if counts is None else as_tensor(counts)
    held = held_weight(as_tensor(y), weight, fraction, seed).numpy() if fraction else np.zeros(len(y), bool)
    every_row = np.arange(len(y))
    if counts is None:
        return CountedRows(every_row[~held]), CountedRows(every_row[held])
    train, test = (CountedRows(every_row, part).where(part > 0) for part in (counts - held, held))
    return train, test


def _parse(cells: Cells, kind: Kind, counts: np.ndarray | None, options: DataOptions) -> Reading | None:
    """All rows, read as this kind, under a column that is not yet fitted. None if the kind is left out."""
    name, marks = cells.name, cells.missing
    if kind in overview.UNUSED:
        return None
    if kind in ("category", "code"):
        found = read_levels(cells, kind == "category", counts, MAX_LEVELS)
        return Reading(
            CategoryColumn(name, marks, (*found.names,)), found.codes, found.missing(), found.merges
        )
    try:
        if kind == "date":
            dates = read_dates(cells, options.date_order, strict=options.date_order is not None)
            column = NumberColumn(name, marks, is_date=True, date_order=dates.order or options.date_order)
            return Reading(column, dates.values, np.isnan(dates.values))
        unit = common_unit(cells) if kind == "number with unit" else ""
        numbers = read_numbers(cells, unit, strict=options.decimal is not None)
    except InputError as error:
        raise InputError(f"{error} Or name the column in data.categorical or data.drop.") from None
    column = NumberColumn(name, marks, unit, "%" in numbers.signs, numbers.currency, numbers.mark)
    return Reading(column, numbers.values, np.isnan(numbers.values))


def _learn(
    parsed: Reading, train: np.ndarray, weight: np.ndarray | None, reference: Label | None, penalised: bool
) -> Reading | None:
    """None for a column that is the same in every training row. `weight` is that of the training rows."""
    column, seen = parsed.column, parsed.values[train]
    if isinstance(column, CategoryColumn):
        fitted = column.fitted(np.bincount(seen, weight, column.width), reference, penalised)
        codes = fitted.positions_of(column.levels)[parsed.values]
        return Reading(fitted, codes, parsed.missing) if fitted.width > 1 else None
    if reference is not None:
        raise InputError(f"data.reference: {column.name!r} is numbers. Name it in data.categorical too.")
    distinct, repeats = np.unique(seen, return_counts=True)  # the missing cells count as one value
    if len(distinct) < 2:
        return None
    totals = repeats if weight is None else np.bincount(distinct.searchsorted(seen), weight)
    known = ~np.isnan(distinct)
    column = column.fitted(distinct[known], totals[known], float(totals[~known].sum()), penalised)
    return parsed._replace(column=column, notes=overview.far_notes(column, distinct[known], totals[known]))


def _require_terms(columns: list[Column], unpenalised: bool, summary: str) -> None:
    if not columns:
        raise InputError(f"No column is left to learn from.\n{summary}")
    # The solver would refuse too, but only once the dense features are built, and without naming a column.
    if unpenalised and (terms := sum(column.width for column in columns)) > MAX_COEFFICIENTS:
        widest = max(columns, key=lambda column: column.width)
        raise InputError(
            f"The table gives {terms:,} terms, {widest.width:,} of them from {widest.name!r}. Without a "
            f"penalty the limit is {MAX_COEFFICIENTS:,} coefficients. Use data.drop, or leave out fit.l2."
        )
