"""From a table to a `Dataset`: read it, split it, and learn each column from the training rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lr_torch.data.dataset import Dataset
from lr_torch.data.labels import LEFT_OUT, Classes, Label, listed, spelling
from lr_torch.data.options import DataOptions
from lr_torch.data.table import overview, target
from lr_torch.data.table.columns import CategoryColumn, Column, NumberColumn
from lr_torch.data.table.dates import read_dates
from lr_torch.data.table.kinds import CountedRows, Guess, Kind, guess_kind
from lr_torch.data.table.levels import Levels, read_levels
from lr_torch.data.table.numbers import common_unit, read_numbers
from lr_torch.data.table.preparation import TablePreparation, in_parallel, missing_marks
from lr_torch.data.table.read import read_table
from lr_torch.data.table.read.cells import Cells, Missing, Table, counted, find_column, find_columns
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


@dataclass(frozen=True)
class Parsed:
    """A column's cells in all rows, read as its kind. One that is left out has only its kind."""

    name: str
    kind: Kind
    column: Column | None = None  # not yet fitted
    content: Levels | np.ndarray | None = None

    def missing(self) -> np.ndarray | bool:
        if isinstance(self.content, Levels):
            return self.content.missing()
        return False if self.content is None else np.isnan(self.content)


def load(
    options: DataOptions, seed: int, unpenalised: bool = False, sampling: bool = False, source: Any = None
) -> Dataset:
    """Read, split and encode `source`, a path or a data frame, or else `options.path`.

    An `unpenalised` fit gets float64, and by default every row. Whole-number weights count rows, unless they
    are `sampling` weights. Those are scaled to a mean of 1, so that their unit does not set the penalty.
    """
    table, roles = _read(options.path if source is None else source, options)
    with table.naming_encoding():
        table, classes, y, weight, is_counted = _labelled_rows(table, roles, options, sampling)
    counts = weight if is_counted else None
    train, test = _split(y, counts, options.held_out_fraction(unpenalised), seed)

    def parse(name: str) -> Parsed:
        cells = roles.cells(table, name)
        if cells.is_categorical:
            guess = Guess("code")
        elif name in roles.numeric:
            guess = Guess("number", common_unit(cells))
        else:
            guess = guess_kind(cells, train, may_be_id=table.has_header and not options.features)
        return _parse(cells, guess, counts, options)

    parsed = in_parallel(parse, roles.candidates, len(y))
    id_names = roles.ids + [one.name for one in parsed if one.kind in ("id", "repeated id")]
    ids = {name: table[name].text() for name in id_names}
    table = replace(table, columns=())  # the text takes more memory than the features will
    if options.complete_cases:
        complete = np.ones(len(y), bool)
        for one in parsed:
            complete &= np.logical_not(one.missing())
        train, test = train.where(complete), test.where(complete)
        table = table.noting(f"Left out {counted(np.count_nonzero(~complete), 'row')} with a missing cell.")
    _require_every_class(y[train.index], classes)

    def weights(rows: CountedRows) -> np.ndarray | None:
        if weight is None or is_counted:
            return rows.counts
        return weight[rows.index] / (weight[rows.index].mean() if sampling else 1)

    train_weight = weights(train)

    def learn(one: Parsed) -> overview.Learned | None:
        return _learn(one, train.index, train_weight, roles.reference.get(one.name), not unpenalised)

    with table.naming_encoding():
        learned = [one for one in in_parallel(learn, parsed, len(y)) if one is not None]
    kinds = {one.name: one.kind for one in parsed}
    summary = overview.column_table(table, roles.target, roles.weight, classes, kinds, learned)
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
        filled_cells=sum(one.filled for one in learned),
    )

    values, held_out = [one.values for one in learned], None
    if options.test_path:
        held_out = preparation.read(
            options.test_path, classes, replace(options, header_row=None, missing=None)
        )
    elif len(test.index):
        unseen = list(overview.unseen_notes(learned, test.index))
        held_out = preparation.examples(values, test.index, y, weights(test), ids, unseen)
    merges = [line for one in parsed if isinstance(one.content, Levels) for line in one.content.merges]
    notes = [summary, *merges, *table.notes, *overview.warnings(learned, y, train)]
    examples = preparation.examples(values, train.index, y, train_weight, ids, notes)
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
) -> tuple[Table, Classes, np.ndarray, np.ndarray | None, bool]:
    """The rows with some weight and a wanted label, the classes, y, the weights, and whether those count."""
    table, weight = target.example_rows(table, roles.target, roles.weight)
    counts = weight if weight is not None and not sampling and are_counts(weight) else None

    cells = roles.cells(table, roles.target)
    labels = target.distinct_labels(cells, not cells.is_categorical, counts)
    reference = roles.reference.get(roles.target)
    classes = target.choose_classes(cells, labels, counts, options, reference, cells.is_categorical)
    y, notes = target.read_labels(cells, labels, classes, options.complete_cases, training=True)
    kept = y != LEFT_OUT
    y, weight = y[kept], None if weight is None else weight[kept]
    lone = target.lone_class_notes(table.rows[kept], y, None if counts is None else weight, classes)
    return table.keep(kept).noting(*labels.merges, *notes, *lone), classes, y, weight, counts is not None


