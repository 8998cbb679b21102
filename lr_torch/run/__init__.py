"""One training run. Read job.py first.

folder.py holds the run's folder, and torchrun.py joins its processes. measure.py scores each step, which
record.py passes to console.py, tensorboard.py and checkpoints.py. results.py writes what the run leaves.
"""
