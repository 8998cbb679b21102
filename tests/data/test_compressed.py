import bz2
import gzip
import io
import lzma
import zipfile
from compression import zstd

import pytest

from lr_torch.data import compressed
from lr_torch.data.options import DataOptions
from lr_torch.data.sources import load, with_source
from lr_torch.errors import InputError


def zipped(content, names=("rows", "__MACOSX/._rows")):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


PACKERS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": zstd.compress,
    ".ZIP": zipped,
}


@pytest.fixture
def labels(tmp_path):
    def labels(content, suffix, **options):
        (path := tmp_path / f"rows{suffix}").write_bytes(content)
        return load(with_source(DataOptions(path=str(path), test_fraction=0, **options)), 0).train.y.tolist()

    return labels


@pytest.mark.parametrize("suffix", PACKERS)
def test_tables_and_libsvm_files_are_unpacked(labels, suffix):
    assert labels(PACKERS[suffix](b"x,y\n1,b\n2,a\n3,b\n"), suffix, target="y") == [1, 0, 1]
    assert labels(PACKERS[suffix](b"1 1:2 3:4\n0 2:1\n1 1:1\n"), suffix) == [1, 0, 1]


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_damaged_or_huge_file_is_refused(labels, suffix, monkeypatch):
    monkeypatch.setattr(compressed, "MAX_UNPACKED_BYTES", 2**20)
    packed = PACKERS[suffix](b"1 1:2 3:4\n0 2:1\n" * 2**17)
    with pytest.raises(InputError, match="unpacks to more than the limit of 1 MB"):
        labels(packed, suffix)
    with pytest.raises(InputError, match="cannot be unpacked"):
        labels(packed[:40], suffix)


def test_a_browser_may_have_changed_the_content_and_not_the_name(labels):
    content = b"x,y\n1,b\n2,a\n3,b\n"
    assert labels(content, ".csv.gz", target="y") == [1, 0, 1]
    assert labels(gzip.compress(content), ".csv", target="y") == [1, 0, 1]


def test_a_zip_file_of_several_is_refused(labels):
    with pytest.raises(InputError, match="holds 2 files, not one"):
        labels(zipped(b"x,y\n", ["train.csv", "test.csv"]), ".zip")
