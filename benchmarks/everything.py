"""Each command on each source, and each Python call, at a small size, a usual one and ten times that.

    python -m benchmarks.everything [python] [SOURCE ...]

Commands are whole processes, imports included, beside the script in `by_hand.py`. Each cell is our time,
then the peer's over ours. The solver was not tuned on any of these inputs.
"""

import gzip
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import dump_svmlight_file, make_classification

from benchmarks.measure import best_time, duration, megabytes, print_table, run_process
from benchmarks.tables import write_table
from benchmarks.workloads import words

SIZES = {
    "table": (500, 30_000, 300_000),
    "images": (40, 400, 4_000),
    "arrays": (500, 50_000, 500_000),
    "libsvm": (500, 20_000, 200_000),
    "points": (500, 50_000, 500_000),
    "mnist": (70_000,),
}
COMMANDS = ("train", "evaluate", "predict", "explain")


def clusters(rows: int, columns: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    shape = {"n_informative": max(columns // 2, 2), "n_redundant": columns // 4, "n_clusters_per_class": 1}
    x, y = make_classification(rows, columns, n_classes=classes, scale=None, random_state=0, **shape)
    return x.astype(np.float32), y


def write_input(source: str, rows: int, path: Path) -> list[str]:
    """Write the data, and give the flags that train on it."""
    if source == "table":
        write_table(path, rows)
        return ["--data.path", str(path), "--data.target", "churn"]
    if source == "libsvm":
        x, y = words(rows, 5_000, 60, seed=7)
        dump_svmlight_file(x, y, str(path), zero_based=False)
    elif source == "images":
        random = np.random.default_rng(0)
        for number in range(rows):
            (folder := path / ("cat", "dog")[number % 2]).mkdir(parents=True, exist_ok=True)
            blotches = random.integers(0, 220, (12, 16, 3), dtype=np.uint8) + np.uint8(4 * (number % 2))
            Image.fromarray(blotches).resize((640, 480)).save(folder / f"{number}.jpg")
    elif source == "mnist":
        (raw := path / "MNIST" / "raw").mkdir(parents=True)
        for archive in Path(os.environ["LR_TORCH_DATA"], "mnist").glob("*.gz"):
            (raw / archive.stem).write_bytes(gzip.decompress(archive.read_bytes()))
        return ["--data.source", "mnist", "--data.root", str(path)]
    else:
        path.mkdir()
        x, y = clusters(rows, 2, 2) if source == "points" else clusters(rows, 80, 3)
        y = np.array(["blue", "red"])[y] if source == "points" else y
        np.save(path / "x.npy", x)
        np.save(path / "y.npy", y)
    return [
        "--data.source",
        source,
        *(["--data.rows", str(rows)] if source == "points" else ["--data.path", str(path)]),
    ]


def cell(ours: float, peer: float) -> str:
    return f"{duration(ours)}, {peer / ours:.2g}x"


def commands(source: str, rows: int) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data, run = folder / ("input.csv" if source == "table" else "input"), folder / "run"
        flags = {
            "train": [*write_input(source, rows, data), "--run_dir", run],
            "evaluate": ["--model", run, "--input", data],
            "predict": ["--model", run, "--input", data, "--output", folder / "ours.csv"],
            "explain": ["--model", run, "--input", data, "--output", folder / "why", "--rows", "1"],
        }
        by_hand = [source, data, folder / "peer.joblib", folder / "peer.csv"]
        ours = [run_process([sys.executable, "-m", f"lr_torch.{c}", *flags[c]]) for c in COMMANDS]
        peer = [run_process([sys.executable, "-m", "benchmarks.by_hand", c, *by_hand]) for c in COMMANDS]
    cells = [cell(mine[0], theirs[0]) for mine, theirs in zip(ours, peer, strict=True)]
    return [source, f"{rows:,}", *cells, *(megabytes(max(peak for _, peak in side)) for side in (ours, peer))]


def python_calls(classes: int, columns: int) -> Iterator[list[str]]:
    import torch
    from sklearn.linear_model import LogisticRegression as Peer

    from lr_torch import LogisticRegression, fit
    from lr_torch.estimator import LogisticClassifier

    def timed(ours: Callable[[], object], peer: Callable[[], object]) -> str:
        times = []
        for call in (ours, peer):
            best_time(call, repeats=10**6, budget=0.2)  # the other library's idle threads spin this long
            times.append(best_time(call, repeats=300, budget=1))
        return cell(*times)

    def row(rows: int) -> list[str]:
        x, y = clusters(max(rows, 300), columns, classes)
        # Newton's method is what gets scikit-learn to the optimum on unscaled columns.
        peer, estimator = Peer(solver="newton-cholesky").fit(x, y), LogisticClassifier().fit(x, y)
        x, fits = x[:rows], ["", ""]
        if rows > 1:
            fits = [
                timed(lambda: fit(LogisticRegression(columns, classes), x, y), lambda: peer.fit(x, y)),
                timed(lambda: estimator.fit(x, y), lambda: peer.fit(x, y)),
            ]
        module, tensor = estimator.module_.requires_grad_(False), torch.from_numpy(x)
        plain = torch.nn.Sequential(
            module.linear, torch.nn.Sigmoid() if classes == 2 else torch.nn.Softmax(1)
        )
        predictions = timed(lambda: estimator.predict_proba(x), lambda: peer.predict_proba(x))
        return [
            f"{rows:,} x {columns}, {classes} classes",
            *fits,
            predictions,
            timed(lambda: module(tensor), lambda: plain(tensor)),
        ]

    return map(row, (1, 300, 100_000, 1_000_000))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    commands("table", 100)  # compiles the modules and fills matplotlib's font cache
    chosen = sys.argv[1:] or [*SIZES, "python"]
    rows = (commands(source, size) for source in SIZES if source in chosen for size in SIZES[source])
    print_table(["source", "rows", *COMMANDS, "our peak memory", "the peer's"], rows)
    if "python" in chosen:
        print()
        calls = (line for shape in ((2, 40), (5, 24)) for line in python_calls(*shape))
        print_table(["input", "`fit`", "estimator's `fit`", "`predict_proba`", "the module"], calls)
