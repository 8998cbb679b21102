"""The data that the solver benchmarks fit. MNIST comes from the folder that LR_TORCH_DATA names."""

import gzip
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import expit

Data = tuple[Any, np.ndarray]


def mnist() -> Data:
    folder = Path(os.environ["LR_TORCH_DATA"], "mnist")
    images = np.frombuffer(gzip.decompress((folder / "train-images-idx3-ubyte.gz").read_bytes()), np.uint8)
    labels = np.frombuffer(gzip.decompress((folder / "train-labels-idx1-ubyte.gz").read_bytes()), np.uint8)
    return images[16:].reshape(-1, 784) / np.float32(255), labels[8:].astype(np.int64)


def mnist01() -> Data:
    x, y = mnist()
    return x[y < 2], y[y < 2]


def even_odd() -> Data:
    x, y = mnist()
    return x, y % 2


def _coin_flips(logits: np.ndarray, random: np.random.Generator, strength: float = 2.0) -> np.ndarray:
    return (random.random(len(logits)) < expit(strength * (logits - logits.mean()) / logits.std())).astype(
        np.int64
    )


def tall(rows: int = 1_000_000, columns: int = 50, seed: int = 0) -> Data:
    """Neighbouring columns correlate at 0.9. Their scales run from 0.01 to 100, and none is centred."""
    random = np.random.default_rng(seed)
    mixing = np.linalg.cholesky(0.9 ** np.abs(np.subtract.outer(range(columns), range(columns))))
    x = random.standard_normal((rows, columns), dtype=np.float32) @ mixing.T.astype(np.float32)
    y = _coin_flips(x @ random.standard_normal(columns, dtype=np.float32), random)
    x += random.uniform(-3, 3, columns).astype(np.float32)
    x *= random.permutation(np.logspace(-2, 2, columns)).astype(np.float32)
    return x, y


def embeddings(rows: int = 50_000, columns: int = 768, classes: int = 100, seed: int = 0) -> Data:
    """Overlapping clusters with a common offset and a power-law spectrum, as a network's features have."""
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    spectrum = np.arange(1, columns + 1) ** -0.5
    centres = 0.13 * random.standard_normal((classes, columns))
    x = random.standard_normal((rows, columns), dtype=np.float32) + centres.astype(np.float32)[y]
    turn = np.linalg.qr(random.standard_normal((columns, columns))).Q
    return x @ (3 * spectrum[:, None] * turn).astype(np.float32) + random.normal(0, 0.2, columns).astype(
        np.float32
    ), y


def wide(rows: int = 2_000, columns: int = 20_000, seed: int = 0) -> Data:
    """Noise and 20 common factors, as in gene expression."""
    random = np.random.default_rng(seed)
    factors = random.standard_normal((rows, 20), dtype=np.float32)
    x = random.standard_normal((rows, columns), dtype=np.float32)
    x += factors @ (0.15 * random.standard_normal((20, columns), dtype=np.float32))
    return x, _coin_flips(x[:, :200].sum(1), random)


def words(rows: int = 200_000, columns: int = 100_000, entries: int = 100, seed: int = 0) -> Data:
    """Rows of unit length, whose columns are drawn with Zipf's frequencies and weighted by their rarity."""
    random = np.random.default_rng(seed)
    frequency = 1 / np.arange(10, columns + 10)
    frequency /= frequency.sum()
    drawn = random.choice(columns, rows * entries, p=frequency).astype(np.int32)
    starts = np.arange(0, len(drawn) + 1, entries, dtype=np.int32)
    x = scipy.sparse.csr_matrix(
        (-np.log(frequency).astype(np.float32)[drawn], drawn, starts), (rows, columns)
    )
    x.sum_duplicates()
    x.data /= np.repeat(np.sqrt(np.add.reduceat(x.data**2, x.indptr[:-1])), np.diff(x.indptr))
    return x, _coin_flips(x @ random.standard_normal(columns), random, strength=4)


WORKLOADS: dict[str, Callable[[], Data]] = {
    "mnist01": mnist01,
    "even_odd": even_odd,
    "mnist10": mnist,
    "tall": tall,
    "embeddings": embeddings,
    "wide": wide,
    "even_odd_l1": even_odd,
    "tiny": lambda: tall(500, 10),
    "words": words,
}
