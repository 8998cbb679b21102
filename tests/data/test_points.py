import numpy as np
import pytest
import torch

from lr_torch import InputError
from lr_torch.data import points
from lr_torch.data.labels import Classes
from lr_torch.data.options import DataOptions


@pytest.mark.parametrize("dimensions", [1, 2])
def test_the_clouds_have_unit_spread_and_the_gap_asked_for(dimensions):
    dataset = points.load(DataOptions(rows=50_000, dimensions=dimensions, gap=3), seed=0)
    blue, red = (dataset.train.x[dataset.train.y == c] for c in (0, 1))
    assert dataset.classes.names == ("blue", "red")
    assert (len(blue), len(red), len(dataset.test.x)) == (20_000, 20_000, 10_000)
    assert (red.mean(0) - blue.mean(0)).norm() == pytest.approx(3, abs=0.04)
    assert torch.cat([red.std(0), blue.std(0)]).tolist() == pytest.approx([1] * 2 * dimensions, abs=0.02)


def test_the_seed_decides_the_points():
    first, again, other = (points.load(DataOptions(), seed).train.x for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_new_points_come_as_a_table_or_an_array(tmp_path):
    preparation, path = points.PointsPreparation(2), tmp_path / "new.csv"
    path.write_text("label,x2,x1\nred,0.5,-1\nblue,2,3\n")
    examples = preparation.read(path, Classes(points.LABELS))
    assert (examples.x.tolist(), examples.y.tolist()) == ([[-1, 0.5], [3, 2]], [1, 0])
    assert preparation.read(np.array([[1.0, 2]])).x.tolist() == [[1, 2]]
    path.write_text("1,2\n3,4\n")
    assert preparation.read(path).x.tolist() == [[1, 2], [3, 4]]
    path.write_text("x1,x2\n1,2\n3,\n")
    with pytest.raises(InputError, match=r"row 3.*x2.*missing"):
        preparation.read(path)
