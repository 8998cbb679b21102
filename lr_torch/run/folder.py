"""A run's folder. One process at a time holds it, and nothing in it is overwritten by another run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from time import strftime
from typing import Any

lazy from filelock import FileLock, Timeout

from lr_torch.config.settings import read_settings
from lr_torch.errors import InputError
from lr_torch.storage import PARTIAL_SUFFIX, write_atomically

RUNS = Path("runs")
CONFIG_FILE = "config.yaml"  # written first: a folder that has it can be resumed
METRICS_FILE = "metrics.json"  # written last: a folder that has it is finished
CHECKPOINT_FILE = "checkpoint.safetensors"
COEFFICIENTS_FILE = "coefficients.csv"
FIGURES_FOLDER = "figures"
_LOCK_FILE = ".lr_torch.lock"


@contextmanager
def new_run(run_dir: str | None, name: str, config_text: str) -> Iterator[Path]:
    """Hold `run_dir`, or a new folder under runs/. If the input proves bad before step 0, leave no trace."""
    existed = run_dir is not None and Path(run_dir).exists()
    folder = _unused_folder(name) if run_dir is None else Path(run_dir)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with _held(folder):
            _require_empty(folder)
            write_atomically(folder / CONFIG_FILE, config_text)
            try:
                yield folder
            except InputError, OSError:
                if _contents(folder) == {CONFIG_FILE}:
                    (folder / CONFIG_FILE).unlink()
                raise
    finally:
        if not existed and not _contents(folder):
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def resumed_run(folder: Path) -> Iterator[Path]:
    if not (folder / CONFIG_FILE).is_file():
        raise InputError(f"{folder} holds no {CONFIG_FILE}, so there is no run to resume.")
    with _held(folder):
        # A config of the user's own does not make its folder a run, whose files may be replaced.
        if read_settings(folder / CONFIG_FILE).get("run_dir", "") is not None:
            raise InputError(f"No run wrote {folder / CONFIG_FILE}. To train from it, use --config.")
        for partial in folder.rglob(f".*{PARTIAL_SUFFIX}"):  # what a killed process was writing
            partial.unlink(missing_ok=True)
        yield folder


def read_metrics(folder: Path) -> dict[str, Any]:
    """Those of a finished run."""
    with suppress(ValueError, RecursionError):
        metrics = json.loads((folder / METRICS_FILE).read_bytes())
        if isinstance(metrics, dict) and "message" in metrics:
            return metrics
    raise InputError(f"{folder / METRICS_FILE} is damaged, or no run wrote it. Move it away to resume.")


def _unused_folder(name: str) -> Path:
    """`mkdir` succeeds for only one of two runs that start in the same second."""
    RUNS.mkdir(exist_ok=True)
    stem = f"{name}-{strftime('%Y%m%d-%H%M%S')}"
    for attempt in count(1):
        folder = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


@contextmanager
def _held(folder: Path) -> Iterator[None]:
    """The system releases the lock of a process that dies."""
    lock = FileLock(folder / _LOCK_FILE)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder} is in use by a run that is still going.") from None
    except OSError as error:
        raise InputError(f"{folder} cannot be written to: {error.strerror}.") from error
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot delete an open file, and filelock does it there on release
            (folder / _LOCK_FILE).unlink()
        lock.release()


def _contents(folder: Path) -> set[str]:
    return {
        file.name for file in folder.iterdir() if file.name != _LOCK_FILE and file.suffix != PARTIAL_SUFFIX
    }


def _require_empty(folder: Path) -> None:
    contents = _contents(folder)
    if CONFIG_FILE in contents and METRICS_FILE not in contents:
        raise InputError(f"{folder} holds an unfinished run. Use --resume {folder}, or another run_dir.")
    if contents:
        raise InputError(f"{folder} is not empty, and a run never overwrites. Choose another run_dir.")
