"""Fit a model, and write the run's folder.

  lr-torch train --config configs/mnist01.yaml
  lr-torch train --data.path churn.xlsx --data.target Churn
  lr-torch train --resume runs/NAME

Each config key is also a flag, which overrules the file.
"""

import os
import shlex
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lr_torch.cli.command import Arguments, Parser, command, launch
from lr_torch.cli.flags import add_flags, flag_settings
from lr_torch.config.settings import Config, make_config, read_settings, refuse_unused_summary, to_yaml
from lr_torch.errors import FitError, InputError, suggestion
from lr_torch.report.terminal import say
from lr_torch.run.folder import CHECKPOINT_FILE, CONFIG_FILE, METRICS_FILE, new_run, read_metrics, resumed_run
lazy from lr_torch.run import job, torchrun

# A wheel carries the examples inside the package. In a checkout they are beside it.
_PACKAGED = Path(__file__).with_name("configs")
EXAMPLES = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[1] / "configs"


@command
def main(argv: Arguments) -> None:
    flags = _parser().parse(argv)
    settings = flag_settings(flags)
    if flags.resume and (flags.config or settings.keys() - {"device"}):
        raise InputError("--resume goes on with the run's own settings. Only --device can be changed.")
    if not 0 < flags.timeout < 1e9:
        raise InputError(f"--timeout must be a number of seconds above 0, not {flags.timeout:g}.")
    config = None if flags.resume else _new_config(flags.config, settings)
    if "WORLD_SIZE" in os.environ and os.environ.get("RANK", "0") != "0":  # only the first process writes
        _run(config, None, flags)
        return

    with ExitStack() as held:
        if config:
            folder = held.enter_context(new_run(config.run_dir, _name(flags.config, config), to_yaml(config)))
        else:
            folder = held.enter_context(resumed_run(flags.resume))
            if not (folder / METRICS_FILE).exists():
                config = make_config(read_settings(folder / CONFIG_FILE) | settings)
        hint = f"Carry on with --resume {shlex.quote(str(folder))}"
        try:
            _run(config, folder, flags)
        except KeyboardInterrupt as interrupt:
            raise KeyboardInterrupt(f"{interrupt} {hint}".strip()) from None
        except OSError as error:
            if not (folder / CHECKPOINT_FILE).exists():
                raise
            raise InputError(f"{error.filename or folder}: {error.strerror}. {hint}") from error
    if config is None:
        metrics = read_metrics(folder)
        say(f"{folder} is already finished.")
        if metrics.get("converged") is False:
            raise FitError(metrics["message"])


def _run(config: Config | None, folder: Path | None, flags: Namespace) -> None:
    """`config` is None if only the first process has read it, or if there is nothing left to do."""
    with torchrun.joined(flags.timeout) as group:
        if flags.resume:
            config = torchrun.from_first(config, group)
        if config:
            job.train(config, *torchrun.place(config.device, group, flags.timeout), folder)


def _parser() -> Parser:
    parser = Parser("train", f"{__doc__}{_way_to_examples()}")
    parser.usage = "%(prog)s [--config FILE] [--SECTION.KEY VALUE ...] | --resume RUN"
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="A YAML file. Its paths are relative to it."
    )
    parser.add_argument("--resume", type=Path, metavar="RUN", help="Finish a run that was interrupted.")
    parser.add_argument(
        "--timeout",
        type=float,
        default=600,
        metavar="SECONDS",
        help="Under torchrun: how long to wait for a silent process. Default: %(default)s.",
    )
    add_flags(parser)
    return parser


def _new_config(path: Path | None, settings: dict[str, Any]) -> Config:
    if path is None and not settings.keys() & {"data.path", "data.source"}:
        raise InputError(f"Name the data, with --config FILE or --data.path PATH.\n{_way_to_examples()}")
    if path is not None and not path.exists():
        near = suggestion(path.name, (other.name for other in path.parent.glob("*.y*ml")))
        raise InputError(f"There is no config file {path}.{near}\n{_way_to_examples()}")
    config = make_config((read_settings(path) if path else {}) | settings)
    refuse_unused_summary(config)
    return config


def _way_to_examples() -> str:
    names = ", ".join(sorted(file.name for file in EXAMPLES.glob("*.yaml")))
    return f"Example configs are in {EXAMPLES}:\n  {names}"


def _name(config_file: Path | None, config: Config) -> str:
    named = config_file if config_file and config_file.name != CONFIG_FILE else config.data.path
    return Path(named or str(config.data.source)).stem[:40].lstrip(".") or "run"


if __name__ == "__main__":
    launch(main)
