"""Files that may be compressed, as tables and LIBSVM files often are."""

import io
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


def open_unpacked(path: Path, most: int | None = None) -> IO[bytes]:
    """The file's content. Of a compressed file, only the first `most` bytes, if that is given."""
    if path.suffix.lower() not in (".gz", ".bz2", ".xz", ".zst", ".zip"):
        return path.open("rb")
    with path.open("rb") as packed:
        try:
            with _unpacking(packed, path) as file:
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


def _unpacking(packed: IO[bytes], path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        return {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}[path.suffix.lower()].open(packed)
    archive = zipfile.ZipFile(packed)
    files = [one for one in archive.infolist() if not (one.is_dir() or Path(one.filename).name[0] == ".")]
    if len(files) != 1:
        raise InputError(f"{path.name} holds {len(files):,} files, not one. Unpack it yourself.")
    return archive.open(files[0])
