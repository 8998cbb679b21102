"""The features by name, and the sentences that report the redundant and the separating ones."""

from collections.abc import Sequence

from lr_torch.errors import InputError
from lr_torch.rows.terms import Term
from lr_torch.solvers.unpenalised.separation.verdict import Separation

_MOST_LISTED = 40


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


def separation_message(separation: Separation, terms: Sequence[Term], num_classes: int) -> str:
    kind = "complete" if separation.is_complete else "quasi-complete"
    firth = "fit.firth: true" if num_classes == 2 else "fit.firth: true (two classes only)"
    message = (
        f"No finite fit exists: the classes are separated by {listed(separation.features, terms)} "
        f"({kind} separation). Set {firth} for bias-reduced estimates, or fit.l2 above 0 for a penalised fit."
    )
    if any(terms[j].name.endswith("=(missing)") for j in separation.features):
        message += " data.complete_cases: true leaves out the rows with missing cells."
    return message


def redundancy_message(redundant: Sequence[int], terms: Sequence[Term]) -> str:
    return f"Left out as redundant (constant, or a combination of earlier terms): {listed(redundant, terms)}."


def listed(features: Sequence[int], terms: Sequence[Term]) -> str:
    shown = [terms[j] for j in features[:_MOST_LISTED]]
    text = ", ".join(term.name + " (the reference level)" * term.is_reference for term in shown)
    return text if len(features) == len(shown) else f"{text} and {len(features) - len(shown):,} more"
