"""From a table's file to a `Dataset`."""

from dataclasses import replace

import numpy as np

from lr_torch.data.dataset import Dataset
from lr_torch.data.labels import LEFT_OUT, Classes, listed, spelling
from lr_torch.data.options import DataOptions
from lr_torch.data.table.encoding import in_parallel, width
from lr_torch.data.table.leaks import leak_notes
from lr_torch.data.table.learning import Learned, Parsed, learn, parse
from lr_torch.data.table.overview import overview
from lr_torch.data.table.preparation import TablePreparation
from lr_torch.data.table.read import read_table
from lr_torch.data.table.read.cells import Table, counted
from lr_torch.data.table.read.totals import refuse_totals
from lr_torch.data.table.roles import Roles
from lr_torch.data.table.target import (
    choose_classes,
    distinct_labels,
    lone_class_notes,
    rare_label_rows,
    read_labels,
    read_weights,
)
from lr_torch.errors import InputError
lazy from lr_torch.rows.features import as_tensor
lazy from lr_torch.rows.splits import held_out
lazy from lr_torch.solvers.unpenalised.solve import MAX_COEFFICIENTS


def load(options: DataOptions, seed: int, unpenalised: bool = False) -> Dataset:
    """Read, split and encode `options.path`. An `unpenalised` fit gets float64, and by default every row."""
    table, roles = _read(options)
    table, classes, y, weight = _labelled_rows(table, roles, options)
    train, test = _split(y, options.held_out_fraction(unpenalised), seed)

    def parse_column(name: str) -> Parsed:
        return parse(table, name, train, roles, options.date_order)

    parsed = in_parallel(parse_column, roles.candidates, len(y))
    ids = {name: table[name].text() for name in roles.ids + [one.name for one in parsed if one.kind == "id"]}
    table = replace(table, columns=())  # the text takes more memory than the features will
    if options.complete_cases and parsed:
        complete = ~np.any([one.missing(len(y)) for one in parsed], axis=0)
        train, test = train[complete[train]], test[complete[test]]
        table = table.noting(f"Left out {counted(np.count_nonzero(~complete), 'row')} with a missing cell.")
    _require_every_class(y[train], classes)

    def learn_column(one: Parsed) -> Learned | None:
        return learn(one, train, None if weight is None else weight[train], roles.reference.get(one.name))

    learned = [one for one in in_parallel(learn_column, parsed, len(y)) if one is not None]
    summary = overview(table, roles, classes, parsed, learned)
    _require_terms(learned, unpenalised, summary)
    preparation = TablePreparation(
        columns=tuple(one.column for one in learned),
        target=roles.target,
        weight=roles.weight,
        ids=tuple(ids),
        header=table.names,
        had_header=table.has_header,
        habits=table.habits,
        missing=table.missing,
        encoding=options.encoding,
        complete_cases=options.complete_cases,
        unpenalised=unpenalised,
        filled_cells=sum(one.filled for one in learned),
    )

    values = [one.values for one in learned]
    held_out = None
    if options.test_path:
        held_out = preparation.read(options.test_path, classes, replace(options, header_row=None))
    elif len(test):
        unseen = [f"Test rows: {note}" for one in learned for note in one.notes]
        held_out = preparation.examples(values, test, y, weight, ids, unseen)
    notes = [summary, *table.notes, *leak_notes(learned, y, train)]
    return Dataset(preparation.examples(values, train, y, weight, ids, notes), held_out, classes, preparation)


def _read(options: DataOptions) -> tuple[Table, Roles]:
    if options.path is None:
        raise InputError("data.path must name the table.")
    named = [options.target, options.weight, *(options.features or ()), *(options.drop or ())]
    table = read_table(options.path, options, [spelling(name) for name in named if name is not None])
    table = table.without_empty_rows()
    return table, Roles.of(table, options)


def _labelled_rows(
    table: Table, roles: Roles, options: DataOptions
) -> tuple[Table, Classes, np.ndarray, np.ndarray | None]:
    """The rows that have a wanted label and some weight, the classes, and those rows' labels and weights."""
    target = table[roles.target]
    labels = distinct_labels(target)
    refuse_totals(table, rare_label_rows(labels))
    declared = roles.target in roles.categorical
    classes = choose_classes(target, labels, options, roles.reference.get(roles.target), declared)
    y, notes = read_labels(target, labels, classes, options.complete_cases)
    kept = y != LEFT_OUT
    weight = None if roles.weight is None else read_weights(table[roles.weight])
    if weight is not None and not weight.all():
        notes.append(f"Left out {counted(np.count_nonzero(weight == 0), 'row')} of weight 0.")
        kept &= weight > 0
    _require_every_class(y[kept], classes)
    table = table.keep(kept).noting(*notes, *lone_class_notes(table.rows[kept], y[kept], classes))
    return table, classes, y[kept], None if weight is None else weight[kept]


def _split(y: np.ndarray, fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the training rows and of the test rows."""
    is_test = np.zeros(len(y), bool)
    if fraction:
        is_test = held_out(as_tensor(y), fraction, seed).numpy()
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def _require_every_class(y: np.ndarray, classes: Classes) -> None:
    counts = np.bincount(y, minlength=len(classes))
    if absent := [name for name, count in zip(classes.names, counts, strict=True) if not count]:
        raise InputError(f"data.weight or data.complete_cases leaves no row of the class {listed(absent)}.")


def _require_terms(learned: list[Learned], unpenalised: bool, summary: str) -> None:
    if not learned:
        raise InputError(f"No column is left to learn from.\n{summary}")
    if not unpenalised:
        return

    # The solver would refuse too, but only once the dense features are built, and without naming a column.
    columns = [one.column for one in learned]
    if (terms := sum(map(width, columns))) > MAX_COEFFICIENTS:
        widest = max(columns, key=width)
        raise InputError(
            f"The table gives {terms:,} terms, {width(widest):,} of them from {widest.name!r}. Without a "
            f"penalty the limit is {MAX_COEFFICIENTS:,} coefficients. Use data.drop, or leave out fit.l2."
        )
