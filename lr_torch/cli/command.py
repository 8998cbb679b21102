"""What the commands share: flags, messages and exit statuses. Imports nothing heavy."""

import argparse
import gc
import io
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import cache, wraps
from typing import NoReturn

from lr_torch.errors import FitError, InputError, suggestion
from lr_torch.report.terminal import discard, say

Arguments = Sequence[str] | None


class Parser(argparse.ArgumentParser):
    """The flags of `lr-torch NAME`. A mistake is an `InputError`, with the nearest flag suggested."""

    def __init__(self, name: str, description: str | None, epilog: str | None = None) -> None:
        super().__init__(
            prog=f"lr-torch {name}",
            description=description,
            epilog=epilog,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    def parse(self, argv: Arguments) -> argparse.Namespace:
        words = sys.argv[1:] if argv is None else argv
        known = self._option_string_actions
        for flag in (word.partition("=")[0] for word in words if word.startswith("--")):
            if flag not in known:
                raise InputError(f"There is no flag {flag}.{suggestion(flag, known)}")
        return self.parse_args(words)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[:1].upper()}{message[1:]}. See `{self.prog} --help`.")


def command(body: Callable[[Arguments], None]) -> Callable[..., int]:
    """Turn `body(argv)` into `main(argv=None) -> exit status`, with short messages for tracebacks."""

    @wraps(body)
    def main(argv: Arguments = None) -> int:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _each_warning_once()
                # Pillow's warning starts below our own limit, which is checked.
                warnings.filterwarnings("ignore", "Image size .* exceeds limit")
                body(argv)
                sys.stdout.flush()
        except InputError as error:
            return _fail(2, str(error))
        except FitError as error:
            return _fail(1, str(error))
        except BrokenPipeError:
            discard(sys.stdout)
            return _fail(141, "The output pipe was closed before everything was written.")
        except OSError as error:
            return _fail(
                2, f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
            )
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and not re.search("allocate memory|out of memory", str(error)):
                raise  # torch's allocator raises a plain RuntimeError; any other is a bug
            return _fail(1, f"Out of memory. {error}")
        except KeyboardInterrupt as interrupt:
            say(f"Interrupted. {interrupt}".strip())
            return 130
        return 0

    return main


def launch(main: Callable[[], int]) -> NoReturn:
    """Run a command as the whole process."""
    # Importing torch makes a million objects that live for ever. Searching them for garbage, over and
    # over and again at exit, takes longer than a small fit.
    gc.set_threshold(1_000_000)
    signal.signal(signal.SIGTERM, _terminate)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack a letter of a column's name
        sys.stdout.reconfigure(errors="backslashreplace")
    status = main()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if "WORLD_SIZE" in os.environ:
        # Garbage still holds the process group, and so gloo's threads. One that frees a tensor while
        # Python shuts down aborts the process.
        gc.collect()
    gc.freeze()
    try:
        sys.stdout.flush()
    except OSError:  # already reported
        discard(sys.stdout)
    sys.exit(status)


def _terminate(*_signal_and_frame: object) -> NoReturn:
    """End as after Ctrl-C, so that a run saves its checkpoint and a half-written file is removed."""
    torchrun = " torchrun sends it when another process has ended." if "WORLD_SIZE" in os.environ else ""
    raise KeyboardInterrupt(f"This process got SIGTERM.{torchrun}")


def _fail(status: int, message: str) -> int:
    say(f"Error: {message}")
    return status


def _each_warning_once() -> Callable[..., None]:
    """Python's own record of what it has shown is wiped whenever a library changes a filter."""
    show = cache(lambda text: say(f"Warning: {text}"))
    return lambda message, *_where, **_more: show(str(message))
