"""A TensorBoard event file that can be wound back to a checkpoint.

After a crash the file runs past the last checkpoint, and a resumed run would log those steps twice.
`purge_step` cannot mend that: it has one step for curves that count batches and curves that count
epochs, and one of TensorBoard's readers ignores its first use. So a resumed run copies the sound part
to a new file, and empties the old one. A server that is already watching meets the copy's opening
event, a restart at step 0, and forgets what it had read.
"""

import os
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from lr_torch.atomic import write_atomically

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
