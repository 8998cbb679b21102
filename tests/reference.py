"""Generated data, and the objective and its optimum by NumPy and scikit-learn alone."""

import numpy as np
import torch
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression as Peer

from lr_torch import LogisticRegression, fit

T8_X = np.array([[0.0], [0], [0], [0], [1], [1], [1], [1]])
T8_Y = np.array([0, 0, 0, 1, 0, 1, 1, 1])


def labels_for(x, classes=2, strength=2.0, seed=0):
    """Labels drawn from a softmax model whose logits have a standard deviation of `strength`."""
    random = np.random.default_rng(seed + 1)
    logits = x @ random.standard_normal((x.shape[1], classes))
    logits = strength * (logits - logits.mean(0)) / logits.std(0)
    return (logits + random.gumbel(size=logits.shape)).argmax(1)


def sample(rows=300, columns=5, classes=2, seed=0, strength=1.5):
    x = np.random.default_rng(seed).standard_normal((rows, columns))
    return x, labels_for(x, classes, strength, seed)


def fitted(x, y, *, dtype=torch.float64, bias=True, device=None, **options):
    torch.manual_seed(0)
    model = LogisticRegression(x.shape[1], int(y.max()) + 1, dtype=dtype, bias=bias, device=device)
    return model, fit(model, x, y, **options)


def weights_of(model):
    weight = model.linear.weight.detach().cpu().double().numpy()
    bias = model.linear.bias
    return weight, np.zeros(len(weight)) if bias is None else bias.detach().cpu().double().numpy()


def flat(model):
    return np.column_stack(weights_of(model))


def objective(x, y, weight, bias, l2=None, l1=0.0, row_weight=None):
    row_weight = np.ones(len(y)) if row_weight is None else row_weight
    l2 = 1 / row_weight.sum() if l2 is None else l2
    logits = x.astype(float) @ weight.T + bias
    if len(weight) == 1:
        logits = np.column_stack([np.zeros(len(y)), logits])
    losses = logsumexp(logits - logits[np.arange(len(y)), y][:, None], axis=1)
    return np.average(losses, weights=row_weight) + l2 / 2 * (weight**2).sum() + l1 * np.abs(weight).sum()


def peer_optimum(x, y, row_weight=None, intercept=True, solver="newton-cholesky"):
    """The lowest objective at C=1. Centring first changes nothing but the peer's conditioning."""
    x = x.astype(float)
    if intercept and isinstance(x, np.ndarray):
        x = x - x.mean(0)
    peer = Peer(solver=solver, tol=1e-11, max_iter=1000, fit_intercept=intercept).fit(x, y, row_weight)
    return objective(x, y, peer.coef_, peer.intercept_, row_weight=row_weight)
