"""From what the user wrote to the type that a key's hint asks for."""

import math
import reprlib
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from lr_torch.errors import InputError, suggestion

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NAMES: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list such as [a, b]",
    dict: "a mapping such as {name: value}",
}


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
    members = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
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
    shortener = reprlib.Repr()
    shortener.maxlevel = 2
    return shortener.repr(value)
