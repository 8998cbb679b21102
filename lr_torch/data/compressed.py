"""Files that may be compressed or cut into parts, as tables often are. Imports nothing heavy."""

import io
import re
from pathlib import Path
from typing import IO
lazy import bz2
lazy import gzip
lazy import lzma
lazy import zipfile
lazy import zlib
lazy from compression import zstd

from lr_torch.errors import InputError

MAX_UNPACKED_BYTES = 2**30
PARQUET_SUFFIXES = (".parquet", ".pq")
NOT_PARTS = (".", "_")  # how the files start that Spark leaves beside its parts

_SIGNATURE = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d1AY&SY)|(?P<lzma>\xfd7zXZ)|(?P<zstd>\x28\xb5\x2f\xfd)"
)


def open_unpacked(path: Path, most: int | None = None) -> IO[bytes]:
    """The file's content. Of a compressed file, only the first `most` bytes, if that is given."""
    packed = path.open("rb")
    signature = _SIGNATURE.match(packed.peek())
    if not (signature or path.suffix.lower() == ".zip"):  # by its name, as a workbook is a zip file too
        return packed
    with packed:
        try:
            with _unpacking(packed, signature.lastgroup if signature else None, path) as file:
                data = file.read(most or MAX_UNPACKED_BYTES + 1)
        # zipfile raises RuntimeError for a password, and for a method that it lacks.
        except (
            OSError,
            EOFError,
            RuntimeError,
            zlib.error,
            lzma.LZMAError,
            zstd.ZstdError,
            zipfile.BadZipFile,
        ) as error:
            raise InputError(f"{path.name} cannot be unpacked: {error}.") from None
    if len(data) > MAX_UNPACKED_BYTES:
        limit = f"{MAX_UNPACKED_BYTES >> 20:,} MB"
        raise InputError(f"{path.name} unpacks to more than the limit of {limit}. Unpack it yourself.")
    return io.BytesIO(data)


def _unpacking(packed: IO[bytes], method: str | None, path: Path) -> IO[bytes]:
    if method:
        return {"gzip": gzip, "bz2": bz2, "lzma": lzma, "zstd": zstd}[method].open(packed)
    archive = zipfile.ZipFile(packed)
    files = [one for one in archive.infolist() if not (one.is_dir() or Path(one.filename).name[0] == ".")]
    if len(files) != 1:
        raise InputError(f"{path.name} holds {len(files):,} files, not one. Unpack it yourself.")
    return archive.open(files[0])


def is_parquet(path: Path) -> bool:
    """Whether this is a Parquet file, or a folder of them, maybe in folders such as `year=2024`."""
    if not path.is_dir():
        return path.suffix.lower() in PARQUET_SUFFIXES
    shown = [one for one in path.iterdir() if not one.name.startswith(NOT_PARTS)]
    folders = [one for one in shown if one.is_dir()]
    return all("=" in one.name for one in folders) and any(map(is_parquet, shown))
