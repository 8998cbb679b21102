"""The half of a saved model that reads new input. For a table it needs no torch until the file is parsed."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from lr_torch.data.dataset import Examples, Preparation
from lr_torch.data.labels import Classes
from lr_torch.data.options import DataOptions
from lr_torch.data.sources import describe, restore
from lr_torch.errors import InputError
from lr_torch.storage import read_metadata
lazy from lr_torch.data.arrays import ArraysPreparation
lazy from lr_torch.data.mnist import read_test
lazy from lr_torch.storage import load


@dataclass(frozen=True)
class Reader:
    classes: Classes
    preparation: Preparation
    options: DataOptions  # how to read a table, where the file leaves that open

    def read(self, source: Any, labelled: bool = False) -> Examples:
        """The source's rows, prepared as the training rows were."""
        if isinstance(source, str | PathLike):
            source = Path(source)
            if not source.exists():
                raise InputError(f"There is no file or folder {source}.")
            if getattr(self.preparation, "light_on_dark", False) and any(source.glob("*MNIST/raw")):
                return read_test(source, self.classes)
        options = {"options": self.options} if self.preparation.kind == "table" else {}
        return self.preparation.read(source, self.classes if labelled else None, **options)


def load_reader(path: str | PathLike[str], **reading: Any) -> Reader:
    """The reader in a run's folder or a model file. `reading` are keys of the config's `data` section."""
    saved = read_metadata(path)
    if not saved.keys() >= {"classes", "preparation"}:
        saved = _as_arrays(path) | saved
    try:
        classes = Classes.from_json(saved["classes"])
        if len({name for name in classes.names if isinstance(name, str)}) != len(classes):
            raise TypeError("their names are not distinct strings")
    except (LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged: its classes cannot be read ({error}).") from error
    return Reader(classes, restore(saved["preparation"]), DataOptions(**reading))


def _as_arrays(path: str | PathLike[str]) -> dict[str, Any]:
    """What a bare `save(model)` leaves unsaid: it takes arrays, and its classes are 0, 1 and so on."""

    model = load(path)
    classes = Classes(tuple(map(str, range(model.num_classes))))
    return {"classes": classes.to_json(), "preparation": describe(ArraysPreparation(model.in_features))}
