import numpy as np
import pytest

from lr_torch.data.label_arrays import distinct_labels
from lr_torch.errors import InputError


def test_a_label_for_each_row_is_not_a_class():
    with pytest.raises(InputError, match="100 distinct labels in 100 rows"):
        distinct_labels(np.arange(100), "y.npy")
    assert distinct_labels(np.arange(100) // 2, "y.npy") == set(range(50))
