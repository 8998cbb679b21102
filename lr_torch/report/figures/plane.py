"""Points of one or two features, and the frames of a moving boundary. Needs no matplotlib."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw

from lr_torch.report.figures.drawing import Step
from lr_torch.report.figures.palette import class_colours
from lr_torch.rows.terms import Term

MOST_FRAMES = 60
_SIDE = 400  # pixels


@dataclass(frozen=True)
class Points:
    """A sample of the training rows."""

    x: NDArray  # (n, 1) or (n, 2), as the model takes them
    y: NDArray  # (n,)
    terms: Sequence[Term]
    names: Sequence[str]  # of the classes

    def span(self, count: int) -> NDArray:
        """(count, d): evenly spaced values of each feature, from just below the points to just above."""
        low, high = self.x.min(0), self.x.max(0)
        margin = np.where(high > low, 0.06 * (high - low), 1)
        return np.linspace(low - margin, high + margin, count)

    def in_user_units(self, x: NDArray) -> NDArray:
        return x * [term.scale for term in self.terms] + [term.centre for term in self.terms]


def class_logits(weights: NDArray | Sequence[Sequence[float]], x: NDArray) -> NDArray:
    """(outputs, d + 1) and (..., d) -> (..., classes). Of two classes, class 0 has the logit 0."""
    weights = np.asarray(weights)
    logits = x @ weights[:, :-1].T + weights[:, -1]
    return logits if len(weights) > 1 else np.concatenate([np.zeros_like(logits), logits], -1)


def regions(points: Points, weights: Sequence[Sequence[float]]) -> NDArray:
    """(side, side): the class predicted at each place in the plane, with the top row first."""
    across, up = points.span(_SIDE).T
    return np.stack(
        [class_logits(weights, np.stack([across, np.full(_SIDE, v)], 1)).argmax(1) for v in up[::-1]]
    )


def region_colours(points: Points, predicted: NDArray) -> NDArray:
    """A pale shade of each place's class, with a black line where the class changes."""
    colours = np.array([ImageColor.getrgb(colour) for colour in class_colours(len(points.names))])
    image = (0.14 * colours + 0.86 * 255).astype(np.uint8)[predicted]
    for axis in (0, 1):
        changes = np.diff(predicted, axis=axis, prepend=predicted.take([0], axis)) != 0
        image[changes | np.roll(changes, -1, axis)] = 0
    return image


def boundary_image(points: Points, weights: Sequence[Sequence[float]]) -> NDArray:
    """The points over the regions that these weights give, as (side, side, 3) uint8."""
    image = Image.fromarray(region_colours(points, regions(points, weights)))
    low, high = points.span(2)
    colours, pen = class_colours(len(points.names)), ImageDraw.Draw(image)
    for (across, up), y in zip(
        ((points.x - low) / (high - low) * (_SIDE - 1)).tolist(), points.y, strict=True
    ):
        pen.circle((round(across), round(_SIDE - 1 - up)), 3, colours[y], outline="white")
    return np.asarray(image)


def spread(steps: Sequence[Step], most: int) -> list[Step]:
    """At most `most` steps from first to last, with more of the early ones, where most happens."""
    if len(steps) <= most:
        return list(steps)
    return [steps[i - 1] for i in np.unique(np.geomspace(1, len(steps), most).round().astype(int))]


def boundary_film(points: Points, steps: Sequence[Step], step_name: str) -> bytes:
    """A GIF with a frame for each step."""
    frames = []
    for step in spread(steps, MOST_FRAMES):
        frame = Image.new("RGB", (_SIDE, _SIDE + 30), "white")
        frame.paste(Image.fromarray(boundary_image(points, step.weights or [])), (0, 30))
        error = f": {step.error['train']:.1%} of training rows wrong" if "train" in step.error else ""
        ImageDraw.Draw(frame).text((8, 6), f"{step_name} {step.step}{error}", "black", font_size=15)
        frames.append(frame.quantize(64, Image.Quantize.FASTOCTREE))
    pauses = [1000 if position in (0, len(frames) - 1) else 200 for position in range(len(frames))]
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=pauses, loop=0)
    return file.getvalue()
