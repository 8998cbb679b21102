"""Every setting of a run: the options that each layer owns, composed."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, get_type_hints

import yaml

from lr_torch.config.values import convert, read_yaml
from lr_torch.data.options import DataOptions
from lr_torch.data.sources import BUILT_IN, applies, with_source
from lr_torch.errors import InputError, suggestion
from lr_torch.solvers.options import FitOptions
from lr_torch.summary.options import SummaryOptions

PATH_KEYS = ("data.root", "data.path", "data.test_path", "run_dir")


@dataclass(frozen=True)
class Config:
    """The run as a whole.

    Args:
        device: auto, cpu, cuda, cuda:N or mps. auto is CUDA if each local process has a GPU of its own.
        seed: Decides the split, the batches and a random start.
        run_dir: The run's folder, which must be new or empty. Left out: a new folder under runs/.
    """

    data: DataOptions = field(default_factory=DataOptions)
    fit: FitOptions = field(default_factory=FitOptions)
    summary: SummaryOptions = field(default_factory=SummaryOptions)
    device: str = "auto"
    seed: int = 0
    run_dir: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise InputError(f"seed must be from 0 to {2**32 - 1}, not {self.seed}.")


@dataclass(frozen=True)
class Key:
    name: str  # SECTION.KEY, or KEY at the top level
    hint: Any
    default: Any
    help: str


def _keys(options: type, prefix: str = "") -> Iterator[Key]:
    """The keys of a dataclass, with the help that its docstring's Args section gives."""
    entries = re.findall(
        r"^( +)(\w+): (.*(?:\n\1 +.*)*)", (options.__doc__ or "").partition("Args:")[2], re.M
    )
    helps = {name: " ".join(text.split()) for _, name, text in entries}
    hints = get_type_hints(options)
    for option in fields(options):
        hint = hints[option.name]
        if isinstance(hint, type) and is_dataclass(hint):
            yield from _keys(hint, f"{option.name}.")
        else:
            yield Key(prefix + option.name, hint, option.default, helps.get(option.name, ""))


KEYS = {key.name: key for key in _keys(Config)}
SECTIONS: dict[str, Any] = {name: hint for name, hint in get_type_hints(Config).items() if is_dataclass(hint)}


def read_settings(path: Path) -> dict[str, Any]:
    """A config file's settings by dotted key. Its paths are relative to the file."""
    written: dict[str, Any] = {}
    for name, value in read_yaml(path).items():
        if name not in SECTIONS:
            entries = {name: value}
        elif isinstance(value, dict | None):
            entries = {f"{name}.{key}": inner for key, inner in (value or {}).items()}
        else:
            raise InputError(f"{name} in {path} must be a section of indented `key: value` lines.")
        if twice := entries.keys() & written.keys():
            raise InputError(f"{min(twice)} is set twice in {path}.")
        written |= entries
    return typed_settings(written, path.parent)


def typed_settings(written: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Give each value its key's type, and make paths absolute from `folder`. A null is left out."""
    settings = {}
    for name, value in written.items():
        if name not in KEYS:
            raise InputError(f"There is no key {name[:80]}.{_nearest_key(name)}")
        key = KEYS[name]
        settings[name] = key.default if value is None else convert(value, key.hint, name)
        if name in PATH_KEYS and value is not None:
            settings[name] = _absolute(settings[name], folder, name)
    return settings


def _nearest_key(name: str) -> str:
    misplaced = [key for key in KEYS if key.rpartition(".")[2] == name.rpartition(".")[2]]
    return f" Did you mean {misplaced[0]!r}?" if misplaced else suggestion(name[:80], [*KEYS, *SECTIONS])


def _absolute(path: str, folder: Path, name: str) -> str:
    try:
        if path:
            return str((folder / Path(path).expanduser()).resolve())
    except ValueError, RuntimeError:  # a null byte; ~nobody; a loop of links
        pass
    raise InputError(f"{name} must be a path, not {path[:80]!r}.")


def make_config(settings: Mapping[str, Any]) -> Config:
    """The config, with the defaults filled in that follow from other keys."""
    grouped: dict[str, dict[str, Any]] = {section: {} for section in ("", *SECTIONS)}
    for name, value in settings.items():
        section, _, key = name.rpartition(".")
        grouped[section][key] = value
    config = Config(**grouped[""], **{name: options(**grouped[name]) for name, options in SECTIONS.items()})
    data, fit = with_source(config.data), config.fit
    if fit.solver is None:
        fit = replace(fit, solver="sgd" if data.source in BUILT_IN and not fit.firth else "exact")
    if applies("test_fraction", data.source) and data.test_path is None:
        data = replace(data, test_fraction=data.held_out_fraction(data.source == "table" and fit.unpenalised))
    return replace(config, data=data, fit=replace(fit, init=fit.init or "zeros"))


def refuse_unused_summary(config: Config) -> None:
    """A key of `summary` that this fit would ignore is an error."""
    has_errors = config.fit.unpenalised and config.fit.solver == "exact"
    is_used = {
        "robust": has_errors and not config.fit.firth,
        "weights": has_errors or config.data.weight is not None,  # it also says what the row weights are
    }
    for key, value in asdict(config.summary).items():
        if value != getattr(SummaryOptions, key) and not is_used.get(key, has_errors):
            firth = ", without fit.firth" if config.fit.firth else ""
            raise InputError(
                f"summary.{key} does not apply to this fit. Leave it out, or get standard errors with "
                f"fit.l2: 0, no fit.l1 and fit.solver: exact{firth}."
            )


def to_yaml(config: Config) -> str:
    """Text that repeats the run. It names no `run_dir`, because a run is never overwritten."""
    settings = asdict(replace(config, run_dir=None))
    settings["data"] = {
        key: value for key, value in settings["data"].items() if applies(key, config.data.source)
    }
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
