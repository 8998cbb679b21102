"""MNIST and Fashion-MNIST, read by torchvision."""

from pathlib import Path

import torch
from platformdirs import user_cache_path
from torchvision.datasets import MNIST, FashionMNIST

from lr_torch.data import mnist_files
from lr_torch.data.dataset import Dataset, Examples
from lr_torch.data.labels import LEFT_OUT, Classes
from lr_torch.data.options import DataOptions
from lr_torch.data.pictures.preparation import PicturePreparation, scale_pixels
from lr_torch.errors import InputError


def load(options: DataOptions, seed: int) -> Dataset:
    kind = FashionMNIST if options.source == "fashion_mnist" else MNIST
    classes = Classes.choose(range(10), options.classes, options.positive)
    root = Path(options.root) if options.root else user_cache_path("lr_torch")
    notes = []
    mnist_files.unpack(kind, root)
    if lacking := mnist_files.lacking(kind, root):
        if kind is MNIST and classes.kept == ("0", "1"):
            notes = [f"{file} is damaged. The packaged digits are used." for file in lacking if file.exists()]
            root /= mnist_files.PACKAGED_DIGITS.name
            mnist_files.unpack(kind, root, mnist_files.PACKAGED_DIGITS)
        else:
            mnist_files.download(kind, root)
    train, test = (_examples(kind, root, classes, train) for train in (True, False))
    preparation = PicturePreparation(
        (1, 28, 28), light_on_dark=True, subject_side=20 if kind is MNIST else 28
    )
    return Dataset(Examples(train.x, train.y, notes=notes), test, classes, preparation)


def read_test(root: Path, classes: Classes) -> Examples:
    """The test pictures under a root of torchvision's, which must hold only one of the two data sets."""
    kinds = [kind for kind in (MNIST, FashionMNIST) if mnist_files.raw_folder(kind, root).is_dir()]
    if len(kinds) != 1:
        raise InputError(f"{root} must hold either MNIST/raw or FashionMNIST/raw, and not both.")
    return _examples(kinds[0], root, classes, train=False)


def _examples(kind: type[MNIST], root: Path, classes: Classes, train: bool) -> Examples:
    if lacking := mnist_files.lacking(kind, root):
        raise InputError(f"{lacking[0]} is missing or damaged.")
    pictures = kind(root, train=train)
    if pictures.data.shape != (len(pictures.targets), 28, 28) or (pictures.targets > 9).any():
        raise InputError(f"The pictures and labels in {pictures.raw_folder} do not belong together.")
    y = torch.tensor(classes.indices(range(10)))[pictures.targets]
    kept = y != LEFT_OUT
    return Examples(scale_pixels(pictures.data[kept]), y[kept])
