"""Figures for pictures: the filter, the worst mistakes, and one prediction taken apart."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
lazy from matplotlib.figure import Figure

from lr_torch.data.dataset import Examples, Shape
from lr_torch.metrics.scores import decide
from lr_torch.predictor.contributions import Explained
from lr_torch.predictor.predictor import Predictor
from lr_torch.report.figures.canvas import (
    BLUE,
    DPI,
    GREY,
    RED,
    as_array,
    panel,
    probability,
    sheet,
    short,
    signed_colours,
    style,
)
from lr_torch.rows.features import dense

MOST_MISTAKES = 12
MOST_TILES = 100
GAP = 4  # pixels between the tiles of a mosaic
_CHANNELS = ("red channel", "green channel", "blue channel")


def filter_image(weight: NDArray, shape: Shape) -> NDArray:
    """The weights, each in its pixel's place, as (height, width, 3) uint8."""
    tiles = _filter_tiles(weight, shape)
    columns = _columns_for(len(tiles))
    return _mosaic(signed_colours(_resized(tiles, min(280, 1120 // columns))), columns)


@style()
def filters(weight: NDArray, shape: Shape, names: Sequence[str]) -> Figure:
    tiles = _filter_tiles(weight, shape)
    columns = _columns_for(len(tiles))
    side = min(364, 900 // columns)
    if len(weight) == 1:
        captions = list(_CHANNELS) if len(tiles) == 3 else [""]
        key = f"red counts for {short(names[1], 14)}, blue for {short(names[0], 14)}"
    else:
        captions = [short(name, side // 9) for name in names[: len(tiles)]]
        key = "red counts for the class, blue against it"
        key += f" (the first {len(tiles)} classes)" if len(tiles) < len(names) else ""
    scale = f"white is 0, full colour is \u00b1{abs(tiles).max():.3g}"
    title = "\n".join(["The filter: one weight for each pixel", key, scale])
    colours = signed_colours(_resized(tiles, side))
    return _captioned(colours, columns, title, captions, ["black"] * len(tiles))


@style()
def mistakes(examples: Examples, predictor: Predictor, shape: Shape) -> Figure:
    """The pictures of the highest loss, each with its class, and the predicted one with its probability."""
    assert examples.y is not None
    logits, names = predictor.logits(examples.x), predictor.classes.names
    likelihood = predictor.model.likelihood
    predicted, loss = decide(logits), likelihood.loss(logits, examples.y.long())
    wrong = predicted != examples.y
    worst = torch.from_numpy(np.lexsort((-loss.numpy(), ~wrong.numpy()))[:MOST_MISTAKES])
    title = f"The worst mistakes: {int(wrong.sum()):,} wrong of {len(wrong):,} pictures"
    if not wrong[worst].all():
        title += "\nin grey, the right answers that were least sure"
    x = as_array(dense(examples.x.index_select(0, worst)))
    true, said = ([names[c] for c in classes[worst].tolist()] for classes in (examples.y, predicted))
    sureness = (-likelihood.loss(logits[worst], predicted[worst])).exp().tolist()
    captions = [
        f"is {short(label, 14)}\nsaid {short(guess, 12)}\np {probability(p)}"
        for label, guess, p in zip(true, said, sureness, strict=True)
    ]
    colours = [GREY if label == guess else RED for label, guess in zip(true, said, strict=True)]
    return _captioned(_resized(_picture_colours(x, shape), 140), min(len(x), 6), title, captions, colours)


@style()
def explanation(row: Explained, names: Sequence[str], shape: Shape, which: str) -> Figure:
    """From the picture x to p = sigmoid(x . weight + bias - rival), for the explained class.

    `rival` is 0 for two classes. For more it is the log-sum-exp of the other logits, which makes p the
    softmax. Colour channels are added up to show one number a pixel.
    """
    x, weight, bias = as_array(dense(row.x)[0]), row.weight[row.output[0]], row.intercept[0]
    others, name = np.delete(row.logits[0], row.output[0]), names[row.subject[0]]
    rival = np.logaddexp.reduce(others) if len(others) else 0
    figure = sheet(13, 3.7)
    figure.suptitle(f"{which}: predicted {short(names[row.predicted[0]])}", y=0.97)
    product = (x * weight).reshape(shape).sum(0)
    pictures = {
        "the input, x": _picture_colours(x, shape)[0],
        f"the filter for {short(name, 14)}, w": signed_colours(weight.reshape(shape).sum(0)),
        "their product, pixel by pixel": signed_colours(product),
    }
    for position, (caption, picture) in enumerate(pictures.items()):
        axes = panel(figure, 0.15 + 2.55 * position, 0.65, 2.25, 2.25, title=caption, xticks=[], yticks=[])
        axes.imshow(picture)
        axes.spines[:].set(visible=True, color="#bbbbbb")
    for left, sign in ((2.55, "\u00d7"), (5.1, "=")):
        figure.text(left / 13, 0.48, sign, size=16, ha="center", va="center")

    logit = product.sum() + bias
    parts = {"red\npixels": product.clip(0).sum(), "blue\npixels": product.clip(None, 0).sum(), "bias": bias}
    axes = panel(
        figure, 7.8, 0.65, 2.2, 2.25, title=f"sum {product.sum():.2f} + bias = {logit:.2f}", yticks=[]
    )
    heights = [*parts.values(), logit]
    bars = axes.bar([*parts, "logit"], heights, color=[RED if height > 0 else BLUE for height in heights])
    axes.bar_label(bars, fmt="%+.2f", size=9, padding=2)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(y=0.18)
    axes.spines["left"].set_visible(False)

    def curve(z: NDArray | float) -> NDArray:
        return np.exp(-np.logaddexp(0, rival - z))

    axes = panel(
        figure, 10.55, 0.65, 2.25, 2.25, xlabel="logit" if rival == 0 else "logit, the others held still"
    )
    axes.set(title=f"p({short(name, 12)}) {probability(float(curve(logit)))}", yticks=[0, 0.5, 1])
    z = rival + max(6, 1.2 * abs(logit - rival)) * np.linspace(-1, 1, 201)
    axes.plot(z, curve(z), color="black")
    axes.axhline(0.5, color=GREY, linestyle=":")
    axes.plot(logit, curve(logit), "o", markersize=9, color=RED if logit > rival else BLUE)
    return figure


def _captioned(
    tiles: NDArray, columns: int, title: str, captions: Sequence[str], colours: Sequence[str]
) -> Figure:
    """One mosaic, pixel for pixel, under a title. Axes for each tile would take many times as long."""
    headroom = 8 + 16 * max(len(caption.splitlines()) for caption in captions)
    image = _mosaic(tiles, columns, headroom)
    cell_height, cell_width = len(image) / -(-len(tiles) // columns), image.shape[1] / columns
    width, height = max(image.shape[1] + 24, 460), len(image) + 24 + 19 * len(title.splitlines())
    left, bottom = (width - image.shape[1]) // 2, 8
    figure = sheet(width / DPI, height / DPI)
    figure.figimage(image, left, bottom, origin="upper")
    figure.text(0.5, 1 - 10 / height, title, ha="center", va="top", size=11)
    for position, (caption, colour) in enumerate(zip(captions, colours, strict=True)):
        row, column = divmod(position, columns)
        x, y = left + (column + 0.5) * cell_width, bottom + len(image) - row * cell_height - headroom + 2
        figure.text(x / width, y / height, caption, ha="center", va="bottom", size=9, color=colour)
    return figure


def _filter_tiles(weight: NDArray, shape: Shape) -> NDArray:
    """(outputs, d) -> (tiles, h, w): a single filter's channels, or each class's sum over its channels."""
    filters = weight[:MOST_TILES].reshape(-1, *shape)
    return filters[0] if len(filters) == 1 else filters.sum(1)


def _columns_for(tiles: int) -> int:
    return min(tiles, 5) if tiles <= 20 else math.ceil(math.sqrt(tiles))


def _picture_colours(x: NDArray, shape: Shape) -> NDArray:
    """Features (n, d) in 0..1 -> pictures (n, h, w, 3)."""
    pixels = (255 * x.reshape(-1, *shape)).round().astype(np.uint8).transpose(0, 2, 3, 1)
    return pixels.repeat(3 // shape[0], axis=3)


def _resized(tiles: NDArray, side: int) -> NDArray:
    """(n, h, w, ...) with its pixels repeated, or skipped, to be at most `side` across."""
    longest = max(tiles.shape[1:3])
    if longest > side:
        stride = math.ceil(longest / side)
        return tiles[:, ::stride, ::stride]
    return tiles.repeat(side // longest, axis=1).repeat(side // longest, axis=2)


def _mosaic(tiles: NDArray, columns: int, headroom: int = 0) -> NDArray:
    """Tiles (n, h, w, 3) in rows, framed in grey, with `headroom` white pixels above each for a caption."""
    if len(tiles) == 1 and not headroom:
        return tiles[0]
    framed = np.pad(tiles, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=190)
    cells = np.pad(
        framed, ((0, -len(tiles) % columns), (headroom, GAP), (0, GAP), (0, 0)), constant_values=255
    )
    _, height, width, _ = cells.shape
    return cells.reshape(-1, columns, height, width, 3).swapaxes(1, 2).reshape(-1, columns * width, 3)
