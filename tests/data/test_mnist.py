import gzip
import hashlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from torchvision.datasets import MNIST, FashionMNIST

from lr_torch.data import mnist
from lr_torch.data.options import DataOptions
from lr_torch.errors import InputError


@pytest.fixture
def mirrors(monkeypatch):
    """`mirrors(folder, "403", "good")` points torchvision at a loopback server that behaves in these ways."""
    over = threading.Event()

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            _, behaviour, name = self.path.split("/")
            server.requests.append(behaviour)
            if behaviour == "silent":
                over.wait()
            elif behaviour.isdigit():
                self.send_error(int(behaviour))
            else:
                content = (server.folder / name).read_bytes()
                self.send_response(200)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content if behaviour == "good" else content[:100])
                if behaviour == "stalls":
                    over.wait()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    server.requests = []
    server.handle_error = lambda *_: None  # torchvision opens each address once only to follow redirects
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def serve(folder, *behaviours):
        server.folder = folder
        for kind in (MNIST, FashionMNIST):
            monkeypatch.setattr(
                kind, "mirrors", [f"http://127.0.0.1:{server.server_port}/{b}/" for b in behaviours]
            )
        return server.requests

    yield serve
    over.set()
    server.shutdown()
    server.server_close()


@pytest.fixture(autouse=True)
def no_real_mirrors(monkeypatch):
    for kind in (MNIST, FashionMNIST):
        monkeypatch.setattr(kind, "mirrors", [])


@pytest.fixture
def small(monkeypatch):
    """The packaged digits stand in for the whole of each data set."""
    folder = mnist.PACKAGED_DIGITS
    sums = [(name, hashlib.md5((folder / name).read_bytes()).hexdigest()) for name, _ in MNIST.resources]
    for kind in (MNIST, FashionMNIST):
        monkeypatch.setattr(kind, "resources", sums)
    return folder


def load(root, source="mnist", **options):
    return mnist.load(DataOptions(source=source, root=str(root), **options), seed=0)


def test_digits_0_and_1_need_no_download(tmp_path):
    dataset = load(tmp_path, classes=[0, 1])
    assert (dataset.train.x.shape, dataset.test.x.shape) == ((12_665, 784), (2_115, 784))
    assert (dataset.train.y.bincount().tolist(), dataset.test.y.bincount().tolist()) == (
        [5923, 6742],
        [980, 1135],
    )
    assert (dataset.train.x.min(), dataset.train.x.max()) == (0, 1)
    assert not (tmp_path / "MNIST").exists()  # where torchvision would take them for all of MNIST


def test_the_real_download_gives_the_packaged_tensors(tmp_path, mirrors, public_data):
    mirrors(public_data / "mnist", "good")
    assert len(load(tmp_path / "whole", classes=[3, 8]).test.x) == 1010 + 974
    downloaded, packaged = (load(tmp_path / root, classes=[0, 1]) for root in ("whole", "packaged"))
    assert not (tmp_path / "whole" / mnist.PACKAGED_DIGITS.name).exists()
    for ours, theirs in ((packaged.train, downloaded.train), (packaged.test, downloaded.test)):
        assert torch.equal(ours.x, theirs.x)
        assert torch.equal(ours.y, theirs.y)


@pytest.mark.parametrize("bad", ["403", "503", "silent", "stalls", "short"])
def test_a_bad_mirror_is_tried_once_and_then_the_next(tmp_path, mirrors, small, monkeypatch, bad):
    monkeypatch.setattr(mnist, "MIRROR_PATIENCE", 0.5)
    requests = mirrors(small, bad, "good")
    mnist.download(FashionMNIST, tmp_path)
    assert len(FashionMNIST(tmp_path, train=False)) == 2_115
    assert bad not in requests[requests.index("good") :]


def test_with_no_mirror_the_error_says_where_to_put_the_files(tmp_path, mirrors, small):
    mirrors(small, "403", "503")
    with pytest.raises(InputError, match=r"(?s)403.*503.*Put the four .gz files in") as error:
        load(tmp_path)
    assert str(tmp_path / "MNIST" / "raw") in str(error.value)
    for archive in small.glob("*.gz"):  # packed again, as Debian does, so that no MD5 sum matches
        content = gzip.compress(gzip.decompress(archive.read_bytes()), compresslevel=0)
        (tmp_path / "MNIST/raw" / archive.name).write_bytes(content)
    assert len(load(tmp_path).test.x) == 2_115


@pytest.mark.parametrize("length", [0, 10, 5_000])
def test_a_half_written_file_is_repaired_or_named(tmp_path, mirrors, small, length):
    shutil.copytree(small, tmp_path / "MNIST/raw")
    mnist.unpack(MNIST, tmp_path)
    file = tmp_path / "MNIST/raw/t10k-images-idx3-ubyte"
    whole = file.read_bytes()

    file.write_bytes(whole[:length])
    load(tmp_path)  # from the archive
    assert file.read_bytes() == whole

    file.write_bytes(whole[:length])
    file.with_suffix(".gz").write_bytes(gzip.compress(whole, 1)[:length])
    with pytest.raises(InputError, match=f"{file.name} is damaged"):
        load(tmp_path)
    assert file.name in load(tmp_path, classes=[0, 1]).train.notes[0]
    mirrors(small, "good")
    load(tmp_path)
    assert file.read_bytes() == whole


@pytest.mark.parametrize("classes", [None, [0, 1]])
def test_two_first_runs_at_once_both_finish(tmp_path, mirrors, small, classes):
    mirrors(small, "good")
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: load(tmp_path, classes=classes), range(2))
    assert torch.equal(first.train.x, second.train.x)


def test_one_digit_against_the_rest(tmp_path, mirrors, small):
    mirrors(small, "good")
    dataset = load(tmp_path, positive=0)
    assert dataset.classes.names == ("not 0", "0")
    assert dataset.test.y.sum() == 980
    assert torch.equal(mnist.read_test(tmp_path, dataset.classes).y, dataset.test.y)
