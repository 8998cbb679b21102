"""Figures for pictures: the filter, the worst mistakes, and one prediction taken apart."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from lr_torch.report.figures.canvas import DPI, GREY, panel, png, sheet
from lr_torch.report.figures.palette import BLUE, RED, probability, short, signed_colours
from lr_torch.report.figures.raster import columns_for, filter_tiles, mosaic, picture_colours, resized

Shape = tuple[int, int, int]
_CHANNELS = ("red channel", "green channel", "blue channel")


def filters(weight: NDArray, shape: Shape, names: Sequence[str]) -> bytes:
    tiles = filter_tiles(weight, shape)
    columns = columns_for(len(tiles))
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
    colours = signed_colours(resized(tiles, side))
    return png(_captioned(colours, columns, title, captions, ["black"] * len(tiles)))


def mistakes(
    x: NDArray, shape: Shape, true: Sequence[str], said: Sequence[str], sureness: NDArray, title: str
) -> bytes:
    """Pictures `x` (n, d), each with its true class, and the predicted one with its probability."""
    captions = [
        f"is {short(label, 14)}\nsaid {short(guess, 12)}\np {probability(p)}"
        for label, guess, p in zip(true, said, sureness, strict=True)
    ]
    colours = [GREY if label == guess else RED for label, guess in zip(true, said, strict=True)]
    return png(_captioned(resized(picture_colours(x, shape), 140), min(len(x), 6), title, captions, colours))


def explanation(
    x: NDArray, weight: NDArray, bias: float, rival: float, shape: Shape, name: str, title: str
) -> bytes:
    """From the picture `x` (d,) to p = sigmoid(x . weight + bias - rival) for the class `name`.

    `rival` is 0 for two classes. For more it is the log-sum-exp of the other logits, which makes p the
    softmax. Colour channels are added up to show one number a pixel.
    """
    figure = sheet(13, 3.7)
    figure.suptitle(title, y=0.97)
    product = (x * weight).reshape(shape).sum(0)
    pictures = {
        "the input, x": picture_colours(x, shape)[0],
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
    return png(figure)


def _captioned(
    tiles: NDArray, columns: int, title: str, captions: Sequence[str], colours: Sequence[str]
) -> Figure:
    """One mosaic, pixel for pixel, under a title. Axes for each tile would take many times as long."""
    headroom = 8 + 16 * max(len(caption.splitlines()) for caption in captions)
    image = mosaic(tiles, columns, headroom)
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
