import tracemalloc

import numpy as np
import pytest
import torch

from lr_torch.data import arrays
from lr_torch.data.options import DataOptions
from lr_torch.errors import InputError


def load(folder, x, y, **options):
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", y)
    return arrays.load(DataOptions(path=str(folder), **options), seed=0)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64"])
def test_the_file_is_mapped_in_its_own_type_and_split_by_a_mask(tmp_path, dtype):
    dataset = load(tmp_path, np.ones((100, 3), dtype), np.repeat([7, 10], [80, 20]))
    train, test = dataset.train, dataset.test
    assert train.x is test.x
    assert (train.x.dtype, train.y.dtype.itemsize) == (getattr(torch, dtype), 1)
    assert dataset.classes.names == ("7", "10")
    assert torch.equal(train.weight, ~test.weight)
    assert test.y[test.weight].bincount().tolist() == [16, 4]
    np.load(tmp_path / "x.npy", mmap_mode="r+")[99, 2] = 5
    assert train.x[99, 2] == 5


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["b", "a", "b", "a", "b"], ("a", "b")),
        ([b"b", b"a", b"b", b"a", b"b"], ("a", "b")),
        ([[1.0], [-1.0], [1.0], [-1.0], [1.0]], ("-1", "1")),
        ([True, False, True, False, True], ("False", "True")),
    ],
)
def test_labels_stay_the_users_own(tmp_path, monkeypatch, labels, names):
    monkeypatch.setattr(arrays, "_LABELS_AT_ONCE", 2)
    dataset = load(tmp_path, np.zeros((5, 2, 3)), labels, test_fraction=0)
    assert (dataset.classes.names, dataset.train.y.tolist(), dataset.test) == (names, [1, 0, 1, 0, 1], None)
    assert dataset.train.x.shape == (5, 6)


@pytest.mark.parametrize(("dtype", "order"), [(">f4", "C"), ("<f4", "F"), (">i2", "F")])
def test_a_layout_that_torch_cannot_map_is_converted_a_block_at_a_time(tmp_path, monkeypatch, dtype, order):
    monkeypatch.setattr(arrays, "_BYTES_AT_ONCE", 2**14)
    x = np.random.default_rng(0).integers(1000, size=(2001, 20, 25))
    stored = x.astype(dtype, order)
    preparation = load(tmp_path, stored, np.arange(2001) % 2).preparation
    tracemalloc.start()
    found = preparation.read(tmp_path).x
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(found, x.reshape(2001, 500))
    assert peak < stored.nbytes / 10


def test_rows_of_other_classes_are_in_neither_set(tmp_path):
    y = np.arange(300) % 3
    dataset = load(tmp_path, np.zeros(300), y, classes=[0, 2])
    assert (dataset.train.weight.sum(), dataset.test.weight.sum()) == (160, 40)
    assert (dataset.train.weight | dataset.test.weight).tolist() == (y != 1).tolist()


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.zeros((3, 2)), [0, 1], "each of the 3 rows"),
        (np.zeros((2, 2)), np.eye(2), "one number or name"),
        (np.zeros((2, 2)), [0, 0.5], "the label 0.5"),
        (np.zeros((2, 2)), [0, np.nan], "the label nan"),
        (np.zeros((2, 2)), [1, 1], "only one class"),
        (np.zeros((0, 2)), [], "must hold rows of numbers"),
        (np.array([["a"], ["b"]]), [0, 1], "must hold rows of numbers"),
        (np.zeros((2, 2)), np.array(["a", None]), "y.npy .* not a .npy file of numbers or text"),
        (np.zeros(20_000), np.arange(20_000), "more than 10,000 classes"),
    ],
)
def test_bad_arrays_are_named(tmp_path, x, y, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, x, y)


def test_new_input_is_checked(tmp_path):
    preparation = load(tmp_path, np.ones((10, 3)), np.arange(10) % 2).preparation
    for source in (tmp_path, tmp_path / "x.npy", np.ones((10, 3)), torch.ones(10, 3)):
        assert preparation.read(source).x.sum() == 30
    with pytest.raises(InputError, match="takes 3 features, but the input has 4"):
        preparation.read(np.ones((1, 4)))
    whole = (tmp_path / "x.npy").read_bytes()
    for length in (0, 20, len(whole) - 1):
        (tmp_path / "cut.npy").write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut.npy is cut short"):
            preparation.read(tmp_path / "cut.npy")


def test_a_label_for_each_row_is_not_a_class():
    with pytest.raises(InputError, match="100 distinct labels in 100 rows"):
        arrays.distinct_labels(np.arange(100), "y.npy")
    assert arrays.distinct_labels(np.arange(100) // 2, "y.npy") == set(range(50))
