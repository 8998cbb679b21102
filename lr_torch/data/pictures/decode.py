"""Opening one picture: upright, opaque and eight bits a channel, as a viewer shows it."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError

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
    except Image.DecompressionBombError:
        raise InputError(f"{path} is too large. The limit is {MAX_PIXELS:,} pixels a picture.") from None
    except UnidentifiedImageError:
        raise InputError(f"{path} is broken, or is not a picture ({', '.join(FORMATS)}).") from None
    except (OSError, ValueError, SyntaxError) as error:  # Pillow's decoders raise all three
        raise InputError(f"{path} cannot be read as a picture: {error}.") from None


def opaque(picture: Image.Image, mode: str, contrast: bool = False) -> Image.Image:
    """The picture in mode `L` or `RGB`, laid on white, or with `contrast` on black if it is light itself."""
    if picture.mode[0] in "IF":  # Pillow would clip these at 255 where they need scaling
        values = np.asarray(picture, np.float32)
        white = next((top for top in (1, 255) if picture.mode[:2] != "I;" and values.max() <= top), 65535)
        picture = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if not picture.has_transparency_data:
        return picture if picture.mode == mode else picture.convert(mode)
    picture = picture.convert("RGBA")
    alpha, colours = picture.getchannel("A"), picture.convert(mode)
    is_light = contrast and alpha.getbbox() is not None and ImageStat.Stat(colours, alpha).mean[0] > 127
    return Image.composite(colours, Image.new(mode, picture.size, "black" if is_light else "white"), alpha)
