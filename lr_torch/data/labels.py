"""The user's labels, and the class index of each. Imports nothing heavy."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any, Self

from lr_torch.errors import InputError, suggestion

# What YAML, a flag or an array makes of a name that the user typed.
Label = bool | int | float | str

MAX_CLASSES = 10_000
LEFT_OUT = -1  # the index of a label that `data.classes` does not keep

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.ASCII)
_BOOLEAN_WORDS = {True: ("true", "yes", "on"), False: ("false", "no", "off")}
_TRUTH = {key: value for value, words in _BOOLEAN_WORDS.items() for key in (*words, str(int(value)))} | {
    "y": True,
    "t": True,
    "n": False,
    "f": False,
}
_TYPOGRAPHY = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----", "\0\u200b\ufeff"
)


def spelling(label: Label) -> str:
    """A label as it is shown: without padding, and a whole float without its `.0`."""
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return unicodedata.normalize("NFC", str(label)).strip()


def label_key(label: Label) -> str:
    """The same text for every way to write one label: `Yes`, ` yes` and `yes.`, or `1` and `1.0`."""
    text = unicodedata.normalize("NFKC", spelling(label)).translate(_TYPOGRAPHY)
    text = " ".join(text.casefold().split())
    if not _NUMBER.fullmatch(text):
        return text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text
    digits = f"{Decimal(text):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def truth(label: Label) -> bool | None:
    """True for `Yes`, `Y`, `true`, `1` and the like, False for their opposites, and None for the rest."""
    return _TRUTH.get(label_key(label))


def sort_key(label: Label) -> tuple[bool, Decimal, str]:
    """Numbers by value, so that 2 comes before 10, and then text whatever its letter case."""
    key = label_key(label)
    return (False, Decimal(key), "") if _NUMBER.fullmatch(key) else (True, Decimal(0), key)


def find_label(wanted: Label, known: Sequence[str]) -> int | None:
    """Where `wanted` is in `known`. YAML reads `yes` as True, so a boolean matches each of its words."""
    keys = [label_key(label) for label in known]
    candidates = (*_BOOLEAN_WORDS[wanted], str(int(wanted))) if isinstance(wanted, bool) else (wanted,)
    return next((keys.index(key) for key in map(label_key, candidates) if key in keys), None)


def require_label(wanted: Label, known: Sequence[str], option: str) -> str:
    """The member of `known` that the config key `option` names."""
    position = find_label(wanted, known)
    if position is None:
        name = spelling(wanted)
        raise InputError(f"{option}: {name!r} is not one of {listed(known)}.{suggestion(name, known)}")
    return known[position]


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names for a message: quoted, and cut short when there are many."""
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


@dataclass(frozen=True)
class Classes:
    """The classes in index order. Index 0 is the reference, and of two classes index 1 is the positive."""

    names: tuple[str, ...]
    rest: bool = False  # class 0 stands for every label but the positive one
    kept: tuple[str, ...] | None = None  # with `data.classes`: rows with any other label are left out

    @classmethod
    def choose(
        cls,
        labels: Iterable[Label],
        classes: Sequence[Label] | None = None,
        positive: Label | None = None,
        reference: Label | None = None,
    ) -> Self:
        """The classes of a data set, in sorted order unless `positive` or `reference` says otherwise.

        Args:
            labels: The distinct labels, as Python values. Of two spellings of one label the first is shown.
            classes: `data.classes`, the labels to keep.
            positive: `data.positive`, the label to set against the rest.
            reference: The label to put first.
        """
        by_key: dict[str, str] = {}
        for label in labels:
            by_key.setdefault(label_key(label), spelling(label))
        names = sorted(by_key.values(), key=sort_key)
        if classes is not None:
            names = sorted({require_label(label, names, "data.classes") for label in classes}, key=sort_key)
        kept = None if classes is None else tuple(names)
        if len(names) < 2:
            found = f"only one class, {listed(names)}" if names else "no class"
            raise InputError(f"The labels hold {found}. A model needs at least two.")
        if reference is not None:
            first = require_label(reference, names, "data.reference")
            names.sort(key=lambda name: name != first)
        if positive is not None:
            chosen = require_label(positive, names, "data.positive")
            if reference is not None and chosen == names[0]:
                raise InputError(f"data.positive and data.reference both name {chosen!r}.")
            names.remove(chosen)
            rest = len(names) > 1
            return cls((f"not {chosen}" if rest else names[0], chosen), rest, kept)
        if len(names) > MAX_CLASSES:
            raise InputError(f"The labels hold {len(names):,} classes. The limit is {MAX_CLASSES:,}.")
        return cls(tuple(names), kept=kept)

    def __len__(self) -> int:
        return len(self.names)

    def indices(self, labels: Iterable[Label]) -> list[int]:
        """The class index of each distinct label, or `LEFT_OUT`. An unknown label is an `InputError`."""
        index = {label_key(name): position for position, name in enumerate(self.names)}
        kept = None if self.kept is None else {label_key(name) for name in self.kept}
        indices = []
        for label in labels:
            key = label_key(label)
            if kept is not None and key not in kept:
                indices.append(LEFT_OUT)
            elif key in index or self.rest:
                indices.append(index.get(key, 0))
            else:
                known = listed(self.names)
                raise InputError(f"The label {spelling(label)!r} is not one of the model's classes: {known}.")
        return indices

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        kept = saved["kept"]
        return cls(tuple(saved["names"]), saved["rest"], None if kept is None else tuple(kept))
