"""How pictures become features: resized, scaled to 0..1 and flattened."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps
from torch import Tensor

from lr_torch.data.dataset import Examples, NumberedTerms, Shape, Unnamed
from lr_torch.data.labels import LEFT_OUT, Classes, listed
from lr_torch.data.options import MAX_IMAGE_SIZE, DataOptions
from lr_torch.data.pictures import mnist_style
from lr_torch.data.pictures.decode import SUFFIXES, decode, eight_bit, eight_bit_by_maximum, is_deep, opaque
from lr_torch.errors import InputError

type Picture = Path | Image.Image

_MOST_CHANNELS = 4
_OFF_SCALE = "clipped or flattened, since white is 1 for floats and otherwise the type's largest value"


def scale_pixels(pixels: Tensor) -> Tensor:
    """(n, ...) uint8 -> (n, d) float32 in 0..1, as torchvision's `ToTensor` gives."""
    return pixels.flatten(1).float().div_(255)


def is_hidden(name: str) -> bool:
    """Whether a file or folder is the operating system's or an editor's, and not the user's."""
    return name.startswith(".") or name.casefold() in ("__macosx", "thumbs.db", "desktop.ini")


def find_pictures(folder: Path) -> tuple[list[Path], list[str]]:
    """The pictures under a folder in sorted order, and a note that names the other files."""
    files, visited = [], set()
    for parent, folders, names in os.walk(folder, onerror=_fail, followlinks=True):
        visited.add(Path(parent).resolve())  # a link that leads back is not followed
        folders[:] = [f for f in folders if not is_hidden(f) and Path(parent, f).resolve() not in visited]
        files += [Path(parent, name) for name in names if not is_hidden(name)]
    pictures = sorted(file for file in files if file.suffix.lower() in SUFFIXES)
    if not pictures:
        raise InputError(f"{folder} holds no pictures ({', '.join(sorted(SUFFIXES))}).")
    others = sorted(shown(file.relative_to(folder)) for file in files if file.suffix.lower() not in SUFFIXES)
    return pictures, [f"Skipped files that are not pictures: {listed(others)}."] if others else []


