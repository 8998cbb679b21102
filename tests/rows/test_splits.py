import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lr_torch.rows.splits import fold_weights, held_out, held_weight

counts = st.lists(st.integers(1, 200), min_size=2, max_size=6)
cells = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 40)), min_size=1, max_size=12)


def labels(counts):
    return torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))


@given(counts, st.floats(0.05, 0.95))
def test_each_class_gives_its_share_and_keeps_a_row(counts, fraction):
    y = labels(counts)
    held = torch.bincount(y[held_out(y, fraction, seed=0)], minlength=len(counts))
    assert ((held - fraction * torch.tensor(counts)).abs() <= 1 + 1e-4).all()
    assert (held < torch.tensor(counts)).all()


@given(counts, st.integers(2, 7))
def test_folds_are_even_in_each_class_and_in_all(counts, folds):
    y = labels(counts)
    masks = fold_weights(y, None, folds, seed=0)
    assert (masks.sum(0) == 1).all()
    table = torch.stack([torch.bincount(y[mask], minlength=len(counts)) for mask in masks], dim=1)
    for sizes in (*table, table.sum(0)):
        assert sizes.max() - sizes.min() <= 1


def test_the_seed_decides():
    y = labels([50, 50])
    assert torch.equal(held_out(y, 0.3, 1), held_out(y, 0.3, 1))
    assert not torch.equal(held_out(y, 0.3, 1), held_out(y, 0.3, 2))


@given(cells, st.integers(0, 9))
def test_counts_are_split_as_their_expanded_rows(cells, seed):
    y, weight = torch.tensor(cells).T
    source = torch.arange(len(y)).repeat_interleave(weight)

    def added_up(masks):
        return torch.zeros(*masks.shape[:-1], len(y)).index_add(-1, source, masks.float())

    held = held_weight(y, weight.float(), 0.3, seed)
    assert held.equal(added_up(held_out(y[source], 0.3, seed)))
    assert fold_weights(y, weight.float(), 3, seed).equal(added_up(fold_weights(y[source], None, 3, seed)))


@pytest.mark.parametrize("weight", [torch.tensor([2.5, 0, 1] * 10), torch.tensor([True, False, True] * 10)])
def test_other_weights_keep_each_row_whole(weight):
    y, present = labels([15, 15]).byte(), weight.bool()
    held = held_weight(y, weight, 0.3, seed=0)
    assert held.dtype == weight.dtype
    assert held[present].equal(weight[present] * held_out(y[present], 0.3, seed=0))
    assert not held[~present].any()


def test_huge_counts_are_not_expanded():
    y, weight = torch.tensor([0, 0, 1, 1]), torch.tensor([7e14, 3e12, 5e9, 1e10], dtype=torch.float64)
    assert (held_weight(y, weight, 0.2, seed=0) / weight).tolist() == pytest.approx([0.2] * 4, abs=1e-4)
    assert fold_weights(y, weight, 5, seed=0).sum(0).equal(weight)