def _split(
    y: np.ndarray, counts: np.ndarray | None, fraction: float, seed: int
) -> tuple[CountedRows, CountedRows]:
    """The training rows and the test rows. A counted row may be in both."""
    held = np.zeros(len(y), bool)
    if fraction:
        held = held_weight(
            as_tensor(y), None if counts is None else as_tensor(counts), fraction, seed
        ).numpy()
    every_row = np.arange(len(y))
    if counts is None:
        return CountedRows(every_row[~held]), CountedRows(every_row[held])
    train, test = (CountedRows(every_row, part).where(part > 0) for part in (counts - held, held))
    return train, test


def _parse(cells: Cells, guess: Guess, counts: np.ndarray | None, options: DataOptions) -> Parsed:
    name, kind = cells.name, guess.kind
    if kind in ("category", "code"):
        levels = read_levels(cells, kind == "category", counts, MAX_LEVELS)
        return Parsed(name, kind, CategoryColumn(name, cells.missing), levels)
    try:
        if kind == "date":
            dates = read_dates(cells, options.date_order, strict=options.date_order is not None)
            order = dates.order or options.date_order
            return Parsed(
                name, kind, NumberColumn(name, cells.missing, is_date=True, date_order=order), dates.values
            )
        if kind == "number":
            numbers = read_numbers(cells, guess.unit, strict=options.decimal is not None)
            spelled = guess.unit, "%" in numbers.signs, numbers.currency, numbers.mark
            return Parsed(name, kind, NumberColumn(name, cells.missing, *spelled), numbers.values)
    except InputError as error:
        raise InputError(f"{error} Or name the column in data.categorical or data.drop.") from None
    return Parsed(name, kind)


def _learn(
    parsed: Parsed, train: np.ndarray, weight: np.ndarray | None, reference: Label | None, penalised: bool
) -> overview.Learned | None:
    """None for a column that is the same in every training row. `weight` is that of the training rows."""
    match parsed.column, parsed.content:
        case CategoryColumn() as category, Levels() as found:
            totals = np.bincount(found.codes[train], weight, len(found.names))
            category = category.fitted(found.names, totals, reference, penalised)
            if category.width < 2:
                return None
            codes, missing, *_ = category.matched(found)
            return overview.Learned(category, codes, int(missing[train].sum()))
        case NumberColumn() as number, np.ndarray() as values:
            if reference is not None:
                raise InputError(
                    f"data.reference: {parsed.name!r} is read as numbers. Name it in data.categorical too."
                )
            seen = values[train]
            missing = np.isnan(seen)
            if weight is None:
                distinct, totals = np.unique(seen[~missing], return_counts=True)
            else:
                distinct, which = np.unique(seen[~missing], return_inverse=True)
                totals = np.bincount(which, weight[~missing])
            if len(distinct) + missing.any() < 2:
                return None
            missing_total = float(missing.sum() if weight is None else weight[missing].sum())
            number = number.fitted(distinct, totals, missing_total, penalised)
            return overview.Learned(
                number, values, int(missing.sum()), overview.far_notes(number, distinct, totals)
            )
    return None


def _require_every_class(y: np.ndarray, classes: Classes) -> None:
    counts = np.bincount(y, minlength=len(classes))
    if absent := [name for name, count in zip(classes.names, counts, strict=True) if not count]:
        raise InputError(f"data.complete_cases leaves no training row of the class {listed(absent)}.")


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
