import pytest
import torch
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from lr_torch.run import tensorboard
from lr_torch.run.tensorboard import EventFile


def points(reader, tag):
    return [(event.step, make_ndarray(event.tensor_proto).item()) for event in reader.Reload().Tensors(tag)]


def log(events, steps, value):
    for step in steps:
        tensorboard.log_scalars(events, {"epoch": value}, step)
        tensorboard.log_scalars(events, {"batch": value}, 100 * step)
    return events.flush()


@pytest.mark.parametrize("watching", [False, True])
def test_after_a_resume_the_server_shows_each_step_once(tmp_path, watching):
    reader = EventAccumulator(str(tmp_path))  # the one behind the Python server
    first = EventFile(tmp_path)
    checkpoint = log(first, range(5), 1)
    log(first, range(5, 10), 1)
    first.close()
    if watching:
        assert len(points(reader, "epoch")) == 10
    with next(tmp_path.iterdir()).open("ab") as file:
        file.write(b"half a record")

    second = EventFile(tmp_path, checkpoint)
    log(second, range(5, 10), 2)
    second.close()
    assert points(reader, "epoch") == [(step, 1 if step < 5 else 2) for step in range(10)]
    assert points(reader, "batch") == [(100 * step, 1 if step < 5 else 2) for step in range(10)]


def test_a_run_goes_on_if_its_events_were_deleted(tmp_path):
    events = EventFile(tmp_path, keep_bytes=500)
    log(events, [7], 1)
    events.close()
    assert points(EventAccumulator(str(tmp_path)), "epoch") == [(7, 1)]


def test_a_very_long_epoch_is_logged_as_means(tmp_path, monkeypatch):
    monkeypatch.setattr(tensorboard, "MAX_BATCH_POINTS", 2)
    events = EventFile(tmp_path)
    tensorboard.log_batch_losses(events, torch.tensor([1.0, 2, 3, 4, 6]), batches_before=10)
    events.close()
    assert points(EventAccumulator(str(tmp_path)), "loss/batch") == [(13, 2), (15, 5)]
