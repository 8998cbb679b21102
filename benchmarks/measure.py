"""Clocks, memory gauges and the table that every benchmark prints."""

import ctypes
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path


def best_time(function: Callable[[], object], repeats: int = 5, budget: float = 3.0) -> float:
    """The shortest of up to `repeats` calls, in seconds. No call starts after `budget` seconds."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def extra_memory(function: Callable[[], object]) -> int:
    """How far a call raises this process's resident memory at its peak, in bytes. Linux only."""

    def status(key: str) -> int:
        lines = Path("/proc/self/status").read_text().splitlines()
        return 1024 * int(next(line for line in lines if line.startswith(key)).split()[1])

    ctypes.CDLL(None).malloc_trim(0)  # or memory freed earlier would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS")
    function()
    return status("VmHWM") - before


def run_process(argv: Sequence[str | Path], **options: object) -> tuple[float, int]:
    """Run a command to its end: its seconds, and its peak resident memory in bytes."""
    with tempfile.NamedTemporaryFile() as report, tempfile.TemporaryFile() as errors:
        # A child's peak starts at its parent's size, so a small launcher stands between them.
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, report.name]
        done = subprocess.run([*launcher, *argv], stdout=subprocess.DEVNULL, stderr=errors, **options)
        if done.returncode:
            errors.seek(0)
            raise RuntimeError(f"{argv} failed:\n{errors.read().decode()}")
        seconds, kilobytes = report.read().split()
    return float(seconds), 1024 * int(kilobytes)


_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - start, usage.ru_maxrss, file=report)
sys.exit(status != 0)
"""


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table."""
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1e3:.3g} ms"


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f} MB"
