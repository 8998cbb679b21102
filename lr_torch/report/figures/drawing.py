"""A figure as plain data, so that another process can draw it. Matplotlib is imported only to draw."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from lr_torch.storage import replacing
lazy from lr_torch.report.figures.canvas import style


@dataclass(frozen=True)
class Step:
    """The state of a run after one epoch or iteration."""

    step: int
    loss: dict[str, float]  # by set: train and test
    error: dict[str, float]  # likewise; the share of rows that are wrong
    weights: list[list[float]] | None = None  # (outputs, d + 1), the bias last; kept for one or two features


@dataclass(frozen=True)
class Drawing:
    file: str
    function: str  # MODULE.FUNCTION in this package; it returns the file's bytes
    data: dict[str, Any]  # that function's arguments


def write_figures(drawings: Iterable[Drawing], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for drawing in drawings:
        content = render(drawing)
        with replacing(folder / drawing.file) as file:
            file.write(content)


def render(drawing: Drawing) -> bytes:

    module, function = drawing.function.split(".")
    with style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the box drawn in its place says as much
        content: bytes = getattr(import_module(f"{__package__}.{module}"), function)(**drawing.data)
    return content
