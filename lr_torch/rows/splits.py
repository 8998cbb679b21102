"""Seeded, stratified splits, which come out the same however the rows are shared among processes.

A row whose weight is a whole number stands for that many rows, which are split one by one. Holding out a
whole cell of a frequency table would change its odds ratios beyond recognition.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from lr_torch.rows.processes import Group, add_up, from_each, rank

MOST_SHUFFLED = 2**24  # counted rows of a class. Among more, independent draws are as even as a shuffle.

# (rows of a class, rows of the earlier classes) -> the part that each goes to, before shuffling
type Assign = Callable[[int, int], np.ndarray]


def held_out(y: Tensor, fraction: float, seed: int, group: Group = None) -> Tensor:
    """A mask of about `fraction` of each class's rows. Each class keeps at least one row outside it."""
    return held_weight(y, None, fraction, seed, group)


def held_weight(y: Tensor, weight: Tensor | None, fraction: float, seed: int, group: Group = None) -> Tensor:
    """(n,) the part of each row's weight that is held out. Booleans if `weight` is None or boolean."""

    def assign(count: int, earlier: int) -> np.ndarray:
        # Rounding the running total, not each class's share, keeps small classes from all rounding to 0.
        held = min(round((earlier + count) * fraction) - round(earlier * fraction), count - 1)
        return np.repeat(np.array([1, 0], np.uint8), [held, count - held])

    return _split(y, weight, assign, [1 - fraction, fraction], seed, group)[1]


def fold_weights(y: Tensor, weight: Tensor | None, folds: int, seed: int, group: Group = None) -> Tensor:
    """(folds, n) each row's held-out weight in each fold, with each class spread evenly over the folds."""

    def assign(count: int, earlier: int) -> np.ndarray:
        return np.resize(np.roll(np.arange(folds, dtype=np.min_scalar_type(folds)), -earlier), count)

    return _split(y, weight, assign, [1 / folds] * folds, seed, group)


def are_counts(weight: np.ndarray) -> bool:
    """Whether each weight is a whole number, and small enough for a float64 to count up to it."""
    return bool(((weight == weight.round()) & (weight <= 2.0**53)).all())


def _split(
    y: Tensor, weight: Tensor | None, assign: Assign, shares: list[float], seed: int, group: Group
) -> Tensor:
    """(parts, n) each row's weight in each part. A row with a negative label or no weight is in none."""
    labels = y.cpu().numpy()
    if weight is None:
        return torch.from_numpy(_counts_by_part(labels, None, assign, shares, seed, group)).to(y.device)
    counts = None if weight.dtype == torch.bool else weight.detach().cpu().double().numpy()
    if counts is not None and not add_up(torch.tensor([int(not are_counts(counts))]), group):
        parts = _counts_by_part(labels, counts.astype(np.int64), assign, shares, seed, group)
        return torch.from_numpy(parts).to(weight)
    signed = labels.astype(np.promote_types(labels.dtype, np.int8), copy=False)
    present = np.where(weight.bool().cpu().numpy(), signed, -1)
    whole_rows = _counts_by_part(present, None, assign, shares, seed, group)
    return torch.from_numpy(whole_rows).to(weight.device) * weight


def _counts_by_part(
    labels: np.ndarray,
    counts: np.ndarray | None,
    assign: Assign,
    shares: list[float],
    seed: int,
    group: Group,
) -> np.ndarray:
    """(parts, n) how many of each row's `counts` go to each part. With no counts, whether the row does."""
    classes = torch.cat(from_each(torch.from_numpy(np.unique(labels).astype(np.int64)), group)).unique()
    classes = classes[classes >= 0].tolist()
    local = [
        np.count_nonzero(labels == label) if counts is None else counts[labels == label].sum(dtype=float)
        for label in classes
    ]
    sizes = torch.stack(from_each(torch.tensor(local, dtype=torch.float64), group), dim=1).tolist()
    random = np.random.default_rng(seed % 2**64)
    parts = np.zeros((len(shares), len(labels)), bool if counts is None else np.int64)
    earlier, own = 0, rank(group)
    for label, by_process in zip(classes, sizes, strict=True):
        members, size = labels == label, int(sum(by_process))
        if counts is not None and size > MOST_SHUFFLED:
            gathered = from_each(torch.from_numpy(counts[members]), group)
            drawn = [random.multinomial(their_counts.numpy(), shares) for their_counts in gathered]
            parts[:, members] = drawn[own].T
        elif size:
            assigned = assign(size, earlier)
            random.shuffle(assigned)
            assigned = assigned[int(sum(by_process[:own])) :][: int(by_process[own])]
            if counts is None:
                for part, row in enumerate(parts):
                    row[members] = assigned == part
            else:
                np.add.at(parts, (assigned, np.repeat(np.flatnonzero(members), counts[members])), 1)
        earlier += size
    return parts
