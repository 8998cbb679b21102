"""The user's labels: when two spellings are one label, and the class index of each."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from typing import Any, Self, SupportsInt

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
_WORD = re.compile(r"[^\W\d_]{3}|^(y|n|no|on|ok)$")
_GENOTYPE = re.compile(r"(?:(.)\1++\W?)++")  # AaBb, once in lower case
_TYPOGRAPHY = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----", "\0\u200b\ufeff"
)


def spelling(label: Label) -> str:
    """A label as it is shown: without padding, and a whole float without its `.0`."""
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return unicodedata.normalize("NFC", str(label)).strip()


def label_key(label: Label) -> str:
    """The same text for labels that look alike: `Yes`, ` yes` and `yes.`, or `1` and `1.0`."""
    text = _without_typography(label).casefold()
    if not _NUMBER.fullmatch(text):
        return text
    digits = f"{Decimal(text):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _without_typography(label: Label) -> str:
    text = " ".join(unicodedata.normalize("NFKC", spelling(label)).translate(_TYPOGRAPHY).split())
    return text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text


def surely_same(alike: Sequence[str]) -> bool:
    """Whether labels of one key surely mean one thing.

    Letter case is a slip in a word, but it tells `AA` from `Aa` and `mW` from `MW`. `1.0` is `1`, but the
    code `0117` need not be `117`, nor `250.10` be `250.1`.
    """
    key, plain = label_key(alike[0]), set(map(_without_typography, alike))
    if _NUMBER.fullmatch(key):
        return len({re.sub(r"^\+|\.0*$", "", text) for text in plain}) == 1
    return len(plain) == 1 or bool(_WORD.search(key) and not _GENOTYPE.fullmatch(key))


def match_labels(labels: Iterable[Label], known: Sequence[str]) -> list[int | None]:
    """Where each label is in `known`: as it is written, or else as the only one that looks like it."""
    exact = {name: position for position, name in enumerate(known)}
    alike: dict[str, int | None] = {}
    for position, key in enumerate(map(label_key, known)):
        alike[key] = None if key in alike else position
    return [exact[name] if name in exact else alike.get(label_key(name)) for name in map(spelling, labels)]


def truth(label: Label) -> bool | None:
    """True for `Yes`, `Y`, `true`, `1` and the like, False for their opposites, and None for the rest."""
    return _TRUTH.get(label_key(label))


def sort_key(label: str) -> tuple[bool, Decimal, str, str]:
    """Numbers by value, so that 2 comes before 10, and then text whatever its letter case."""
    key = label_key(label)
    return (False, Decimal(key), "", label) if _NUMBER.fullmatch(key) else (True, Decimal(0), key, label)


def find_label(wanted: Label, known: Sequence[str]) -> int | None:
    """Where `wanted` is in `known`. YAML reads `yes` as True, so a boolean matches each of its words."""
    candidates = (*_BOOLEAN_WORDS[wanted], str(int(wanted))) if isinstance(wanted, bool) else (wanted,)
    return next((position for position in match_labels(candidates, known) if position is not None), None)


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


def counted(count: SupportsInt, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def numbered(rows: Collection[int], most: int = 5) -> str:
    """`row 3`, or `rows 3, 7`."""
    shown = ", ".join(map(str, islice(rows, most)))
    return f"row{'s' * (len(rows) > 1)} {shown}{' and more' * (len(rows) > most)}"


def _is_negation(label: str, other: str) -> bool:
    """Whether `label` is the absence of `other`, as `not fault` is of `fault` and `control` of `case`."""
    key, other_key = (re.sub(r"[\s_-]+", "", label_key(one)) for one in (label, other))
    pair = key.removesuffix("s"), other_key.removesuffix("s")
    is_prefixed = key in (prefix + other_key for prefix in ("no", "non", "not", "without"))
    return is_prefixed or pair == ("control", "case") or (truth(label), truth(other)) == (False, True)


@dataclass(frozen=True)
class Classes:
    """The classes in index order. Index 0 is the reference, and of two classes index 1 is the positive."""

    names: tuple[str, ...]
    rest: bool = False  # class 0 stands for every label but the positive one
    kept: tuple[str, ...] | None = None  # with `data.classes`: rows with any other label are left out
    lookalikes: tuple[str, ...] = ()  # labels that must not be taken for one of those, as `Aa` for `AA`
    is_alphabetical: bool = field(default=False, compare=False)  # nothing else chose the positive class

    @classmethod
    def choose(
        cls,
        labels: Iterable[Label],
        classes: Sequence[Label] | None = None,
        positive: Label | None = None,
        reference: Label | None = None,
        as_written: bool = False,
    ) -> Self:
        """The classes of a data set, sorted, with `not X` before `X`, unless an option says otherwise.

        Args:
            labels: The distinct labels, as Python values. Of two spellings of one label the first is shown.
            classes: `data.classes`, the labels to keep.
            positive: `data.positive`, the label to set against the rest.
            reference: The label to put first.
            as_written: No two spellings are one label.
        """
        by_key: dict[str, list[str]] = {}
        for name in dict.fromkeys(map(spelling, labels)):
            by_key.setdefault(label_key(name), []).append(name)
        groups = [alike if as_written or not surely_same(alike) else alike[:1] for alike in by_key.values()]
        lookalikes = tuple(name for alike in groups if len(alike) > 1 for name in alike)
        names = sorted((name for alike in groups for name in alike), key=sort_key)
        if classes is not None:
            names = sorted({require_label(label, names, "data.classes") for label in classes}, key=sort_key)
        kept = None if classes is None else tuple(names)
        if len(names) < 2:
            found = f"only one class, {listed(names)}" if names else "no class"
            raise InputError(f"The labels hold {found}. A model needs at least two.")
        if len(names) == 2 and _is_negation(names[1], names[0]):
            names.reverse()
        if reference is not None:
            first = require_label(reference, names, "data.reference")
            names.sort(key=lambda name: name != first)
        if positive is not None:
            chosen = require_label(positive, names, "data.positive")
            if reference is not None and chosen == names[0]:
                raise InputError(f"data.positive and data.reference both name {chosen!r}.")
            names.remove(chosen)
            rest = len(names) > 1
            return cls((f"not {chosen}" if rest else names[0], chosen), rest, kept, lookalikes)
        if len(names) > MAX_CLASSES:
            raise InputError(f"The labels hold {len(names):,} classes. The limit is {MAX_CLASSES:,}.")
        two_words = len(names) == 2 and not _NUMBER.fullmatch(label_key(names[1]))
        is_alphabetical = two_words and reference is None and not _is_negation(*names)
        return cls(tuple(names), False, kept, lookalikes, is_alphabetical)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def order_note(self) -> str:
        """What follows the positive class's name, if only the alphabet made it that."""
        return ", chosen in alphabetical order (data.positive overrules)" if self.is_alphabetical else ""

    def named(self, labels: Iterable[Label]) -> list[str | None]:
        """Each label as the classes, or the labels that `data.classes` keeps, spell it."""
        own = dict.fromkeys((*self.names, *(self.kept or ())))
        known = list(own | dict.fromkeys(self.lookalikes))
        return [None if at is None or at >= len(own) else known[at] for at in match_labels(labels, known)]

    def indices(self, labels: Iterable[Label]) -> list[int]:
        """The class index of each distinct label, or `LEFT_OUT`. An unknown label is an `InputError`."""
        labels, indices = list(labels), []
        index = {name: position for position, name in enumerate(self.names)}
        kept = None if self.kept is None else set(self.kept)
        for label, name in zip(labels, self.named(labels), strict=True):
            if kept is not None and name not in kept:
                indices.append(LEFT_OUT)
            elif name is not None or self.rest:
                indices.append(index.get(name or "", 0))
            else:
                known = listed(self.names)
                raise InputError(f"The label {spelling(label)!r} is not one of the model's classes: {known}.")
        return indices

    def to_json(self) -> dict[str, Any]:
        return {"names": self.names, "rest": self.rest, "kept": self.kept, "lookalikes": self.lookalikes}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        kept = None if saved["kept"] is None else tuple(saved["kept"])
        return cls(tuple(saved["names"]), saved["rest"], kept, tuple(saved.get("lookalikes", ())))
