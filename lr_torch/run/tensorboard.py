"""What a run shows in TensorBoard."""

import os
import textwrap
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from torch import Tensor
from torch.utils.tensorboard import summary

from lr_torch.config.settings import Config, to_yaml
from lr_torch.metrics.ranking import GRID
from lr_torch.metrics.scores import Assessment
from lr_torch.report.figures.learning import Step
from lr_torch.storage import write_atomically

MAX_BATCH_POINTS = 1000  # in one epoch; TensorBoard shows 1,000 points of a curve
MAX_CURVES = 10
_SGD_KEYS = ("lr", "lr_decay", "momentum", "batch_size", "epochs")


def log_settings(events: EventFile, config: Config, name: str) -> None:
    # Indented, the text is a code block, and nothing in it is taken for Markdown.
    events.add(summary.text("config", textwrap.indent(to_yaml(config), "    ")), 0)
    keys = ("solver", "l2", "l1", *(_SGD_KEYS if config.fit.solver == "sgd" else ()))
    settings = {"seed": config.seed} | {key: getattr(config.fit, key) for key in keys}
    settings = {key: one for key, one in settings.items() if one is not None}  # each column has its own lr
    # Into this run's own file: `SummaryWriter.add_hparams` would make a second run.
    events.add(hparams_pb(settings, name), 0)


def log_scalars(events: EventFile, values: Mapping[str, float | None], step: int) -> None:
    for tag, value in values.items():
        if value is not None:
            events.add(summary.Summary(value=[{"tag": tag, "simple_value": value}]), step)


def log_batch_losses(events: EventFile, losses: Tensor, batches_before: int) -> None:
    """A point for each batch, or in a very long epoch for the mean of each stretch of batches."""
    stretches = np.array_split(losses.double().cpu().numpy(), min(len(losses), MAX_BATCH_POINTS))
    for stretch in stretches:
        batches_before += len(stretch)
        log_scalars(events, {"loss/batch": stretch.sum() / len(stretch)}, batches_before)


def log_step(events: EventFile, step: Step, pictures: Mapping[str, NDArray]) -> None:
    log_scalars(events, {f"loss/{name}": loss for name, loss in step.loss.items()}, step.step)
    log_scalars(events, {f"error/{name}": 100 * error for name, error in step.error.items()}, step.step)
    for tag, picture in pictures.items():
        events.add(summary.image(tag, picture, dataformats="HWC"), step.step)


def log_curves(events: EventFile, assessment: Assessment, classes: Sequence[str], step: int) -> None:
    for index, curve in list(assessment.curves.items())[:MAX_CURVES]:
        tag = f"precision_recall/{classes[index]}"
        tp, fp, tn, fn, precision, recall = curve.precision_recall()
        events.add(summary.pr_curve_raw(tag, tp, fp, tn, fn, precision, recall, GRID), step)


def log_final_scores(events: EventFile, sets: Mapping[str, Assessment], gap: float | None, step: int) -> None:
    keys = ("loss", "accuracy", "auc")
    scores = {f"score/{name}_{key}": sets[name].scores[key] for name in sets for key in keys}
    log_scalars(events, scores | {"gap": gap}, step)


_PREFIX = "events.out.tfevents."


class EventFile:
    def __init__(self, folder: Path, keep_bytes: int = 0) -> None:
        """Start a file with the first `keep_bytes` of the folder's latest one."""
        earlier = sorted(folder.glob(f"{_PREFIX}*"))
        kept = earlier[-1].read_bytes()[:keep_bytes] if earlier else b""
        path = folder / f"{_PREFIX}{len(earlier):06}"  # TensorBoard reads files in the order of their names
        write_atomically(path, kept if len(kept) == keep_bytes else b"")
        for stale in earlier:
            stale.write_bytes(b"")  # not deleted: a server that is watching would wait for it to return
        self._file = path.open("ab")
        self._records = RecordWriter(self._file)
        if self._file.tell() == 0:
            self._write(Event(file_version="brain.Event:2"))
            self._write(Event(step=0, session_log=SessionLog(status=SessionLog.START)))

    def add(self, summary: Summary, step: int) -> None:
        self._write(Event(summary=summary, step=step))

    def flush(self) -> int:
        """Show TensorBoard what was added. Returns the file's length."""
        self._file.flush()
        return self._file.tell()

    def sync(self) -> None:
        """Make what was flushed outlive a power cut."""
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _write(self, event: Event) -> None:
        event.wall_time = time.time()
        self._records.write(event.SerializeToString())
