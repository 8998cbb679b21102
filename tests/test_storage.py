import errno
import os

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from lr_torch import InputError, LogisticRegression, load, save
from lr_torch.storage import load_with_metadata

HEADER = {"format": "lr_torch.model", "format_version": "1", "output": '"probabilities"'}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("storage") / "model.safetensors"


@given(
    features=st.integers(1, 9),
    classes=st.integers(2, 5),
    bias=st.booleans(),
    dtype=st.sampled_from([torch.bfloat16, torch.float32, torch.float64]),
    output=st.sampled_from(["probabilities", "logits"]),
    names=st.lists(st.text()),
)
def test_a_saved_model_loads_as_it_was(path, features, classes, bias, dtype, output, names):
    model = LogisticRegression(features, classes, bias=bias, dtype=dtype, output=output)
    save(model, path, {"classes": names})
    loaded, metadata = load_with_metadata(path.parent)
    x = torch.randn(4, features, dtype=dtype)
    assert torch.equal(loaded(x), model(x))
    assert loaded.linear.weight.requires_grad
    assert (metadata["classes"], metadata["format_version"]) == (names, 2)
    assert load_file(path).keys() == model.state_dict().keys()


def test_loading_draws_no_random_numbers(path):
    save(LogisticRegression(3), path)
    before = torch.get_rng_state()
    load(path)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_file_cut_anywhere_is_refused(path):
    save(LogisticRegression(3), path)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="cut short"):
            load(path)


@settings(max_examples=200)
@given(st.integers(0, 10_000), st.integers(0, 255))
def test_a_changed_byte_gives_a_sound_model_or_a_message(path, position, byte):
    save_file({"linear.weight": torch.ones(3, 2), "linear.bias": torch.ones(3)}, path, HEADER)
    content = bytearray(path.read_bytes())
    content[position % len(content)] = byte
    path.write_bytes(content)
    try:
        assert load(path).logits(torch.zeros(2)).shape == (3,)
    except InputError as error:
        assert path.name in str(error)


@pytest.mark.parametrize(
    ("tensors", "header", "message"),
    [
        ({"linear.weight": torch.ones(1, 2)}, None, "not an lr_torch model"),
        (
            {"linear.weight": torch.ones(1, 2)},
            HEADER | {"format": "lr_torch.checkpoint"},
            "not an lr_torch model",
        ),
        ({"other": torch.ones(1)}, HEADER | {"format_version": "3"}, "format 3, which is newer.*Upgrade"),
        ({"linear.weight": torch.ones(3, 2), "linear.bias": torch.ones(1)}, HEADER, "damaged"),
        ({"linear.weight": torch.full((1, 2), torch.nan)}, HEADER, "damaged"),
        ({"linear.weight": torch.ones(1, 2, dtype=torch.int64)}, HEADER, "damaged"),
    ],
)
def test_foreign_and_newer_files_are_named(path, tensors, header, message):
    save_file(tensors, path, header)
    with pytest.raises(InputError, match=message):
        load(path)


def test_a_pickle_is_not_opened(path):
    torch.save(LogisticRegression(3), path)
    with pytest.raises(InputError, match="not an lr_torch model"):
        load(path)


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(InputError, match="not the folder of a finished run"):
        load(tmp_path)
    with pytest.raises(InputError, match="no model at"):
        load(tmp_path / "nothing")


def test_a_full_disk_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    save(LogisticRegression(3), tmp_path / "model")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left on device: .*model"):
        save(LogisticRegression(5), tmp_path / "model")
    assert load(tmp_path / "model").in_features == 3
    assert [file.name for file in tmp_path.iterdir()] == ["model"]
