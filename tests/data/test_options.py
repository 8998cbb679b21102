import pytest

from lr_torch.data.options import DataOptions
from lr_torch.errors import InputError


@pytest.mark.parametrize(
    "options",
    [
        {"source": "excel"},
        {"classes": [1]},
        {"test_fraction": 1},
        {"test_fraction": float("nan")},
        {"test_fraction": 0.1, "test_path": "test.csv"},
        {"drop": ["a"], "features": ["b"]},
        {"decimal": "dot"},
        {"date_order": "ydm"},
        {"header_row": -1},
        {"separator": "::"},
        {"encoding": "klingon"},
        {"image_size": 0},
        {"dimensions": 3},
        {"gap": float("inf")},
    ],
)
def test_an_error_names_its_key(options):
    with pytest.raises(InputError, match=rf"data\.{next(iter(options))} must be"):
        DataOptions(**options)


def test_the_held_out_fraction():
    assert DataOptions().held_out_fraction() == 0.2
    assert DataOptions().held_out_fraction(every_row_by_default=True) == 0
    assert DataOptions(test_path="test.csv").held_out_fraction() == 0
    assert DataOptions(test_fraction=0.3).held_out_fraction(every_row_by_default=True) == 0.3
