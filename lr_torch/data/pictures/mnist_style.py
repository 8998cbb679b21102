"""Making a drawing or a photo look like one of MNIST's: light on black, of a fixed size, centred.

A linear model has one weight for each pixel, so it knows nothing of a digit in another place, size
or shade. Without these steps it would answer such a picture confidently and wrongly.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

WORKING_SIDE = 512  # a larger picture is shrunk to this before the subject is looked for
_FAINT = 0.25  # of the strongest ink; anything weaker at a photo's edge is the paper's own shading
_BRIGHT = 192  # each of MNIST's digits reaches 254


def light_on_dark(grey: NDArray) -> tuple[NDArray, bool]:
    """(h, w) uint8 -> the same with a dark background, and whether it had to be inverted."""
    paper = _background(grey)
    inverted = bool(paper - grey.min() > grey.max() - paper)
    return (255 - grey if inverted else grey), inverted


def is_framed(grey: NDArray, size: tuple[int, int], subject_side: int) -> bool:
    """Whether the picture is near enough to what `framed` gives. All of MNIST's own are."""
    if grey.shape != size or not _has_black_background(grey):
        return False
    ink = (grey - _background(grey)).clip(0)
    if subject_side >= max(size) or not ink.any():  # Fashion-MNIST fills the frame, whatever its mass
        return True
    off_centre = max(abs(_centre(ink.sum(axis)) - size[1 - axis] / 2) for axis in (0, 1))
    too_small = _extent(ink > 0) < subject_side - 2
    too_large = _extent(ink >= _FAINT * ink.max()) > subject_side + 2
    return off_centre <= 1 and not (too_small or too_large or ink.max() < _BRIGHT)


def framed(grey: NDArray, size: tuple[int, int], subject_side: int) -> NDArray:
    """Cut out a light subject, fit it to `subject_side`, and put its centre of mass mid-frame."""
    frame = np.zeros(size, np.uint8)
    ink = (grey - _background(grey)).clip(0)
    if not ink.any():
        return frame
    if not _has_black_background(grey):
        ink[ink < _FAINT * ink.max()] = 0
    rows, columns = np.nonzero(ink >= _FAINT * ink.max())
    ink = ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    height, width = (max(1, round(side * subject_side / max(ink.shape))) for side in ink.shape)
    ink = np.asarray(Image.fromarray(ink.astype(np.float32)).resize((width, height), Image.Resampling.BOX))
    top, left = _offset(ink.sum(1), size[0]), _offset(ink.sum(0), size[1])
    frame[top : top + height, left : left + width] = (ink * (255 / ink.max())).round()
    return frame


def _has_black_background(grey: NDArray) -> bool:
    return _background(grey) < 16


def _extent(mask: NDArray) -> int:
    """The longer side of the box around the pixels that are set."""
    return int(max(np.ptp(positions) for positions in mask.nonzero())) + 1


def _centre(mass: NDArray) -> float:
    return float(np.average(np.arange(len(mass)), weights=mass))


def _background(grey: NDArray) -> float:
    return float(np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])))


def _offset(mass: NDArray, side: int) -> int:
    """Where the subject starts, for its centre of mass to be in the middle and all of it in the frame."""
    return int(np.clip(round(side / 2 - _centre(mass)), 0, side - len(mass)))
