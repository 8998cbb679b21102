"""No command replaces a file that it did not write, under any name or link.

A figure says which command wrote it. A table is known by its header, and by a first row that adds up.
"""

import csv
import math
import re
from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path

lazy from PIL import Image

from lr_torch.errors import InputError

# The headers that follow the ids, each after a zero byte.
PREDICTIONS = r"\0prediction(\0p_[^\0]*){2,}(\0ci_(low|high)_[^\0]*)*"
CONTRIBUTIONS = (
    r"(\0row)?\0prediction\0explained_class\0probability\0logit\0(intercept\0.*|term\0contribution)"
)
_LONGEST_HEADER = 2**24  # characters


def check_folder(flags: Namespace) -> None:
    if flags.output.exists() and not flags.output.is_dir():
        raise InputError(f"--output must be a folder, but {flags.output} is a file.")
    if flags.output.resolve().is_relative_to(flags.input.resolve()):
        raise InputError(f"--output must be outside {flags.input}, or its figures would mix with the input.")


def check_table(path: Path, flags: Namespace, ids: Iterable[str], results: str) -> None:
    """A table may be replaced if it has no columns but this input's `ids` and then `results`."""
    if not _holds_something(path):
        return
    if path.samefile(flags.input):
        raise InputError(f"Writing {path} would replace the input. Choose another --output.")
    known = {"file", *(prefix + name for name in ids for prefix in ("", "'", "input_"))}
    with (
        path.open(encoding="utf-8-sig", errors="replace", newline="") as file,
        suppress(csv.Error, ValueError),
    ):
        lines = csv.reader(iter(lambda: file.readline(_LONGEST_HEADER), ""))
        header = list(dropwhile(known.__contains__, next(lines, [])))
        if re.fullmatch(results, "\0" + "\0".join(header), re.DOTALL):
            first = next(lines, None)
            if first is None or _adds_up(dict(zip(header, first[-len(header) :], strict=True))):
                return
    raise _refusal(path, "whose columns are not those that this command writes")


def check_figures(paths: Iterable[Path], software: str) -> None:
    """A figure may be replaced if it names this `software` as its writer."""
    for path in filter(_holds_something, paths):
        with (
            suppress(OSError, ValueError, Image.DecompressionBombError),
            Image.open(path, formats=["PNG"]) as picture,
        ):
            if picture.info.get("Software") == software:
                continue
        raise _refusal(path, f"which `{software}` did not write")


def _adds_up(row: dict[str, str]) -> bool:
    """Probabilities add up to 1, and contributions to the logit. A column of the user's own spoils that."""
    if "logit" not in row:
        return math.isclose(sum(float(cell) for name, cell in row.items() if name.startswith("p_")), 1)
    parts = [float(row[name]) for name in dropwhile("intercept".__ne__, row)]  # none in a table of entries
    return not parts or abs(sum(parts) - float(row["logit"])) <= 1e-9 * sum(map(abs, parts))


def _holds_something(path: Path) -> bool:
    """Nothing is lost with an empty file, a pipe or a device."""
    return path.is_file() and path.stat().st_size > 0


def _refusal(path: Path, reason: str) -> InputError:
    return InputError(f"This would replace {path}, {reason}. Choose another --output, or delete that file.")
