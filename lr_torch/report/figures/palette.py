"""Colours, short labels and how much fits. Positive is red, negative blue and zero white."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

RED, BLUE = "#d62728", "#1f5fd6"
_CLASSES = (BLUE, RED, "#2ca02c", "#ff7f0e", "#9467bd", "#8c564b", "#e377c2", "#555555", "#bcbd22", "#17becf")
MOST_IN_LEGEND = len(_CLASSES)
MOST_BARS = 25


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
    return text if len(text) <= most else f"{text[: most // 2]}\u2026{text[len(text) - (most - 1) // 2 :]}"


def amount(value: float) -> str:
    """A number to about four figures, without an exponent at everyday sizes."""
    return f"{value:,.0f}" if 9999.5 <= abs(value) < 1e12 else f"{value:.4g}"  # no comma in a year


def probability(value: float) -> str:
    """A probability that is never rounded to certainty."""
    return "> 0.999" if value > 0.999 else "< 0.001" if value < 0.001 else f"= {value:.3f}"
