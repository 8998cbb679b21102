"""Messages for the user, on standard error. Imports nothing heavy."""

import os
import re
import sys
from typing import TextIO

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str) -> None:
    """Print a message on standard error. Work goes on if nobody listens."""
    try:
        print(printable(text), file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def printable(text: str) -> str:
    """Text from users' files must not steer the terminal."""
    return _CONTROL_CHARACTERS.sub("?", text)


def discard(stream: TextIO) -> None:
    """Send what is still buffered nowhere, or Python reports the same failure again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
