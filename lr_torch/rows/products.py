"""The products with a block of features, above all x W' and r' x, which is where the time of a fit goes."""

import numpy as np
import torch
from torch import Tensor

from lr_torch.rows.sparse import SparseRows

# Below this many entries, a product is over before a second thread has started.
_PARALLEL_ENTRIES = 2**18
# NumPy's threads spin on after a product and slow torch's. Below this many multiplications, that costs more.
_NUMPY_WORK = 2**32


def linear(x: Tensor | SparseRows, weight: Tensor, bias: Tensor | None) -> Tensor:
    """The logits x W' + b, as the module gives them but on every core: (n,) for one output, else (n, k)."""
    if isinstance(x, SparseRows):
        logits = x @ weight.T
    elif (lanes := _lanes(x)) > 1:
        by_lane = torch.bmm(weight.expand(lanes, -1, -1), x.unflatten(0, (lanes, -1)).mT)
        logits = by_lane.transpose(0, 1).flatten(1).T
    else:
        return torch.nn.functional.linear(x, weight, bias).squeeze(1)
    return (logits if bias is None else logits + bias).squeeze(1)


def weighted_sums(weights: Tensor, x: Tensor | SparseRows) -> Tensor:
    """Sums of the rows of x, one for each column of weights: (n, k), (n, d) -> (k, d)."""
    if isinstance(x, Tensor) and weights.shape[1] < 16 and (lanes := _lanes(x)) > 1:
        by_lane = weights.unflatten(0, (lanes, -1)).mT.contiguous()
        return torch.bmm(by_lane, x.unflatten(0, (lanes, -1))).sum(0)
    return weights.T @ x


def gram(x: Tensor) -> Tensor:
    """x x'. NumPy sees that it is symmetric and does half the work, which torch cannot."""
    if not x.is_cpu or len(x) * x.numel() < _NUMPY_WORK:
        return x @ x.T
    array = x.numpy()
    with np.errstate(all="ignore"):  # an overflow shows in the result
        return torch.from_numpy(array @ array.T)


def _lanes(x: Tensor) -> int:
    """Into how many equal parts to cut the rows, one for each thread.

    The BLAS in torch runs a product with few outputs on one core on some processors. A batched
    product runs on all of them.
    """
    if x.numel() < _PARALLEL_ENTRIES or not x.is_cpu or 1 not in x.stride():
        return 1
    return next(lanes for lanes in range(torch.get_num_threads(), 0, -1) if len(x) % lanes == 0)
