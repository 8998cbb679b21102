"""MNIST and Fashion-MNIST, downloaded and read by torchvision.

Its `download=True` waits for ever on a silent mirror, and trusts any unpacked file that exists. So the wait
is bounded here, and the files are checked.
"""

import gzip
import math
import socket
import struct
import zlib
from http.client import HTTPException
from pathlib import Path

import torch
from filelock import FileLock
from platformdirs import user_cache_path
lazy from torchvision.datasets import MNIST, FashionMNIST
lazy from torchvision.datasets.utils import download_url

from lr_torch.data.dataset import Dataset, Examples
from lr_torch.data.labels import LEFT_OUT, Classes
from lr_torch.data.options import DataOptions
from lr_torch.data.pictures.preparation import PicturePreparation, scale_pixels
from lr_torch.errors import InputError
from lr_torch.storage import write_atomically

SHAPE = (1, 28, 28)
PACKAGED_DIGITS = Path(__file__).with_name("digits_0_1")
MIRROR_PATIENCE = 10.0  # seconds of silence before the next mirror is tried


def load(options: DataOptions, seed: int) -> Dataset:
    kind = FashionMNIST if options.source == "fashion_mnist" else MNIST
    classes = Classes.choose(range(10), options.classes, options.positive)
    root = Path(options.root) if options.root else user_cache_path("lr_torch")
    notes = []
    unpack(kind, root)
    if absent := lacking(kind, root):
        if kind is MNIST and classes.kept == ("0", "1"):
            notes = [f"{file} is damaged. The packaged digits are used." for file in absent if file.exists()]
            root /= PACKAGED_DIGITS.name
            unpack(kind, root, PACKAGED_DIGITS)
        else:
            download(kind, root)
    train, test = (_examples(kind, root, classes, train) for train in (True, False))
    preparation = PicturePreparation(SHAPE, light_on_dark=True, subject_side=20 if kind is MNIST else 28)
    return Dataset(Examples(train.x, train.y, notes=notes), test, classes, preparation)


def is_root(folder: Path) -> bool:
    """Whether this is a folder in which torchvision keeps the MNIST family."""
    return any(folder.glob("*MNIST/raw"))


def read_test(root: Path, classes: Classes) -> Examples:
    """The test pictures under a root of torchvision's, which must hold only one of the two data sets."""
    kinds = [kind for kind in (MNIST, FashionMNIST) if raw_folder(kind, root).is_dir()]
    if len(kinds) != 1:
        raise InputError(f"{root} must hold either MNIST/raw or FashionMNIST/raw, and not both.")
    return _examples(kinds[0], root, classes, train=False)


def _examples(kind: type[MNIST], root: Path, classes: Classes, train: bool) -> Examples:
    if absent := lacking(kind, root):
        raise InputError(f"{absent[0]} is missing or damaged.")
    pictures = kind(root, train=train)
    if pictures.data.shape != (len(pictures.targets), 28, 28) or (pictures.targets > 9).any():
        raise InputError(f"The pictures and labels in {pictures.raw_folder} do not belong together.")
    y = torch.tensor(classes.indices(range(10)))[pictures.targets]
    kept = y != LEFT_OUT
    return Examples(scale_pixels(pictures.data[kept]), y[kept])


def raw_folder(kind: type[MNIST], root: Path) -> Path:
    return root / kind.__name__ / "raw"


def lacking(kind: type[MNIST], root: Path) -> list[Path]:
    """The unpacked files that are missing, empty or half written."""
    files = (raw_folder(kind, root) / archive.removesuffix(".gz") for archive, _ in kind.resources)
    return [file for file in files if not _is_whole(file)]


def unpack(kind: type[MNIST], root: Path, archives: Path | None = None) -> None:
    """Mend what is lacking from the archives at hand, which are beside the files unless told."""
    for file in lacking(kind, root):
        _unpack((archives or file.parent) / f"{file.name}.gz", file)


def download(kind: type[MNIST], root: Path) -> None:
    """Fetch and unpack what is lacking."""
    folder = raw_folder(kind, root)
    folder.mkdir(parents=True, exist_ok=True)
    mirrors = list(kind.mirrors)
    with FileLock(folder / "download.lock"):  # a second run waits here, and then finds nothing lacking
        for file in lacking(kind, root):
            archive = file.with_name(f"{file.name}.gz")
            _fetch(archive, dict(kind.resources)[archive.name], mirrors)
            _unpack(archive, file)


def _fetch(archive: Path, md5: str, mirrors: list[str]) -> None:
    """Try each mirror in turn. One that fails moves to the end of the list, so it is waited for once."""
    failures, timeout = [], socket.getdefaulttimeout()
    for mirror in list(mirrors):
        socket.setdefaulttimeout(MIRROR_PATIENCE)  # torchvision takes no timeout
        try:
            download_url(mirror + archive.name, archive.parent, md5=md5)
            return
        except (OSError, HTTPException, RuntimeError) as error:  # the last for a wrong checksum
            failures.append(f"  {mirror}{archive.name}: {error}\n")
            mirrors.append(mirrors.pop(0))
        finally:
            socket.setdefaulttimeout(timeout)
    file = archive.with_suffix("")
    raise InputError(
        f"{file} is {'damaged' if file.exists() else 'missing'}, and could not be downloaded:\n"
        f"{''.join(failures)}Put the four .gz files in {archive.parent}, "
        "or set data.root to a folder that has them."
    )


def _unpack(archive: Path, file: Path) -> None:
    """Does nothing if the archive is missing or damaged, which gzip's checksum shows."""
    try:
        content = gzip.decompress(archive.read_bytes())
    except FileNotFoundError, EOFError, gzip.BadGzipFile, zlib.error:
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, content)


def _is_whole(file: Path) -> bool:
    """An IDX file of bytes is a magic number, the size of each dimension, and then that many bytes."""
    dimensions = 3 if "idx3" in file.name else 1
    header = struct.Struct(f">{1 + dimensions}I")
    try:
        with file.open("rb") as opened:
            magic, *shape = header.unpack(opened.read(header.size))
    except FileNotFoundError, struct.error:
        return False
    return bool(magic == 0x800 + dimensions and file.stat().st_size == header.size + math.prod(shape))
