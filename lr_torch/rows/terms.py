"""What a feature means to the user."""

from collections.abc import Sequence
from dataclasses import dataclass

from lr_torch.errors import InputError

_MOST_LISTED = 40


@dataclass(frozen=True)
class Term:
    """One feature: (the user's value - centre) / scale, or the indicator of one level of a column."""

    name: str  # COLUMN or COLUMN=LEVEL
    column: str
    centre: float = 0.0
    scale: float = 1.0
    is_level: bool = False  # a column's level indicators sum to 1 in every row
    is_reference: bool = False  # the level that the column's other levels are compared with
    share: float = 0.0  # of the training rows at this level. A row's contribution is measured from it
    is_date: bool = False  # the user's value is in days since 1970-01-01


def as_terms(names: Sequence[str | Term] | None, width: int) -> list[Term]:
    """One term for each feature. Without names they are x0, x1 and so on, or x if there is only one."""
    if names is None:
        names = ["x"] if width == 1 else [f"x{j}" for j in range(width)]
    if len(names) != width:
        raise InputError(f"There are {len(names)} names for {width} features.")
    return [name if isinstance(name, Term) else Term(str(name), str(name)) for name in names]


def level_groups(terms: Sequence[Term]) -> list[list[int]]:
    """The positions of each category column's indicators, with the reference level's first."""
    groups = {term.column: [j] for j, term in enumerate(terms) if term.is_reference}
    for j, term in enumerate(terms):
        if term.is_level and not term.is_reference and term.column in groups:
            groups[term.column].append(j)
    return list(groups.values())


def listed_terms(features: Sequence[int], terms: Sequence[Term]) -> str:
    shown = [terms[j] for j in features[:_MOST_LISTED]]
    text = ", ".join(term.name + " (the reference level)" * term.is_reference for term in shown)
    return text if len(features) == len(shown) else f"{text} and {len(features) - len(shown):,} more"
