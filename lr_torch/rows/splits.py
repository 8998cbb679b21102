"""Seeded, stratified splits, which come out the same however the rows are shared among processes."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from lr_torch.rows.processes import Group, from_each, rank


def held_out(y: Tensor, fraction: float, seed: int, group: Group = None) -> Tensor:
    """A mask of about `fraction` of each class's rows. Each class keeps at least one row outside it."""

    def cards(count: int, dealt: int) -> np.ndarray:
        # Rounding the running total, not each class's share, keeps small classes from all rounding to 0.
        held = min(round((dealt + count) * fraction) - round(dealt * fraction), count - 1)
        return np.repeat(np.array([1, 0], np.uint8), [held, count - held])

    return _deal(y, cards, seed, group).bool()


def fold_numbers(y: Tensor, folds: int, seed: int, group: Group = None) -> Tensor:
    """For each row a fold from 0 to `folds - 1`, with each class spread evenly over them."""

    def cards(count: int, dealt: int) -> np.ndarray:
        return np.resize(np.roll(np.arange(folds, dtype=np.uint8), -dealt), count)

    return _deal(y, cards, seed, group)


def _deal(y: Tensor, cards: Callable[[int, int], np.ndarray], seed: int, group: Group) -> Tensor:
    """Shuffle `cards(rows of the class, rows of earlier classes)` for each class, and deal them to its rows.

    Rows with a negative label belong to no class, and get 0.
    """
    labels = y.cpu().numpy()
    classes = torch.cat(from_each(torch.from_numpy(np.unique(labels).astype(np.int64)), group)).unique()
    classes = classes[classes >= 0]
    local = torch.tensor([np.count_nonzero(labels == label) for label in classes.tolist()], dtype=torch.int64)
    counts = torch.stack(from_each(local, group), dim=1).tolist()
    random = np.random.default_rng(seed % 2**64)
    hands = np.zeros(len(labels), np.uint8)
    dealt = 0
    for label, by_process in zip(classes.tolist(), counts, strict=True):
        deck = cards(sum(by_process), dealt)
        random.shuffle(deck)
        first = sum(by_process[: rank(group)])
        hands[labels == label] = deck[first : first + by_process[rank(group)]]
        dealt += len(deck)
    return torch.from_numpy(hands).to(y.device)
