"""What can go wrong. The commands exit with 2 for an `InputError` and with 1 for a `FitError`."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The data, the settings or a file cannot be used. The message names the cause."""


class FitError(RuntimeError):
    """The input was sound, but the fit failed."""


class FitWarning(UserWarning):
    """The exact solver returned weights that are not the optimum. The message says why."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """` Did you mean 'x'?` for the known name nearest to a mistyped one, or nothing if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
