import gzip
import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import v2

from lr_torch import InputError, LogisticRegression, fit
from lr_torch.data.labels import Classes
from lr_torch.data.mnist import PACKAGED_DIGITS
from lr_torch.data.pictures.preparation import PicturePreparation, scale_pixels
from lr_torch.data.sources import describe, restore

COLOUR = PicturePreparation((3, 8, 8))
GREY = PicturePreparation((1, 8, 8))
DIGITS = PicturePreparation((1, 28, 28), light_on_dark=True)


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


def saved(picture, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, **options)
    return path


@pytest.fixture(scope="module")
def digits():
    def read(pattern, header):
        (file,) = PACKAGED_DIGITS.rglob(pattern)
        with gzip.open(file) as stream:
            return np.frombuffer(stream.read(), np.uint8, offset=header).copy()

    return read("t10k-images*", 16).reshape(-1, 28, 28), torch.from_numpy(read("t10k-labels*", 8))


@pytest.mark.parametrize("preparation", [COLOUR, GREY])
def test_features_are_torchvisions(preparation, tmp_path):
    picture = Image.fromarray(noise(30, 50, 3))
    steps = [v2.Grayscale()] * (preparation is GREY) + [v2.Resize((8, 8)), v2.PILToTensor()]
    expected = v2.Compose(steps)(picture).flatten()[None] / 255
    for source in (
        saved(picture, tmp_path / "a.png"),
        picture,
        [picture],
        noise(30, 50, 3),
        noise(1, 30, 50, 3),
    ):
        assert torch.equal(preparation.read(source).x, expected)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("L", "png"),
        ("P", "gif"),
        ("LA", "png"),
        ("RGBA", "webp"),
        ("CMYK", "tif"),
        ("RGB", "BMP"),
        ("RGB", "jpg"),
    ],
)
def test_every_mode_and_format_gives_the_same_shade(mode, suffix, tmp_path):
    path = saved(Image.new("L", (40, 23), 102).convert(mode), tmp_path / f"a.{suffix}")
    torch.testing.assert_close(COLOUR.read(path).x, torch.full((1, 192), 0.4), atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("value", "suffix"),
    [(np.uint16(102 * 257), "png"), (np.uint16(102 * 257), "pgm"), (np.float32(0.4), "tif")],
)
def test_deep_greys_are_scaled_and_not_clipped(value, suffix, tmp_path):
    path = saved(Image.fromarray(np.full((9, 9), value)), tmp_path / f"a.{suffix}")
    torch.testing.assert_close(GREY.read(path).x, torch.full((1, 64), 0.4))


@pytest.mark.parametrize(
    ("value", "suffix", "options", "shade"),
    [
        (np.uint16(1), "pgm", {}, 0),
        (np.uint16(200), "pgm", {}, 1),
        (np.uint16(300), "pgm", {}, 1),
        (np.float32(1), "tif", {}, 255),
        (np.float32(1.01), "tif", {}, 255),
        (np.int32(2**29), "tif", {}, 64),
        (np.uint16(0), "png", {"transparency": 0}, 255),
        (np.uint16(1), "png", {"transparency": 0}, 0),
        (np.uint16(0), "tif", {"tiffinfo": {262: 0}}, 255),  # WhiteIsZero
    ],
)
def test_the_format_sets_the_scale_and_not_the_pictures_maximum(value, suffix, options, shade, tmp_path):
    path = saved(Image.fromarray(np.full((8, 8), value)), tmp_path / f"a.{suffix}", **options)
    with Image.open(path) as opened:
        assert (255 * GREY.read([path, opened]).x).round().unique().tolist() == [shade]


def test_floats_beyond_white_are_counted_but_a_model_of_format_1_scales_them_as_it_did(tmp_path):
    path = saved(Image.fromarray(np.full((8, 8), np.float32(102))), tmp_path / "a.tif")
    assert "clipped" in GREY.read(path).notes[0]
    settings = {"shape": [1, 8, 8], "light_on_dark": False, "subject_side": 20}
    old = restore({"kind": "pictures", "settings": settings}, 1)
    for preparation in (old, restore(describe(old), 2)):
        torch.testing.assert_close(preparation.read(path).x, torch.full((1, 64), 0.4))


@pytest.mark.parametrize("preparation", [COLOUR, GREY])
def test_a_lab_picture_is_read(preparation, tmp_path):
    path = saved(Image.new("RGB", (8, 8), (102, 102, 102)).convert("LAB"), tmp_path / "a.tif")
    assert preparation.read(path).x.unique().tolist() == pytest.approx([0.4], abs=0.01)


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_torchvisions_layout_is_one_picture_in_a_list_or_a_batch_and_ambiguous_alone(channels, tmp_path):
    path = saved(Image.fromarray(noise(8, 9, channels)), tmp_path / "a.png")
    decoded = v2.PILToTensor()(Image.fromarray(noise(8, 9, channels)))
    for source in ([decoded], decoded[None], [decoded.numpy()]):
        assert torch.equal(COLOUR.read(source).x, COLOUR.read(path).x)
    assert len(COLOUR.read(list(decoded)).x) == channels
    with pytest.raises(InputError, match=f"one picture of {channels} channels, or {channels} grey"):
        COLOUR.read(decoded)


