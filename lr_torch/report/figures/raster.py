"""Pictures of weights and of pixels as plain (height, width, 3) uint8 arrays. Needs no matplotlib."""

import math

import numpy as np
from numpy.typing import NDArray

from lr_torch.report.figures.palette import signed_colours

MOST_TILES = 100
GAP = 4  # pixels between the tiles of a mosaic


def filter_tiles(weight: NDArray, shape: tuple[int, int, int]) -> NDArray:
    """(outputs, d) -> (tiles, h, w): a single filter's channels, or each class's sum over its channels."""
    filters = weight[:MOST_TILES].reshape(-1, *shape)
    return filters[0] if len(filters) == 1 else filters.sum(1)


def filter_image(weight: NDArray, shape: tuple[int, int, int]) -> NDArray:
    """The weights, each in its pixel's place."""
    tiles = filter_tiles(weight, shape)
    columns = columns_for(len(tiles))
    return mosaic(signed_colours(resized(tiles, min(280, 1120 // columns))), columns)


def columns_for(tiles: int) -> int:
    return min(tiles, 5) if tiles <= 20 else math.ceil(math.sqrt(tiles))


def picture_colours(x: NDArray, shape: tuple[int, int, int]) -> NDArray:
    """Features (n, d) in 0..1 -> pictures (n, h, w, 3)."""
    pixels = (255 * x.reshape(-1, *shape)).round().astype(np.uint8).transpose(0, 2, 3, 1)
    return pixels.repeat(3 // shape[0], axis=3)


def resized(tiles: NDArray, side: int) -> NDArray:
    """(n, h, w, ...) with its pixels repeated, or skipped, to be at most `side` across."""
    longest = max(tiles.shape[1:3])
    if longest > side:
        stride = math.ceil(longest / side)
        return tiles[:, ::stride, ::stride]
    return tiles.repeat(side // longest, axis=1).repeat(side // longest, axis=2)


def mosaic(tiles: NDArray, columns: int, headroom: int = 0) -> NDArray:
    """Tiles (n, h, w, 3) in rows, framed in grey, with `headroom` white pixels above each for a caption."""
    if len(tiles) == 1 and not headroom:
        return tiles[0]
    framed = np.pad(tiles, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=190)
    cells = np.pad(
        framed, ((0, -len(tiles) % columns), (headroom, GAP), (0, GAP), (0, 0)), constant_values=255
    )
    _, height, width, _ = cells.shape
    return cells.reshape(-1, columns, height, width, 3).swapaxes(1, 2).reshape(-1, columns * width, 3)
