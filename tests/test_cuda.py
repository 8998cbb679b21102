"""What only a real card can show. test_devices.py has the rest."""

import numpy as np
import pytest
import torch

from lr_torch import check_gradients
from lr_torch.solvers.stochastic import cuda_graphs
from tests.reference import fitted, flat, sample

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

SGD = {"solver": "sgd", "init": "random", "batch_size": 16, "momentum": 0.9, "lr_decay": 0.8, "l1": 1e-3}


@pytest.mark.parametrize("classes", [2, 3])
def test_graph_replay_gives_the_eager_loops_weights_and_the_cpus(classes, monkeypatch):
    x, y = sample(2500, 20, classes)
    replayed, _ = fitted(x, y, device="cuda", **SGD)
    monkeypatch.setattr(cuda_graphs, "can_replay", lambda rows: False)
    np.testing.assert_allclose(flat(replayed), flat(fitted(x, y, device="cuda", **SGD)[0]), atol=1e-13)
    np.testing.assert_allclose(flat(replayed), flat(fitted(x, y, **SGD)[0]), atol=1e-10)
    assert check_gradients(replayed, x, y) <= 1e-10