def test_what_lies_under_transparency_does_not_count(tmp_path):
    hidden = noise(8, 8, 4)
    hidden[..., 3] = 0
    palette = saved(Image.new("P", (8, 8), 3), tmp_path / "a.gif", transparency=3)
    assert (COLOUR.read([hidden, palette]).x == 1).all()


def test_exif_rotation_is_applied(tmp_path):
    upright = Image.fromarray(noise(8, 16, 3))
    exif = Image.Exif()
    exif[0x0112] = 6  # turn clockwise to view
    path = saved(upright.transpose(Image.Transpose.ROTATE_90), tmp_path / "a.png", exif=exif)
    assert torch.equal(COLOUR.read(path).x, COLOUR.read(upright).x)
    with Image.open(path) as opened:
        assert torch.equal(COLOUR.read(opened).x, COLOUR.read(upright).x)


def test_a_folder_is_read_in_order_without_its_strays(tmp_path):
    for name in ("dog/deep/b.PNG", "cat/a.jpg", "loose.png", ".thumbnails/x.png"):
        saved(Image.new("RGB", (5, 5)), tmp_path / name)
    for name in ("cat/notes.txt", "cat/._a.jpg", "cat/Thumbs.db"):
        (tmp_path / name).write_text("not a picture")
    (tmp_path / "dog" / "loop").symlink_to(tmp_path)
    every = GREY.read(tmp_path)
    assert every.ids == {"file": ["cat/a.jpg", "dog/deep/b.PNG", "loose.png"]}
    assert every.notes == ["Skipped files that are not pictures: 'cat/notes.txt'."]
    labelled = GREY.read(tmp_path, Classes(("Dog", "Cat")))
    assert labelled.y.tolist() == [1, 0]
    assert "loose.png" in labelled.notes[1]
    with pytest.raises(InputError, match="'dog' is not one of"):
        GREY.read(tmp_path, Classes(("cat", "bird")))


@pytest.mark.parametrize("suffix", ["png", "jpg", "gif", "webp", "bmp"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5])
def test_a_broken_picture_is_named(suffix, share, tmp_path):
    content = saved(Image.fromarray(noise(64, 64, 3)), tmp_path / f"good.{suffix}").read_bytes()
    (tmp_path / f"cut.{suffix}").write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=f"cut.{suffix}"):
        COLOUR.read(tmp_path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [11_000, 100_000])
def test_a_huge_picture_is_refused_from_its_header(side, tmp_path):
    content = bytearray(saved(Image.new("L", (1, 1)), tmp_path / "huge.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "huge.png").write_bytes(content)
    with pytest.raises(InputError, match=r"huge\.png is too large.*120,000,000"):
        GREY.read(tmp_path)


def test_values_that_are_no_picture_are_refused():
    with pytest.raises(InputError, match="uint8"):
        GREY.read(np.zeros((8, 8)))


def test_mnists_own_digits_are_unchanged_whichever_way_round(digits):
    pixels = digits[0][:300]
    plain, negative = DIGITS.read(pixels), DIGITS.read(255 - pixels)
    assert torch.equal(plain.x, scale_pixels(torch.from_numpy(pixels)))
    assert torch.equal(negative.x, plain.x)
    assert not plain.notes
    assert "300 of 300 pictures inverted" in negative.notes[0]


def enlarged(digit):
    return np.asarray(Image.fromarray(digit).resize((140, 140), Image.Resampling.BICUBIC))


def photographed(digit):
    """Pencil in a corner of unevenly lit paper."""
    pencil = np.pad(enlarged(digit), ((10, 120), (200, 10)))
    return (200 - np.linspace(0, 30, 350) - 0.5 * pencil + noise(270, 350) / 32).astype(np.uint8)


def on_transparency(shade):
    return lambda digit: np.dstack([np.full((140, 140, 3), shade, np.uint8), enlarged(digit)])


@pytest.mark.parametrize("redraw", [enlarged, photographed, on_transparency(0), on_transparency(255)])
def test_digits_drawn_in_other_ways_are_read_rightly(digits, redraw):
    pixels, y = digits
    model = LogisticRegression(784)
    fit(model, scale_pixels(torch.from_numpy(pixels[1500:])), y[1500:], solver="sgd", epochs=5, init="zeros")
    assert torch.equal(model.predict(DIGITS.read([redraw(digit) for digit in pixels[:40]]).x), y[:40].long())


def test_a_blank_page_is_reported():
    assert "blank" in DIGITS.read(np.full((50, 50), 255, np.uint8)).notes[-1]


def small_in_a_corner(digit):
    return np.pad(np.asarray(Image.fromarray(digit).reduce(2)), ((0, 14), (0, 14)))


@pytest.mark.parametrize(
    "redraw", [small_in_a_corner, lambda digit: np.roll(digit, -4, axis=1), lambda digit: digit // 8]
)
def test_a_picture_of_mnists_size_is_still_framed_if_its_digit_is_not(digits, redraw):
    pixels, y = digits
    model = LogisticRegression(784)
    fit(model, scale_pixels(torch.from_numpy(pixels[1500:])), y[1500:], solver="sgd", epochs=5, init="zeros")
    examples = DIGITS.read([redraw(digit) for digit in pixels[:40]])
    assert torch.equal(model.predict(examples.x), y[:40].long())
    assert "40 of 40 pictures cropped" in examples.notes[0]
