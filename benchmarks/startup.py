"""The whole `train` command, beside the imports that no torch program can avoid.

The imports get the garbage-collector settings that `lr_torch.cli.command.launch` gives every command.
"""

import sys
import tempfile

from benchmarks.measure import duration, megabytes, print_table, run_process
from lr_torch.train import EXAMPLES

ROUNDS = 4

IMPORTS = "import gc; gc.set_threshold(1_000_000); import {}; gc.freeze()"
TRAIN = ["-m", "lr_torch.train"]
COMMANDS = {
    "`import torch`": ["-c", IMPORTS.format("torch")],
    "`import torch, torchvision`": ["-c", IMPORTS.format("torch, torchvision")],
    "`train --help`": [*TRAIN, "--help"],
    "`train` on `mnist01.yaml`": [*TRAIN, "--config", str(EXAMPLES / "mnist01.yaml"), "--data.root", "cache"],
    "`train` on `houses.yaml`": [*TRAIN, "--config", str(EXAMPLES / "houses.yaml")],
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # In turns, so that a busy moment falls on all of them alike.
        rounds = [
            [run_process([sys.executable, *words], cwd=folder) for words in COMMANDS.values()]
            for _ in range(ROUNDS)
        ]
    best = [min(runs) for runs in zip(*rounds, strict=True)]
    print_table(
        ["command", "time", "against torch", "against torch and torchvision", "peak memory"],
        (
            [name, duration(seconds), *(f"{seconds / base:.2f}x" for base, _ in best[:2]), megabytes(peak)]
            for name, (seconds, peak) in zip(COMMANDS, best, strict=True)
        ),
    )


if __name__ == "__main__":
    main()
