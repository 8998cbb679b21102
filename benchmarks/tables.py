"""A CSV file of 30 mixed columns, to a saved model and to predictions, beside pandas with scikit-learn.

    python -m benchmarks.tables [ROWS]

Each side is a whole process, imports included, and fits every row with the same features and penalty. The
peer's solver, precision and tolerance are the fastest that reach the optimum on the first 100,000 rows. The
last column is the largest difference between the two sides' probabilities.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks import by_hand
from benchmarks.measure import duration, megabytes, print_table, run_process
from benchmarks.peers import scikit_learn_peers
from benchmarks.race import Race, Trial, print_left_out

ROWS, SAMPLE = 1_000_000, 100_000
LEVELS = (2, 2, 3, 4, 5, 7, 10, 12, 20, 30)

PEER_TRAIN = """
import sys, joblib
from benchmarks.by_hand import read, train

table, saved, solver, dtype, tol = sys.argv[1:]
joblib.dump(train("table", *read("table", table, True), solver, dtype, float(tol)), saved)
"""
PEER_PREDICT = """
import sys, joblib, pandas as pd

table, model = pd.read_csv(sys.argv[1]), joblib.load(sys.argv[2])
p = model.predict_proba(table)
columns = {"customer_id": table["customer_id"], "prediction": model.classes_[p.argmax(1)]}
pd.DataFrame(columns | {"p_no": p[:, 0], "p_yes": p[:, 1]}).to_csv(sys.argv[3], index=False)
"""


def write_table(path: Path, rows: int) -> None:
    """A text id, 12 decimal columns (4 with gaps), 7 of integers, 10 of categories, and the target."""
    random = np.random.default_rng(0)
    columns = {"customer_id": "C" + pl.int_range(rows, eager=True).cast(pl.String).str.zfill(8)}
    logits, shared = np.full(rows, -1.0), random.normal(size=rows)
    for index in range(19):
        values = random.normal(size=rows) + 0.7 * shared
        logits += random.normal(0, 0.3) * values
        if index < 12:
            values = (10.0 ** (index % 4) * (values + 5)).round(2)
            values[random.random(rows) < 0.03 * (index < 4)] = np.nan
            columns[f"amount_{index}"] = pl.Series(values, nan_to_null=True)
        else:
            columns[f"count_{index}"] = pl.Series((20 * values + 100).astype(int))
    for index, levels in enumerate(LEVELS):
        shares = 1 / np.arange(1, levels + 1)
        codes = random.choice(levels, rows, p=shares / shares.sum())
        logits += random.normal(0, 0.4, levels)[codes]
        columns[f"group_{index}"] = pl.Series([f"type {level}" for level in range(levels)]).gather(codes)
    columns["churn"] = pl.Series(["no", "yes"]).gather((random.logistic(size=rows) < logits).astype(int))
    pl.DataFrame(columns).write_csv(path)


def fastest_setting(path: Path) -> Trial:
    table = pd.read_csv(path, nrows=SAMPLE).drop(columns="customer_id")
    y = (table.pop("churn") == "yes").to_numpy(int)
    x = by_hand.encoder("table", table).fit_transform(table)
    return Race(x, y).finishers(scikit_learn_peers(x, y))[0]


def main(rows: int) -> None:
    python = sys.executable
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table, ours_csv, peer_csv = folder / "table.csv", folder / "ours.csv", folder / "peer.csv"
        write_table(table, rows)

        train = [python, "-m", "lr_torch.train", "--data.path", table, "--data.target", "churn"]
        runs = [folder / "first", folder / "second"]
        our_train = min(run_process([*train, "--data.test_fraction", "0", "--run_dir", run]) for run in runs)
        fastest, saved = fastest_setting(table), folder / "peer.joblib"
        setting = [fastest.name.split()[-1], fastest.dtype.__name__, str(fastest.tol)]
        peer_train = min(run_process([python, "-c", PEER_TRAIN, table, saved, *setting]) for _ in range(2))
        predict = [python, "-m", "lr_torch.predict", "--model", runs[0], "--input", table]
        our_predict = min(run_process([*predict, "--output", ours_csv]) for _ in range(2))
        peer = [python, "-c", PEER_PREDICT, table, saved, peer_csv]
        peer_predict = min(run_process(peer) for _ in range(2))
        difference = (pl.read_csv(ours_csv)["p_yes"] - pl.read_csv(peer_csv)["p_yes"]).abs().max()

    def line(job: str, ours: tuple[float, int], peer: tuple[float, int]) -> list[str]:
        times = [duration(ours[0]), duration(peer[0]), f"{peer[0] / ours[0]:.1f}x"]
        return [job, *times, megabytes(ours[1]), megabytes(peer[1]), f"{difference:.0e}"]

    peer_name = f"pandas + {fastest.setting}"
    print_table(
        [f"{rows:,} rows", "lr_torch", peer_name, "ratio", "our memory", "their memory", "difference"],
        [
            line("file to model", our_train, peer_train),
            line("file to predictions", our_predict, peer_predict),
        ],
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else ROWS)
    print_left_out()
