"""Logistic regression on PyTorch.

usage: lr-torch COMMAND [--help] ...

commands:
  train     fit a model, and write the run's folder
  evaluate  score a model on labelled data
  predict   write a prediction for each row or picture
  explain   show why each prediction came out as it did
"""

import sys

from lr_torch import evaluate, explain, predict, train
from lr_torch.cli.command import Arguments, launch
from lr_torch.errors import suggestion
from lr_torch.report.terminal import say

COMMANDS = {"train": train.main, "evaluate": evaluate.main, "predict": predict.main, "explain": explain.main}


def dispatch(argv: Arguments = None) -> int:
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help"):
        print(__doc__, end="")
        return 0
    if name not in COMMANDS:
        say(f"Error: There is no command {name!r}.{suggestion(name, COMMANDS)} See `lr-torch --help`.")
        return 2
    return COMMANDS[name](rest)


def main() -> None:
    launch(dispatch)


if __name__ == "__main__":
    main()
