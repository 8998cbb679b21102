import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from lr_torch.data import libsvm
from lr_torch.data.options import DataOptions
from lr_torch.errors import InputError
from lr_torch.rows.features import dense
from lr_torch.rows.sparse import SparseRows


@pytest.fixture
def load(tmp_path):
    def load(text=None):
        if text is not None:
            (tmp_path / "rows").write_bytes(text.encode())
        return libsvm.load(DataOptions(path=str(tmp_path / "rows"), test_fraction=0), seed=0)

    return load


@pytest.mark.parametrize("zero_based", [False, True])
def test_what_scikit_learn_writes_is_read_as_it_reads_it(tmp_path, load, monkeypatch, zero_based):
    monkeypatch.setattr(libsvm, "_BYTES_AT_ONCE", 500)
    random = np.random.default_rng(0)
    x = (
        random.normal(size=(200, 9))
        * 10.0 ** random.integers(-9, 9, (200, 9))
        * (random.random((200, 9)) < 0.2)
    )
    y = random.integers(0, 3, 200)
    dump_svmlight_file(x, y, str(tmp_path / "rows"), zero_based=zero_based, comment="a: b", query_id=y)
    train = load().train
    assert isinstance(train.x, SparseRows)
    assert np.array_equal(dense(train.x), load_svmlight_file(tmp_path / "rows")[0].toarray())
    assert train.y.tolist() == y.tolist()


def test_loose_spelling(load):
    dataset = load("\ufeff+1  3:+2 1:.5 \r\n\r\n  -1\t2:1e1 # why\r\n1.0")
    assert dataset.classes.names == ("-1", "1")
    assert dense(dataset.train.x).tolist() == [[0.5, 0, 2], [0, 10, 0], [0, 0, 0]]
    assert dataset.train.y.tolist() == [1, 0, 1]


def test_new_files_may_be_wider_or_narrower(tmp_path, load):
    preparation = load("1 1:1\n0 3:1\n").preparation
    (tmp_path / "wider").write_text("1 2:5 9:1\n")
    (tmp_path / "narrower").write_text("7 1:5\n")
    wider = preparation.read(tmp_path / "wider")
    assert dense(wider.x).tolist() == [[0, 5, 0]]
    assert "1 entries" in wider.notes[0]
    assert dense(preparation.read(tmp_path / "narrower").x).tolist() == [[5, 0, 0]]


@pytest.mark.parametrize(
    "line",
    [
        "1:1 2:1",
        "1 2",
        "1 2:",
        "1 :2",
        "1 2:x",
        "1 2:3:4",
        "1 1.5:1",
        "1 -2:1",
        "1 2:nan",
        "1,2 1:1",
        "1 999999999:1",
    ],
)
def test_a_bad_line_is_named(load, line):
    with pytest.raises(InputError, match="line 4 is not"):
        load(f"1 1:1\n\n0 2:1\n{line}\n1 1:1\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("1\n0\n", "no INDEX:VALUE"),
        ("0 1:1\n1 2:1 2:1", "row 2"),
        ("0.5 1:1\n1 1:2", "label 0.5"),
    ],
)
def test_a_bad_file_is_named(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
