"""What all matplotlib figures share. Layouts are fixed, because fitting one draws the figure twice."""

import io
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter
from PIL import Image

GREY = "#777777"
DPI = 100
_STYLE: dict[Any, Any] = {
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


def style() -> AbstractContextManager[Any]:
    return matplotlib.rc_context(_STYLE)


def sheet(width: float, height: float) -> Figure:
    """An empty figure, in inches."""
    return Figure((width, height), dpi=DPI, facecolor="white")


def panel(figure: Figure, left: float, bottom: float, width: float, height: float, **options: Any) -> Axes:
    """Axes at a place given in inches."""
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up), **options)


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis 0.001, 0.01 and so on. The default labels need mathtext, which is slow."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5), numticks=7))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(NullLocator())


def png(figure: Figure) -> bytes:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    file = io.BytesIO()
    Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").save(file, "PNG", compress_level=2)
    return file.getvalue()
