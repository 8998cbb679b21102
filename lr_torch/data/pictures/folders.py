"""The `images` source: a folder that holds one folder of pictures for each class."""

from dataclasses import replace
from pathlib import Path

from torch import Tensor

from lr_torch.data.dataset import Dataset, Examples
from lr_torch.data.labels import Classes, listed
from lr_torch.data.options import DataOptions
from lr_torch.data.pictures.preparation import PicturePreparation, find_pictures, is_hidden, shown
from lr_torch.errors import InputError
from lr_torch.rows.splits import held_out


def load(options: DataOptions, seed: int) -> Dataset:
    root = Path(options.path or "")
    if not root.is_dir():
        raise InputError(
            f"data.path must be a folder with one folder of pictures for each class, not {root}."
        )
    files, notes = find_pictures(root)
    used = {file.relative_to(root).parts[0] for file in files if file.parent != root}
    if not used:
        raise InputError(
            f"{root} holds pictures, but no folders of them. Put each class in a folder of its own."
        )
    names = sorted(map(shown, used))
    folders = {entry.name for entry in root.iterdir() if entry.is_dir() and not is_hidden(entry.name)}
    if empty := sorted(map(shown, folders - used)):
        notes.append(f"Skipped folders without pictures: {listed(empty)}.")
    _refuse_split_folders(root, names)

    classes = Classes.choose(names, options.classes, options.positive)
    preparation = PicturePreparation((3 if options.colour else 1, options.image_size, options.image_size))
    train = preparation.read_files(root, files, notes, classes)
    if options.test_path is not None:
        return Dataset(train, preparation.read(options.test_path, classes), classes, preparation)
    assert train.y is not None
    held = held_out(train.y, options.held_out_fraction(), seed)
    if not held.any():
        return Dataset(train, None, classes, preparation)
    return Dataset(_picked(train, ~held), replace(_picked(train, held), notes=()), classes, preparation)


def _refuse_split_folders(root: Path, names: list[str]) -> None:
    """A model that tells `train` from `test` would be a right answer to the wrong question."""
    splits = {"train", "training", "test", "testing", "val", "valid", "validation"}
    if {name.casefold() for name in names} <= splits:
        raise InputError(
            f"{root} holds {listed(names)}, which are splits and not classes. "
            "Give the training folder as data.path, and the held-out one as data.test_path."
        )


def _picked(examples: Examples, mask: Tensor) -> Examples:
    assert examples.y is not None
    files = [file for file, keep in zip(examples.ids["file"], mask.tolist(), strict=True) if keep]
    x = examples.x.index_select(0, mask.nonzero()[:, 0])
    return replace(examples, x=x, y=examples.y[mask], ids={"file": files})
