"""From what the user wrote to the type that a key's hint asks for.

YAML 1.1 takes `1e-3` for text, `no` for False and `010` for 8. Here a value stays text until its
key's type is known. Only null, true, false and plain whole numbers are recognised by their spelling.
"""

import math
import re
import reprlib
from pathlib import Path
from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin

import yaml

from lr_torch.errors import InputError, suggestion

MAX_BYTES = 1 << 20
MAX_NESTING = 8

_WORDS = {"": None, "~": None, "null": None, "Null": None, "NULL": None, "true": True, "false": False}
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NAMES: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list such as [a, b]",
    dict: "a mapping such as {name: value}",
}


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


def convert(value: Any, hint: Any, key: str) -> Any:
    """`value` is text, a whole number, a boolean, or a list or dict of those."""
    choices = alternatives(hint)
    if str in choices and type(value) in choices:  # a label stays as it was written
        return value
    for choice in choices:
        try:
            return _convert_to(choice, value, key)
        except InputError:
            raise
        except ValueError:
            continue
    words = [word for choice in choices if get_origin(choice) is Literal for word in get_args(choice)]
    kinds = [_NAMES[get_origin(choice) or choice] for choice in choices if get_origin(choice) is not Literal]
    *others, last = ["one name or number"] if str in choices and int in choices else kinds + words
    expected = f"{', '.join(others)} or {last}" if others else last
    near = suggestion(value[:80], words) if isinstance(value, str) else ""
    raise InputError(f"{key} must be {expected}, not {_shown(value)}.{near}")


def alternatives(hint: Any) -> list[Any]:
    """The members of a union, other than None."""
    members = get_args(hint) if get_origin(hint) is Union else (hint,)
    return [member for member in members if member is not NoneType]


def _convert_to(kind: Any, value: Any, key: str) -> Any:
    if get_origin(kind) is list and isinstance(value, list):
        return [convert(item, get_args(kind)[0], f"Each of {key}") for item in value]
    if get_origin(kind) is dict and isinstance(value, dict):
        return {name: convert(item, get_args(kind)[1], f"{key}.{name}") for name, item in value.items()}
    if isinstance(value, list | dict | None):
        raise ValueError
    text = str(value).lower() if isinstance(value, bool) else str(value)
    word = text.strip().lower()
    if kind is str:
        return text
    if get_origin(kind) is Literal and word in get_args(kind):
        return word
    if kind is bool and word in _BOOLEANS:
        return _BOOLEANS[word]
    if kind is float and math.isfinite(float(word)):
        return float(word)
    if kind is int and float(word).is_integer() and abs(float(word)) < 2**53:  # 1e3 is a whole number
        return int(float(word))
    if get_origin(kind) is list and str in alternatives(get_args(kind)[0]):  # one name for a list of names
        return [value]
    raise ValueError


def _shown(value: Any) -> str:
    """Short even for a list that YAML's aliases have made enormous."""
    return reprlib.Repr(maxlevel=2).repr(value)
