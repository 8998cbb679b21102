"""Getting the four files of MNIST or Fashion-MNIST onto the disk, whole.

torchvision's own download waits for ever on a silent mirror, and trusts any unpacked file that exists.
"""

import gzip
import math
import socket
import struct
import zlib
from http.client import HTTPException
from pathlib import Path

from filelock import FileLock
from torchvision.datasets import MNIST
from torchvision.datasets.utils import download_url

from lr_torch.errors import InputError
from lr_torch.storage import write_atomically

PACKAGED_DIGITS = Path(__file__).with_name("digits_0_1")
MIRROR_PATIENCE = 10.0  # seconds of silence before the next mirror is tried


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
    failures = []
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(MIRROR_PATIENCE)  # torchvision takes no timeout
    try:
        for mirror in list(mirrors):
            try:
                download_url(mirror + archive.name, archive.parent, archive.name, md5)
                return
            except (OSError, HTTPException, RuntimeError) as error:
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
