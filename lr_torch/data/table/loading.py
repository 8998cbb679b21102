"""From a table's file to a `Dataset`."""

from dataclasses import replace

import numpy as np

from lr_torch.data.dataset import Dataset
from lr_torch.data.labels import LEFT_OUT, Classes, listed, spelling
from lr_torch.data.options import DataOptions
from lr_torch.data.table.cells import Table, counted
from lr_torch.data.table.encoding import in_parallel, width
from lr_torch.data.table.leaks import gives_away, shuffled_sample
from lr_torch.data.table.learning import Learned, Roles, learn, parse
from lr_torch.data.table.overview import overview
from lr_torch.data.table.preparation import TablePreparation
from lr_torch.data.table.reading import read_table
from lr_torch.data.table.target import choose_classes, lone_class_notes, read_labels, read_weights
from lr_torch.data.table.totals import refuse_totals
from lr_torch.errors import InputError

MAX_UNPENALISED_TERMS = 5_000  # standard errors need a dense matrix of this size squared


def load(options: DataOptions, seed: int, unpenalised: bool = False) -> Dataset:
    """Read, split and encode `options.path`. An `unpenalised` fit gets float64, and by default every row."""
    table, roles = _read(options)
    declared = roles.target in roles.categorical
    classes, labels = choose_classes(
        table[roles.target], options, roles.reference.get(roles.target), declared
    )
    y, notes = read_labels(table[roles.target], labels, classes, options.complete_cases)
    weight = None if roles.weight is None else read_weights(table[roles.weight])
    kept = y != LEFT_OUT
    if weight is not None and not weight.all():
        notes.append(f"Left out {counted(np.count_nonzero(weight == 0), 'row')} of weight 0.")
        kept &= weight > 0
    table, y, weight = table.keep(kept), y[kept], None if weight is None else weight[kept]
    notes += lone_class_notes(table[roles.target], y, classes)

    train, test = _split(y, options.held_out_fraction(unpenalised), seed)
    parsed = in_parallel(
        lambda name: parse(table, name, train, roles, options.date_order), roles.candidates, len(y)
    )
    kinds = {one.name: one.kind for one in parsed}
    ids = roles.ids + [name for name, kind in kinds.items() if kind == "id"]
    id_cells = {name: table[name].text() for name in ids}
    table = replace(table, columns=())  # the text takes more memory than the features will
    parsed = [one for one in parsed if one.content is not None]
    if options.complete_cases and parsed:
        incomplete = np.any([one.missing() for one in parsed], axis=0)
        train, test = train[~incomplete[train]], test[~incomplete[test]]
        notes.append(f"Left out {counted(np.count_nonzero(incomplete), 'row')} with a missing cell.")
    _require_every_class(y[train], classes)

    train_weight = None if weight is None else weight[train]
    results = in_parallel(
        lambda one: learn(one, train, train_weight, roles.reference.get(one.name)), parsed, len(y)
    )
    learned = {one.column.name: one for one in results if one is not None}
    summary = overview(table, roles, kinds, learned, _describe(classes))
    _require_terms(learned, unpenalised, summary)
    notes = [summary, *table.notes, *notes, *_leak_notes(learned, y, train)]

    preparation = TablePreparation(
        columns=tuple(one.column for one in learned.values()),
        target=roles.target,
        weight=roles.weight,
        ids=tuple(ids),
        header=table.names,
        had_header=table.has_header,
        habits=table.habits,
        missing=table.missing,
        separator=options.separator,
        encoding=options.encoding,
        complete_cases=options.complete_cases,
        unpenalised=unpenalised,
        filled_cells=sum(one.filled for one in learned.values()),
    )
    values = [one.values for one in learned.values()]
    held_out = None
    if options.test_path:
        held_out = preparation.read(options.test_path, classes, replace(options, sheet=None, header_row=None))
    elif len(test):
        unseen = [note for one in learned.values() for note in one.notes]
        held_out = preparation.examples(values, test, y, weight, id_cells, unseen)
    return Dataset(
        preparation.examples(values, train, y, weight, id_cells, notes), held_out, classes, preparation
    )


def _read(options: DataOptions) -> tuple[Table, Roles]:
    if options.path is None:
        raise InputError("data.path must name the table.")
    named = [options.target, options.weight, *(options.features or ()), *(options.drop or ())]
    table = read_table(options.path, options, [spelling(name) for name in named if name is not None])
    if options.target is None:
        raise InputError(f"data.target must name the column to predict: one of {listed(table.names, 30)}.")
    roles = Roles.of(table, options)
    refuse_totals(table)
    return table, roles


def _split(y: np.ndarray, fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the training rows and of the test rows."""
    import torch

    from lr_torch.splits import held_out

    is_test = held_out(torch.from_numpy(y), fraction, seed).numpy()
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def _require_every_class(y: np.ndarray, classes: Classes) -> None:
    absent = [classes.names[index] for index in np.flatnonzero(np.bincount(y, minlength=len(classes)) == 0)]
    if absent:
        raise InputError(
            f"No training row is left of the class {listed(absent)}. See data.weight and data.complete_cases."
        )


def _require_terms(learned: dict[str, Learned], unpenalised: bool, summary: str) -> None:
    if not learned:
        raise InputError(f"No column is left to learn from.\n{summary}")
    widths = {name: width(one.column) for name, one in learned.items()}
    if unpenalised and sum(widths.values()) > MAX_UNPENALISED_TERMS:
        widest = max(widths, key=widths.__getitem__)
        raise InputError(
            f"The table gives {sum(widths.values()):,} terms, {widths[widest]:,} of them from {widest!r}. Without "
            f"a penalty the limit is {MAX_UNPENALISED_TERMS:,}. Use data.drop, or leave fit.l2 at its default."
        )


def _describe(classes: Classes) -> str:
    if len(classes) == 2:
        return f"target: {classes.names[1]!r} against {classes.names[0]!r}"
    return f"target: {len(classes):,} classes, {listed(classes.names, 4)}"


def _leak_notes(learned: dict[str, Learned], y: np.ndarray, train: np.ndarray) -> list[str]:
    sample = shuffled_sample(train)
    leaks = [name for name, one in learned.items() if gives_away(one.column, one.values[sample], y[sample])]
    return [
        f"Warning: the column {name!r} gives the target away: it tells the class of nearly every row. "
        "If it is not known before the target is, name it in data.drop."
        for name in leaks
    ]
