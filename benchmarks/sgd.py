"""An epoch of SGD on MNIST, 0 against 1 and all ten digits, at batch size 128 with each batch's loss kept.

    python -m benchmarks.sgd

Each time is that of 20 epochs from start to finish, set-up included, divided by 20.
"""

import gzip
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
import torchvision
from sklearn.linear_model import SGDClassifier
from torch import Tensor, nn
from torch.utils.data import DataLoader

from benchmarks.measure import best_time, duration, print_table
from benchmarks.workloads import mnist, mnist01
from lr_torch import LogisticRegression, fit

EPOCHS, BATCH, RATE = 20, 128, 0.1


def with_optim(
    batches: Callable[[], Iterable[tuple[Tensor, Tensor]]],
    l2: float,
    device: str,
    epochs: int,
    classes: int = 2,
) -> None:
    model = nn.Linear(784, 1 if classes == 2 else classes, device=device)
    optimiser = torch.optim.SGD(
        [{"params": [model.weight], "weight_decay": l2}, {"params": [model.bias]}], RATE
    )
    for _ in range(epochs):
        losses = []
        for x, y in batches():
            if classes == 2:
                loss = nn.functional.binary_cross_entropy_with_logits(model(x).squeeze(1), y)
            else:
                loss = nn.functional.cross_entropy(model(x), y)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
        torch.stack(losses).tolist()


def tutorial_epoch(l2: float) -> float:
    with tempfile.TemporaryDirectory() as root:
        raw = Path(root, "MNIST", "raw")
        raw.mkdir(parents=True)
        for archive in Path(os.environ["LR_TORCH_DATA"], "mnist").glob("*.gz"):
            (raw / archive.stem).write_bytes(gzip.decompress(archive.read_bytes()))
        digits = torchvision.datasets.MNIST(root, transform=torchvision.transforms.ToTensor())
    digits.data, digits.targets = digits.data[digits.targets < 2], digits.targets[digits.targets < 2]
    loader = DataLoader(digits, BATCH, shuffle=True)
    return best_time(lambda: with_optim(lambda: ((x.flatten(1), y.float()) for x, y in loader), l2, "cpu", 1))


def compare(device: str, classes: int) -> list[list[str]]:
    pixels, labels = mnist01() if classes == 2 else mnist()
    x, y = torch.tensor(pixels, device=device), torch.tensor(labels, device=device)
    targets, l2 = y.float() if classes == 2 else y, 1 / len(y)

    def resident() -> Iterable[tuple[Tensor, Tensor]]:
        return ((x[rows], targets[rows]) for rows in torch.randperm(len(y), device=device).split(BATCH))

    def ours() -> None:
        model, log = LogisticRegression(784, classes, device=device), []
        fit(model, x, y, solver="sgd", lr=RATE, epochs=EPOCHS, batch_size=BATCH, callback=log.append)

    # In turns, so that a busy moment falls on both alike.
    sides = (ours, lambda: with_optim(resident, l2, device, EPOCHS, classes))
    turns = [[best_time(side, repeats=1) / EPOCHS for side in sides] for _ in range(7 if classes == 2 else 3)]
    mine, theirs = map(min, zip(*turns, strict=True))
    peers = {"torch.optim.SGD on resident tensors": theirs}
    if device == "cpu" and classes == 2:
        peers["DataLoader with ToTensor"] = tutorial_epoch(l2)
        peer = SGDClassifier(loss="log_loss", alpha=l2, max_iter=EPOCHS, tol=None)
        peers["scikit-learn SGDClassifier"] = best_time(lambda: peer.fit(pixels, labels)) / EPOCHS
    return [
        [name, str(classes), device, duration(time), duration(mine), f"{time / mine:.2f}x"]
        for name, time in peers.items()
    ]


if __name__ == "__main__":
    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    rows = (row for device in devices for classes in (2, 10) for row in compare(device, classes))
    print_table(["peer", "classes", "device", "its epoch", "our epoch", "speed"], rows)
