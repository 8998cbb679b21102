"""Each command on each source, and each Python call, at a small size, a usual one and ten times that.

    python -m benchmarks.everything [python] [SOURCE ...] [--sizes small usual large]

Each cell is our time, then the peer's over ours. Commands are whole processes, imports included, beside the
script in `by_hand.py`. Its gap is how far its objective is above the optimum, and should be under 1e-6.
From Python, the peer is scikit-learn's fastest setting that reaches the optimum: see `race.py`.
"""

import argparse
import gzip
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from PIL import Image
from sklearn.datasets import dump_svmlight_file, make_classification

from benchmarks import by_hand
from benchmarks.measure import best_time, duration, megabytes, print_table, run_process
from benchmarks.peers import Fitted, Peer, ours, scikit_learn_peers
from benchmarks.race import REACHED, Race, apart, objective, print_left_out
from benchmarks.tables import write_table
from benchmarks.workloads import words

SIZES = {
    "table": {500: "small", 30_000: "usual", 300_000: "large"},
    "images": {40: "small", 400: "usual", 4_000: "large"},
    "arrays": {500: "small", 50_000: "usual", 500_000: "large"},
    "libsvm": {500: "small", 20_000: "usual", 200_000: "large"},
    "points": {500: "small", 50_000: "usual", 500_000: "large"},
    "mnist": {70_000: "usual"},
    "python": {1: "small", 300: "small", 100_000: "usual", 1_000_000: "large"},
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


def peer_gap(source: str, data: Path, saved: Path) -> str:
    x, _, labels, _ = by_hand.training_split(*by_hand.read(source, data, True))
    features, model = joblib.load(saved)
    x, y = features.transform(x), np.searchsorted(model.classes_, labels)
    optimum = objective(x, y, *ours(x, y, 0, False), False)
    gap = objective(x, y, model.coef_, model.intercept_, False) / optimum - 1
    return f"{max(gap, 0):.0e}" + (" (stopped short)" if gap > REACHED else "")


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
        files = [data, folder / "peer.joblib", folder / "peer.csv"]
        mine = [run_process([sys.executable, "-m", f"lr_torch.{c}", *flags[c]]) for c in COMMANDS]
        peer = [
            run_process([sys.executable, "-m", "benchmarks.by_hand", c, source, *files]) for c in COMMANDS
        ]
        gap = apart(partial(peer_gap, source, *files[:2])) if source in by_hand.SETTINGS else ""
    cells = [cell(our[0], their[0]) for our, their in zip(mine, peer, strict=True)]
    peaks = [megabytes(max(peak for _, peak in side)) for side in (mine, peer)]
    return [source, f"{rows:,}", *cells, *peaks, gap]


def our_estimator(x: np.ndarray, y: np.ndarray, tol: float, l1: bool) -> Fitted:
    from lr_torch.estimator import LogisticClassifier

    model = LogisticClassifier().fit(x, y)
    return model.coef_, model.intercept_


def fits(x: np.ndarray, y: np.ndarray) -> list[str]:
    race = Race(x, y)
    estimator = race.time(Peer("lr_torch's estimator", our_estimator), np.float32)
    winner = race.finishers(scikit_learn_peers(x, y))[0]
    assert race.reached(estimator), "the estimator did not reach the optimum"
    return [cell(race.mine.seconds, winner.seconds), cell(estimator.seconds, winner.seconds), winner.setting]


def predictions(x: np.ndarray, y: np.ndarray, rows: int) -> list[str]:
    import torch
    from sklearn.linear_model import LogisticRegression

    from lr_torch.estimator import LogisticClassifier

    def timed(*calls: Callable[[], object]) -> str:
        times = []
        for call in calls:
            best_time(call, repeats=10**6, budget=0.2)  # the other library's idle threads spin this long
            times.append(best_time(call, repeats=300, budget=1))
        return cell(*times)

    # The time to predict does not depend on how good the weights are.
    estimator, peer = (model.fit(x[:300], y[:300]) for model in (LogisticClassifier(), LogisticRegression()))
    x = x[:rows]
    module, tensor = estimator.module_.requires_grad_(False), torch.from_numpy(x)
    plain = torch.nn.Sequential(module.linear, torch.nn.Sigmoid() if y.max() == 1 else torch.nn.Softmax(1))
    return [
        timed(lambda: estimator.predict_proba(x), lambda: peer.predict_proba(x)),
        timed(lambda: module(tensor), lambda: plain(tensor)),
    ]


def python_calls(rows: int, columns: int, classes: int) -> list[str]:
    x, y = clusters(max(rows, 300), columns, classes)
    fitted = fits(x, y) if rows > 1 else ["", "", ""]
    return [f"{rows:,} x {columns}, {classes} classes", *fitted, *apart(partial(predictions, x, y, rows))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", choices=list(SIZES))
    names = ["small", "usual", "large"]
    parser.add_argument("--sizes", nargs="+", choices=names, default=names)
    flags = parser.parse_args()
    chosen = {
        source: [rows for rows, size in SIZES[source].items() if size in flags.sizes]
        for source in flags.sources or SIZES
    }
    python_sizes = chosen.pop("python", [])
    if chosen:
        commands("table", 100)  # compiles the modules and fills matplotlib's font cache
        header = ["source", "rows", *COMMANDS, "our peak memory", "the peer's", "the peer's gap"]
        print_table(header, (commands(source, rows) for source in chosen for rows in chosen[source]))
        print()
    if python_sizes:
        header = ["input", "`fit`", "estimator's `fit`", "fastest peer", "`predict_proba`", "the module"]
        print_table(
            header, (python_calls(rows, *shape) for shape in ((40, 2), (24, 5)) for rows in python_sizes)
        )
        print_left_out()


if __name__ == "__main__":
    main()
