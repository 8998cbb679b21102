"""What all figures share: style, colours, labels, fonts and files.

Positive is red, negative blue and zero white. Layouts are fixed, because fitting one draws the figure twice.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin
from torch import Tensor
lazy import matplotlib
lazy from matplotlib import font_manager
lazy from matplotlib.axes import Axes
lazy from matplotlib.backends.backend_agg import FigureCanvasAgg
lazy from matplotlib.figure import Figure
lazy from matplotlib.ft2font import FT2Font
lazy from matplotlib.text import Text

from lr_torch.storage import replacing

type Frames = list[Image.Image]  # of an animation
type Figures = Iterator[tuple[str, Figure | Frames]]  # with the name of each one's file

RED, BLUE, GREY = "#d62728", "#1f5fd6", "#777777"
_CLASSES = (BLUE, RED, "#2ca02c", "#ff7f0e", "#9467bd", "#8c564b", "#e377c2", "#555555", "#bcbd22", "#17becf")
MOST_IN_LEGEND = len(_CLASSES)
MOST_BARS = 25
FONT = "DejaVu Sans"  # comes with matplotlib
DPI = 100
_STYLE: dict[Any, Any] = {
    "font.family": FONT,
    "text.parse_math": False,  # a user's "$5 to $10" is text
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "axes.titley": 1.0,  # given, so that matplotlib does not measure the axes to place it
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "image.interpolation": "nearest",
    "legend.frameon": False,
}


@contextmanager
def style() -> Iterator[None]:
    """Decorates each function that draws. matplotlib's own settings are left as they were."""
    with matplotlib.rc_context(_STYLE):
        yield


def sheet(width: float, height: float) -> Figure:
    """An empty figure, in inches."""
    return Figure((width, height), dpi=DPI, facecolor="white")


def panel(figure: Figure, left: float, bottom: float, width: float, height: float, **options: Any) -> Axes:
    """Axes at a place given in inches."""
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up), **options)


def write_figures(figures: Iterable[tuple[str, Figure | Frames]], folder: Path, software: str) -> None:
    """Each PNG names the `software` that wrote it, which is how a command knows its own files."""
    folder.mkdir(parents=True, exist_ok=True)
    signature = PngImagePlugin.PngInfo()
    signature.add_text("Software", software)
    for name, figure in figures:
        with replacing(folder / name) as file:
            if isinstance(figure, Figure):
                rendered(figure).save(file, "PNG", compress_level=2, pnginfo=signature)
            else:
                pauses = [1000 if at in (0, len(figure) - 1) else 200 for at in range(len(figure))]
                figure[0].save(file, "GIF", save_all=True, append_images=figure[1:], duration=pauses, loop=0)


@style()
def rendered(figure: Figure) -> Image.Image:
    for text in figure.findobj(Text):
        if fonts := {_font_with(letter) for letter in text.get_text() if letter != "\n"} - {FONT, None}:
            text.set_fontfamily([FONT, *sorted(map(str, fonts))])
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def as_array(values: Tensor) -> NDArray:
    return values.detach().cpu().double().numpy()


def class_colours(count: int) -> Sequence[str]:
    """Class 0 is blue, and class 1, the positive one, is red."""
    return [_CLASSES[index % len(_CLASSES)] for index in range(count)]


def signed_colours(values: NDArray) -> NDArray:
    """(...) -> (..., 3) uint8, at full strength for the value farthest from zero."""
    share = values / (np.abs(values).max() or 1)
    red, green, blue = 1 + np.minimum(share, 0), 1 - np.abs(share), 1 - np.maximum(share, 0)
    return (255 * np.stack([red, green, blue], -1)).round().astype(np.uint8)


def largest(sizes: NDArray, count: int = MOST_BARS) -> NDArray:
    """The positions of the values farthest from zero, farthest first."""
    return np.argsort(-np.abs(sizes), kind="stable")[:count]


def short(text: str, most: int = 24) -> str:
    """A user's text on one line. A long one loses its middle, since names often differ at the end."""
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    if not all(map(_font_with, text)):
        warnings.warn(
            "No installed font has all the letters of your labels, so the figures show codes such as <72AC> "
            "for them. Install a font that has them, such as one of Noto's.",
            stacklevel=1,
        )
        text = "".join(letter if _font_with(letter) else f"<{ord(letter):04X}>" for letter in text)
    return text if len(text) <= most else f"{text[: most // 2]}\u2026{text[len(text) - (most - 1) // 2 :]}"


def amount(value: float) -> str:
    """A number to about four figures, without an exponent at everyday sizes."""
    return f"{value:,.0f}" if 9999.5 <= abs(value) < 1e12 else f"{value:.4g}"  # no comma in a year


def probability(value: float) -> str:
    """A probability that is never rounded to certainty."""
    return "> 0.999" if value > 0.999 else "< 0.001" if value < 0.001 else f"= {value:.3f}"


@cache
def _font_with(letter: str) -> str | None:
    """The name of an installed font that has this letter: ours, or else the one with the most letters."""
    if letter.isascii() or font_manager.get_font(font_manager.findfont(FONT)).get_char_index(ord(letter)):
        return FONT
    if (font := _installed_letters().get(ord(letter))) is None:
        return None
    font_manager.fontManager.addfont(str(font.fname))  # it may be newer than matplotlib's list
    return font.family_name


@cache
def _installed_letters() -> dict[int, FT2Font]:
    by_letter: dict[int, FT2Font] = {}
    for path in sorted(font_manager.findSystemFonts()):
        with suppress(OSError, RuntimeError):  # a file that FreeType cannot read
            font = FT2Font(path)
            if font.scalable and "lastresort" not in font.family_name.replace(" ", "").lower():  # all boxes
                for letter in font.get_charmap():
                    if letter not in by_letter or font.num_glyphs > by_letter[letter].num_glyphs:
                        by_letter[letter] = font
    return by_letter
