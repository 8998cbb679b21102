"""Opening one picture: upright, opaque and eight bits a channel, as a viewer shows it."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, SAMPLEFORMAT

from lr_torch.errors import InputError

MAX_PIXELS = 120_000_000
FORMATS = {
    "PNG": (".png",),
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "AVIF": (".avif",),
    "PPM": (".pbm", ".pgm", ".ppm", ".pnm"),
}
SUFFIXES = frozenset(suffix for suffixes in FORMATS.values() for suffix in suffixes)


def decode(path: Path, least_side: int) -> Image.Image:
    """The picture in a file. A large JPEG is decoded at a fraction of its size, down to `least_side`."""
    try:
        with Image.open(path, formats=list(FORMATS)) as picture:
            if picture.width * picture.height > MAX_PIXELS:  # known from the header alone
                raise Image.DecompressionBombError
            picture.draft(None, (least_side, least_side))
            ImageOps.exif_transpose(picture, in_place=True)
            return picture
    except Image.DecompressionBombError, Image.DecompressionBombWarning:  # a caller may make it an error
        raise InputError(f"{path} is too large. The limit is {MAX_PIXELS:,} pixels a picture.") from None
    except UnidentifiedImageError:
        raise InputError(f"{path} is broken, or is not a picture ({', '.join(FORMATS)}).") from None
    except (OSError, ValueError, SyntaxError) as error:  # Pillow's decoders raise all three
        raise InputError(f"{path} cannot be read as a picture: {error}.") from None


def is_deep(picture: Image.Image) -> bool:
    """Whether it is grey with more than eight bits, which Pillow would clip at 255 and not scale."""
    return picture.mode[0] in "IF"


def eight_bit(picture: Image.Image) -> tuple[Image.Image, bool]:
    """A deep picture on its format's scale, and whether that lost all its detail or clipped some.

    White is 1 for floats, and otherwise the largest whole number of a TIFF's type, or of 16 bits.
    """
    tags, values = getattr(picture, "tag_v2", {}), np.asarray(picture)
    bits, is_signed = tags.get(BITSPERSAMPLE, (16,))[0], tags.get(SAMPLEFORMAT, (1,))[0] == 2
    if picture.mode == "I" and bits == 32 and not is_signed:
        values = values.view(np.uint32)  # Pillow has no unsigned type for them
    white = 1 if picture.mode == "F" else 2 ** (bits - is_signed) - 1
    scaled = (values.astype(np.float32) * (255 / white)).round()
    grey = np.nan_to_num(scaled).clip(0, 255).astype(np.uint8)
    is_lossy = (grey != scaled).any() or (grey.min() == grey.max() and values.min() < values.max())
    shown = Image.fromarray(255 - grey if tags.get(PHOTOMETRIC_INTERPRETATION) == 0 else grey)  # WhiteIsZero
    if (transparent := picture.info.get("transparency")) is not None:
        shown.putalpha(Image.fromarray(values != transparent))
    return shown, bool(is_lossy)


def eight_bit_by_maximum(picture: Image.Image) -> Image.Image:
    """A deep picture as the models of format 1 learned it: its largest value chooses the scale."""
    values = np.asarray(picture, np.float32)
    white = next((top for top in (1, 255) if picture.mode[:2] != "I;" and values.max() <= top), 65535)
    return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))


def opaque(picture: Image.Image, mode: str, contrast: bool = False) -> Image.Image:
    """The picture in mode `L` or `RGB`, laid on white, or with `contrast` on black if it is light itself."""
    if picture.mode == "LAB":  # Pillow converts it to nothing else
        picture = picture.convert("RGB")
    if not picture.has_transparency_data:
        return picture if picture.mode == mode else picture.convert(mode)
    picture = picture.convert("RGBA")
    alpha, colours = picture.getchannel("A"), picture.convert(mode)
    is_light = contrast and alpha.getbbox() is not None and ImageStat.Stat(colours, alpha).mean[0] > 127
    return Image.composite(colours, Image.new(mode, picture.size, "black" if is_light else "white"), alpha)