@dataclass(frozen=True)
class PicturePreparation(Unnamed):
    kind: ClassVar[str] = "pictures"

    shape: Shape = field()  # the features are in this order
    light_on_dark: bool = False  # the MNIST family: one light subject, centred on black
    subject_side: int = 20  # with `light_on_dark`: the subject's longer side, in pixels
    scale_by_maximum: bool = False  # only in a model that was first saved in format 1

    @property
    def terms(self) -> NumberedTerms:
        return NumberedTerms(math.prod(self.shape))

    def read(
        self, source: Any, classes: Classes | None = None, options: DataOptions | None = None
    ) -> Examples:
        """Prepare a file, a folder, a Pillow image, a uint8 array, or a list of files, images or arrays.

        With `classes`, the source is a folder that holds a folder for each class.
        """
        if isinstance(source, str | os.PathLike) and Path(source).is_dir():
            return self.read_files(Path(source), *find_pictures(Path(source)), classes)
        if classes is not None:
            raise InputError("Labelled pictures are a folder that holds one folder for each class.")
        many = isinstance(source, list | tuple) or _is_batch(source)
        pictures = [_as_picture(item) for item in (source if many else [source])]
        x, notes = self._features(pictures)
        names = [shown(picture.name) for picture in pictures if isinstance(picture, Path)]
        return Examples(x, ids={"file": names} if len(names) == len(pictures) else {}, notes=notes)

    def read_files(
        self, folder: Path, files: Sequence[Path], notes: Sequence[str], classes: Classes | None
    ) -> Examples:
        """Prepare files under `folder`. A file's label is the name of its topmost folder in there."""
        y = None
        if classes is not None:
            loose = [shown(file.name) for file in files if file.parent == folder]
            labels = {
                file: shown(file.relative_to(folder).parts[0]) for file in files if file.parent != folder
            }
            indices = dict(zip(labels, classes.indices(labels.values()), strict=True))
            files = [file for file, index in indices.items() if index != LEFT_OUT]
            if not files:
                raise InputError(f"{folder} has no folder of pictures named {listed(classes.names)}.")
            y = torch.tensor([indices[file] for file in files])
            notes = [*notes, f"Skipped pictures in no class's folder: {listed(loose)}."] if loose else notes
        x, changes = self._features(files)
        names = [shown(file.relative_to(folder).as_posix()) for file in files]
        return Examples(x, y, ids={"file": names}, notes=[*notes, *changes])

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        channels, height, width, side = map(int, (*saved["shape"], saved["subject_side"]))
        if channels not in (1, 3) or not 0 < min(height, width, side) <= max(height, width) <= MAX_IMAGE_SIZE:
            raise ValueError(f"no picture has the shape {saved['shape']}")
        return cls(
            (channels, height, width), bool(saved["light_on_dark"]), side, bool(saved["scale_by_maximum"])
        )

    def _features(self, pictures: Sequence[Picture]) -> tuple[Tensor, list[str]]:
        pixels = np.empty((len(pictures), *self.shape), np.uint8)
        changes: Counter[str] = Counter()
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # Pillow decodes outside the GIL
            for row, (values, done) in enumerate(pool.map(self._pixels, pictures)):
                pixels[row] = values
                changes.update(done)
        total = len(pictures)
        notes = [
            (f"{count:,} of {total:,} pictures" if total > 1 else "The picture was") + f" {change}."
            for change, count in changes.items()
        ]
        return scale_pixels(torch.from_numpy(pixels)), notes

    def _pixels(self, picture: Picture) -> tuple[NDArray, list[str]]:
        """(channels, height, width) uint8, and what was done to it that the user should know."""
        channels, height, width = self.shape
        if isinstance(picture, Path):
            picture = decode(
                picture, mnist_style.WORKING_SIDE if self.light_on_dark else 2 * max(height, width)
            )
        done = []
        if is_deep(picture):
            picture, is_lossy = (
                (eight_bit_by_maximum(picture), False) if self.scale_by_maximum else eight_bit(picture)
            )
            done += [_OFF_SCALE] * is_lossy
        picture = opaque(picture, "RGB" if channels == 3 else "L", contrast=self.light_on_dark)
        if not self.light_on_dark:
            resized = picture.resize((width, height), Image.Resampling.BILINEAR)
            return np.atleast_3d(np.asarray(resized)).transpose(2, 0, 1), done
        grey, inverted = mnist_style.light_on_dark(
            np.asarray(picture.reduce(max(picture.size) // mnist_style.WORKING_SIDE or 1))
        )
        if inverted:
            done.append("inverted from dark on light: the model learned light on dark")
        if not mnist_style.is_framed(grey, (height, width), self.subject_side):
            grey = mnist_style.framed(grey, (height, width), self.subject_side)
            done.append("cropped, resized and centred, as the training pictures were")
        if grey.min() == grey.max():
            done.append("blank, so the prediction means nothing")
        return grey[None], done


def _is_batch(source: Any) -> bool:
    """Whether an array or a tensor holds many pictures along its first side."""
    shape = tuple(getattr(source, "shape", ()))
    if len(shape) == 3 and 1 < shape[0] <= _MOST_CHANNELS < shape[2]:
        raise InputError(
            f"Values of shape {shape} may be one picture of {shape[0]} channels, or {shape[0]} grey "
            "pictures. Pass [values] for one picture, or list(values) for several."
        )
    return len(shape) > 3 or (len(shape) == 3 and shape[2] > _MOST_CHANNELS)


def _has_channels_first(values: Any) -> bool:
    """Where either end could be the channels, torchvision has them first and NumPy's libraries last."""
    first, _, last = np.shape(values)
    return first <= _MOST_CHANNELS and (last > _MOST_CHANNELS or isinstance(values, Tensor))


def _as_picture(item: Any) -> Picture:
    if isinstance(item, str | os.PathLike):
        if not Path(item).is_file():
            raise InputError(f"There is no picture or folder at {item}.")
        return Path(item)
    if isinstance(item, Image.Image):
        item.load()  # here, since two threads may be given the same one
        is_upright = item.getexif().get(ExifTags.Base.Orientation, 1) == 1
        return item if is_upright else ImageOps.exif_transpose(item)  # a copy lacks a TIFF's tags
    array = np.asarray(item)
    if array.ndim == 3 and _has_channels_first(item):
        array = array.transpose(1, 2, 0)
    if array.shape[2:] == (1,):
        array = array[..., 0]
    if (
        array.dtype != np.uint8
        or array.ndim < 2
        or array.shape[2:] not in ((), (2,), (3,), (4,))
        or not array.size
    ):
        raise InputError(
            "A picture is a file, a Pillow image, or uint8 values of shape (height, width), "
            f"(height, width, 3) or (3, height, width), not {array.dtype} of shape {array.shape}."
        )
    return Image.fromarray(array)


def shown(name: str | Path) -> str:
    """A file's name as text that can be written, whatever bytes it holds."""
    return os.fsencode(name).decode(errors="replace")


def _fail(error: OSError) -> None:
    raise error  # os.walk would skip a folder that it cannot list
