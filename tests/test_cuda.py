import numpy as np
import pytest
import scipy.sparse
import torch

from lr_torch import check_gradients
from lr_torch.estimator import LogisticClassifier, LogisticClassifierCV
from lr_torch.rows import labelled as rows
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


@pytest.mark.parametrize("shape", [(200, 5, 3), (20_000, 30, 2), (4000, 200, 20), (100, 3000, 2)])
@pytest.mark.parametrize("options", [{}, {"l1": 0.01}, {"solver": "sgd", "init": "zeros"}])
@pytest.mark.parametrize("place", ["resident", "streamed", "sparse"])
def test_the_gpu_reaches_the_cpus_objective(shape, options, place, monkeypatch):
    x, y = sample(*shape)
    x = x.astype(np.float32)
    _, on_cpu = fitted(x, y, **options)
    if place == "streamed":
        monkeypatch.setattr(rows, "_fits", lambda x, device: False)
    model, result = fitted(scipy.sparse.csr_array(x) if place == "sparse" else x, y, device="cuda", **options)
    assert model.linear.weight.is_cuda
    assert result.objective == pytest.approx(on_cpu.objective, rel=1e-6)


@pytest.mark.parametrize("estimator", [LogisticClassifier(), LogisticClassifierCV(alphas=3, scoring=None)])
def test_a_cuda_tensor_stays_on_its_device(estimator):
    x, y = (torch.tensor(part).cuda() for part in sample())
    assert estimator.fit(x, y).module_.linear.weight.is_cuda
    assert estimator.predict_proba(x).is_cuda
