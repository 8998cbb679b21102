"""YAML read without its guesses.

YAML 1.1 takes `1e-3` for text, `no` for False and `010` for 8. Here a value stays text until its
key's type is known. Only null, true, false and plain whole numbers are recognised by their spelling.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from lr_torch.errors import InputError

MAX_BYTES = 1 << 20
MAX_NESTING = 8

_WORDS = {"": None, "~": None, "null": None, "Null": None, "NULL": None, "true": True, "false": False}
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class _Loader(yaml.BaseLoader):
    nesting = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            problem = f"it nests more than {MAX_NESTING} levels deep, which is the limit"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.nesting -= 1
        return node

    def construct_scalar(self, node: Any) -> Any:
        return node.value if node.style else plain_value(node.value)  # quoted text is text

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="a key must be a name", problem_mark=key.start_mark)
            if key.value in mapping:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value[:80]} is set twice", problem_mark=key.start_mark
                )
            mapping[key.value] = self.construct_object(value, deep)
        return mapping


def plain_value(text: str) -> Any:
    """An unquoted word: None, a boolean, a whole number, or the text itself."""
    return int(text) if _WHOLE_NUMBER.fullmatch(text) else _WORDS.get(text, text)


def parse_yaml(text: bytes | str, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(part for part in (error.context, error.problem) if part)
        if error.problem_mark and re.search("[\t\xa0]", error.problem_mark.buffer or ""):
            problem += ". Put plain spaces in place of its tabs and no-break spaces"
        raise InputError(f"{origin}{line} cannot be read as YAML: {problem}.") from error
    except (
        yaml.YAMLError,
        ValueError,
        OverflowError,
    ) as error:  # not text, or an escape such as "\UFFFFFFFF"
        raise InputError(f"{origin} is not UTF-8 or UTF-16 text: {str(error).splitlines()[0]}.") from error


def read_yaml(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB, which is the limit for a config.")
    content = parse_yaml(text, str(path))
    if not isinstance(content, dict | None):
        raise InputError(f"{path} is not a config: it must hold `key: value` lines.")
    return content or {}
