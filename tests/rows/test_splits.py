import torch
from hypothesis import given
from hypothesis import strategies as st

from lr_torch.rows.splits import fold_numbers, held_out

counts = st.lists(st.integers(1, 200), min_size=2, max_size=6)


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
    table = torch.bincount(y * folds + fold_numbers(y, folds, seed=0), minlength=len(counts) * folds).view(
        -1, folds
    )
    for sizes in (*table, table.sum(0)):
        assert sizes.max() - sizes.min() <= 1


def test_the_seed_decides():
    y = labels([50, 50])
    assert torch.equal(held_out(y, 0.3, 1), held_out(y, 0.3, 1))
    assert not torch.equal(held_out(y, 0.3, 1), held_out(y, 0.3, 2))
