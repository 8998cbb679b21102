"""The flags that commands share: every config key, and what `evaluate`, `predict` and `explain` take."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_origin

from lr_torch.cli.command import Parser
from lr_torch.config.settings import KEYS, Key, typed_settings
from lr_torch.config.values import alternatives, parse_yaml, plain_value
from lr_torch.data.options import DataOptions
from lr_torch.report.terminal import say
lazy from lr_torch.data.dataset import Examples
lazy from lr_torch.predictor.predictor import Predictor, load_predictor

# The keys that say how to read a table's file, and so apply to any file that a model is given.
READING = ("missing", "decimal", "date_order", "sheet", "header_row", "separator", "encoding")


def add_flags(parser: ArgumentParser, names: Iterable[str] = KEYS) -> None:
    sections = {name: name.rpartition(".")[0] or "run" for name in names}
    groups = {section: parser.add_argument_group(section) for section in dict.fromkeys(sections.values())}
    for key in map(KEYS.__getitem__, sections):
        default = "" if key.default is None else f" Default: {str(key.default).lower()}."
        groups[sections[key.name]].add_argument(
            f"--{key.name}",
            nargs="+" if _is_collection(key) else "?" if key.hint is bool else None,
            const="true" if key.hint is bool else None,
            default=SUPPRESS,
            metavar="VALUE",
            help=(key.help + default).replace("%", "%%"),
        )


def flag_settings(arguments: Namespace) -> dict[str, Any]:
    """The settings given as flags, by dotted key. Their paths are relative to the working folder."""
    written = {name: _value(name, words) for name, words in vars(arguments).items() if name in KEYS}
    return typed_settings(written, Path())


def _is_collection(key: Key) -> bool:
    return any(get_origin(kind) in (list, dict) for kind in alternatives(key.hint))


def _value(name: str, words: str | list[str]) -> Any:
    """A list is written `a b` or `[a, b]`. Any other word is taken as it is, with no YAML syntax."""
    if isinstance(words, str):
        return plain_value(words)
    if words[0].startswith(("[", "{")):
        return parse_yaml(" ".join(words), f"--{name}")
    return plain_value(words[0]) if len(words) == 1 else [plain_value(word) for word in words]


def model_parser(name: str, description: str | None, input_help: str) -> Parser:
    parser = Parser(name, description)
    parser.add_argument(
        "--model", type=Path, required=True, metavar="RUN", help="a run's folder, or a model file"
    )
    parser.add_argument("--input", type=Path, required=True, metavar="PATH", help=input_help)
    parser.add_argument(
        "--threshold",
        type=float,
        default=0.5,
        metavar="P",
        help="of two classes, predict the positive one above this probability (default: %(default)s)",
    )
    parser.add_argument("--device", default="cpu", help="cpu (the default), auto, cuda, cuda:N or mps")
    add_flags(parser, [f"data.{key}" for key in READING])
    return parser


def model_and_rows(flags: Namespace, labelled: bool = False) -> tuple[Predictor, Examples]:
    reading = {
        key.removeprefix("data."): value for key, value in flag_settings(flags).items() if key != "device"
    }
    DataOptions(**reading)  # a mistake is named before torch is imported
    predictor = load_predictor(flags.model, flags.device, **reading)
    examples = predictor.read(flags.input, labelled)
    for note in examples.notes:
        say(note)
    return predictor, examples
