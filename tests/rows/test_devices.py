import pytest
import torch

from lr_torch.errors import InputError
from lr_torch.rows.devices import choose_device
from tests.pretend_device import pretend_device


@pytest.fixture
def machine(monkeypatch):
    """A machine with this many GPUs, all of which work."""

    def machine(gpus, processes):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setenv("LOCAL_WORLD_SIZE", str(processes))
        monkeypatch.setenv("LOCAL_RANK", str(processes - 1))

    with pretend_device():
        yield machine
        monkeypatch.undo()


@pytest.mark.parametrize(
    ("name", "gpus", "processes", "expected"),
    [
        ("auto", 0, 1, "cpu"),
        ("auto", 1, 1, "cuda:0"),
        ("auto", 1, 2, "cpu"),
        ("auto", 2, 2, "cuda:1"),
        ("cuda", 2, 2, "cuda:1"),
        ("cuda:1", 2, 1, "cuda:1"),
        ("cpu", 2, 1, "cpu"),
    ],
)
def test_choice(machine, name, gpus, processes, expected):
    machine(gpus, processes)
    assert choose_device(name) == torch.device(expected)


@pytest.mark.parametrize(
    ("name", "gpus", "processes", "message"),
    [
        ("cuda", 0, 1, "no CUDA GPU"),
        ("cuda:2", 2, 1, "only 2 CUDA GPUs"),
        ("cuda", 1, 2, "only 1 CUDA GPU here for 2 processes"),
        ("cuda:0", 2, 2, "cannot share"),
        ("mps", 0, 1, "no Apple GPU"),
        ("gpu", 1, 1, "device must be"),
    ],
)
def test_a_device_that_is_not_there(machine, name, gpus, processes, message):
    machine(gpus, processes)
    with pytest.raises(InputError, match=message):
        choose_device(name)


def test_a_card_that_this_build_has_no_kernels_for(machine, monkeypatch):
    def launch(*_, **__):
        raise torch.AcceleratorError("CUDA error: no kernel image is available for execution\nAdvice")

    machine(1, 1)
    monkeypatch.setattr("tests.pretend_device._run", launch)
    with pytest.warns(UserWarning, match=r"cuda:0 \(.*no kernel image.*\)\. The CPU is used"):
        assert choose_device("auto") == torch.device("cpu")
    with pytest.raises(InputError, match=r"no kernel image.*--device cpu"):
        choose_device("cuda")
