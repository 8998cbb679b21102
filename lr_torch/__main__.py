"""Logistic regression on PyTorch.

usage: lr-torch COMMAND [--help] ...

commands:
  train     fit a model, and write the run's folder
  evaluate  score a model on labelled data
  predict   write a prediction for each row or picture
  explain   show why each prediction came out as it did
"""

import sys
from importlib import import_module

from lr_torch.cli.command import Arguments, launch, say
from lr_torch.errors import suggestion

COMMANDS = ("train", "evaluate", "predict", "explain")


def dispatch(argv: Arguments = None) -> int:
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help"):
        print(__doc__, end="")
        return 0
    if name not in COMMANDS:
        say(f"Error: There is no command {name!r}.{suggestion(name, COMMANDS)} See `lr-torch --help`.")
        return 2
    status: int = import_module(f"lr_torch.{name}").main(rest)
    return status


def main() -> None:
    launch(dispatch)


if __name__ == "__main__":
    main()
