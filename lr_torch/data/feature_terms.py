"""What to call the features and classes of any source."""

from collections.abc import Iterable

from lr_torch.data.dataset import Preparation
from lr_torch.rows.terms import Term


def terms_at(preparation: Preparation, positions: Iterable[int]) -> list[Term]:
    """A table's own terms. Other features are x1, x2 and so on, or numbered as in their LIBSVM file."""
    if terms := getattr(preparation, "terms", None):
        return [terms[position] for position in positions]
    first = getattr(preparation, "first_index", 1)
    return [Term(f"x{first + position}", f"x{first + position}") for position in positions]


def outcome(preparation: Preparation, label: str) -> str:
    """A class in words. A table's `1` or `Yes` says little without the target's name."""
    target = getattr(preparation, "target", None)
    return f"{target} = {label}" if target else label
