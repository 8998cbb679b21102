"""LIBSVM files: each line is `LABEL INDEX:VALUE INDEX:VALUE ...`. The rows stay sparse."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from lr_torch.data.arrays import ArraysPreparation, distinct_labels, labelled, split
from lr_torch.data.compressed import open_unpacked
from lr_torch.data.dataset import Dataset, Examples, NumberedTerms, Unnamed
from lr_torch.data.labels import Classes
from lr_torch.data.options import DataOptions
from lr_torch.errors import InputError
from lr_torch.rows.features import as_features

MAX_INDEX = 100_000_000
_BYTES_AT_ONCE = 2**24
_NOT_DATA = re.compile(rb"#.*|qid:\d+|\A\xef\xbb\xbf")  # a comment, a query's id, a byte-order mark


@dataclass(frozen=True)
class LibsvmPreparation(Unnamed):
    kind: ClassVar[str] = "libsvm"

    first_index: int  # the format counts from 1, but scikit-learn writes it from 0
    features: int

    @property
    def terms(self) -> NumberedTerms:
        return NumberedTerms(self.features, self.first_index)

    def read(
        self, source: Any, classes: Classes | None = None, options: DataOptions | None = None
    ) -> Examples:
        """A file, or a matrix with the model's columns."""
        if not isinstance(source, str | os.PathLike):
            return ArraysPreparation(self.features).read(source, classes)
        return self.prepare(*_parse(Path(source)), classes)

    def prepare(self, by_index: csr_array, labels: NDArray, classes: Classes | None) -> Examples:
        """Column j of `by_index` holds the file's index j. An index that training lacked has no weight."""
        x = by_index[:, self.first_index : self.first_index + self.features]
        x.resize((x.shape[0], self.features))
        unseen = by_index.nnz - x.nnz
        notes = [f"Ignored {unseen:,} entries at indices that the training file lacks."] if unseen else []
        examples = Examples(as_features(x)) if classes is None else labelled(as_features(x), labels, classes)
        return replace(examples, notes=notes, doubtful=np.diff(x.indptr) != np.diff(by_index.indptr))

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return cls(int(saved["first_index"]), int(saved["features"]))


def load(options: DataOptions, seed: int) -> Dataset:
    by_index, labels = _parse(Path(str(options.path)))
    if not by_index.nnz:
        raise InputError(f"{options.path} holds labels, but no INDEX:VALUE entries.")
    first_index = min(int(by_index.indices.min()), 1)
    preparation = LibsvmPreparation(first_index, by_index.shape[1] - first_index)
    classes = Classes.choose(distinct_labels(labels, str(options.path)), options.classes, options.positive)
    train, test = split(
        preparation.prepare(by_index, labels, classes), options.held_out_fraction(), seed, None
    )
    if options.test_path:
        test = preparation.read(options.test_path, classes)
    return Dataset(train, test, classes, preparation)


def _parse(path: Path) -> tuple[csr_array, NDArray]:
    """The rows, with a column for each index from 0, and their labels."""
    pieces, lines_before = [], 0
    with open_unpacked(path) as file:
        while text := file.read(_BYTES_AT_ONCE) + file.readline():
            if b"#" in text or b"qid" in text or not lines_before:
                text = _NOT_DATA.sub(b"", text)
            lines = text.splitlines()
            if (piece := _parse_lines(lines)) is None:
                bad = _first_bad_line(lines)
                raise InputError(
                    f"{path}, line {lines_before + bad + 1} is not `LABEL INDEX:VALUE ...` with finite "
                    f"numbers and indices to {MAX_INDEX:,}: {lines[bad][:80].decode(errors='replace')!r}"
                )
            pieces.append(piece)
            lines_before += len(lines)
    if not any(len(labels) for labels, *_ in pieces):
        raise InputError(f"{path} holds no rows.")
    labels, lengths, indices, values = map(np.concatenate, zip(*pieces, strict=True))
    starts = np.concatenate([[0], lengths.cumsum()]).astype(np.int32 if len(values) < 2**31 else np.int64)
    rows = csr_array((values, indices, starts), shape=(len(labels), int(indices.max(initial=0)) + 1))
    rows.sum_duplicates()  # in place; it also sorts each row
    if rows.nnz < lengths.sum():
        row = (np.diff(rows.indptr) != lengths).argmax()
        raise InputError(f"{path}: row {row + 1} has the same index twice.")
    return rows, labels


def _parse_lines(lines: list[bytes]) -> tuple[NDArray, NDArray, NDArray, NDArray] | None:
    """Labels, entries in each row, indices and values. None if a line is malformed.

    With each word on a line of its own, and `:` before each label, the text is a two-column table
    that polars parses on all cores. A label is then a value without an index.
    """
    rows = [row for line in lines if (row := line.strip())]
    table = b"\n:".join([b"index:value", *rows]).translate(bytes.maketrans(b" \t", b"\n\n"))
    try:
        words = pl.read_csv(
            table, separator=":", schema={"index": pl.Int32, "value": pl.Float64}, quote_char=None
        )
    except pl.exceptions.PolarsError:
        return None
    words = words.filter(pl.any_horizontal(pl.all().is_not_null()))  # runs of spaces
    is_label = words["index"].is_null().to_numpy()
    indices, values = words["index"].drop_nulls().to_numpy(), words["value"].to_numpy()
    if (
        is_label.sum() != len(rows)
        or not np.isfinite(values).all()
        or ((indices < 0) | (indices > MAX_INDEX)).any()
    ):
        return None
    lengths = np.diff(is_label.nonzero()[0], append=len(values)) - 1
    return values[is_label], lengths, indices, values[~is_label]


def _first_bad_line(lines: list[bytes]) -> int:
    first, last = 0, len(lines)
    while last - first > 1:
        middle = (first + last) // 2
        first, last = (first, middle) if _parse_lines(lines[first:middle]) is None else (middle, last)
    return first
