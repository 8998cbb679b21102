"""Draws a run's figures in a side process, which loads matplotlib while the run loads torch."""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from lr_torch.report.figures.drawing import Drawing, draw_all, warm_up

Paint = Callable[[Sequence[Drawing], Path], None]


@contextmanager
def painter() -> Iterator[Paint]:
    """Gives a function like `draw_all`, to be called once."""
    if "torch" in sys.modules:  # called from Python: there is no long import to hide behind
        yield draw_all
        return
    # Its own session, so that Ctrl-C reaches only the run. It ends when its input does, even after SIGKILL.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # with -P: it imports from where we do
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

    def paint(drawings: Sequence[Drawing], folder: Path) -> None:
        process.communicate(pickle.dumps((drawings, folder)))
        if process.returncode != 0:
            draw_all(drawings, folder)  # so that the error, a full disk say, is raised here

    with process:
        try:
            yield paint
        finally:
            process.kill()


def _serve() -> None:
    gc.disable()
    warm_up()
    with suppress(EOFError):
        draw_all(*pickle.load(sys.stdin.buffer))
    os._exit(0)  # the run is waiting, and every file is closed


if __name__ == "__main__":
    _serve()
