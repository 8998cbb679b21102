"""Every config key as a flag."""

import argparse
from pathlib import Path
from typing import Any, get_origin

from lr_torch.config.settings import KEYS, Key, typed_settings
from lr_torch.config.values import alternatives
from lr_torch.config.yaml_text import parse_yaml, plain_value


def add_flags(parser: argparse.ArgumentParser) -> None:
    sections = {name: name.rpartition(".")[0] or "run" for name in KEYS}
    groups = {section: parser.add_argument_group(section) for section in dict.fromkeys(sections.values())}
    for key in KEYS.values():
        default = "" if key.default is None else f" Default: {str(key.default).lower()}."
        groups[sections[key.name]].add_argument(
            f"--{key.name}",
            nargs="+" if _is_collection(key) else "?" if key.hint is bool else None,
            const="true" if key.hint is bool else None,
            default=argparse.SUPPRESS,
            metavar="VALUE",
            help=(key.help + default).replace("%", "%%"),
        )


def flag_settings(arguments: argparse.Namespace) -> dict[str, Any]:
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
