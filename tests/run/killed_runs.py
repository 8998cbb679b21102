"""`killed_runs.py COUNT FLAGS...` trains into `whole`, and into 0, 1, ... with SIGKILL at a seeded moment.

A moment is a line of the package's code, counted as it runs, so it does not depend on the machine's speed.
Each run is a fork of this process, which has imported torch already.
"""

import os
import random
import signal
import sys
from itertools import count
from pathlib import Path

import torch

from lr_torch import train
from lr_torch.run import record as recorder
from lr_torch.run import results

MODULES = "storage run/job sgd run/tensorboard run/folder run/record run/results"
WATCHED = tuple(str(Path(train.__file__).parent / name) for name in MODULES.split())


def run(folder, last_line=None):
    """Returns the number of lines run, unless it dies at `last_line`."""
    lines = count()

    def trace(frame, event, argument):
        if not frame.f_code.co_filename.startswith(WATCHED):
            return None
        if next(lines) == last_line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    sys.settrace(trace)
    assert train.main([*sys.argv[2:], "--run_dir", folder, "--device", "cpu"]) == 0
    sys.settrace(None)
    return next(lines)


torch.set_num_threads(1)  # a fork does not inherit a thread pool
results.write_figures = lambda *_: None
recorder.CHECKPOINT_SHARE = float("inf")  # a checkpoint at each step, so that each run has the same lines
run("warm-up")
for number, line in enumerate(random.Random(0).sample(range(run("whole")), int(sys.argv[1]))):
    if (child := os.fork()) == 0:
        run(str(number), line)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
