"""The exact solver against the fastest peer that also comes within 1e-6 of the best objective: see `race.py`.

    python -m benchmarks.exact [WORKLOAD ...]

glum and skglm do not install beside this package. Install them in another environment, and name its Python
in LR_TORCH_PEER_PYTHON. They are timed inside that process, on the same data. Without it they are skipped.
"""

import sys

import numpy as np

from benchmarks.measure import duration, megabytes, print_table
from benchmarks.peers import peers_for
from benchmarks.race import Race, print_left_out
from benchmarks.workloads import WORKLOADS

# These two tables only save time. The likeliest winner goes first, and sets the others' time limit.
FAVOURITES = {
    "mnist01": "scikit-learn newton-cg",
    "tall": "glum",
    "tiny": "LIBLINEAR",
    "words": "LIBLINEAR dual",
}
# Where a fit takes half a minute, start near the tolerance that is needed. The ladder goes both ways.
NEAR = {"scikit-learn newton-cg": 6, "scikit-learn lbfgs": 5}
DIGITS = {"mnist10": NEAR, "embeddings": NEAR}


def compare(workload: str) -> list[str]:
    x, y = WORKLOADS[workload]()
    race, digits = Race(x, y, l1=workload.endswith("_l1")), DIGITS.get(workload, {})
    peers = [peer._replace(digits=digits.get(peer.name, peer.digits)) for peer in peers_for(x, y, race.l1)]
    peers.sort(key=lambda peer: peer.name != FAVOURITES.get(workload))
    mine, winner = race.mine, race.finishers(peers)[0]
    return [
        workload,
        duration(mine.seconds),
        winner.setting,
        duration(winner.seconds),
        f"{winner.seconds / mine.seconds:.1f}x",
        megabytes(x.nbytes if isinstance(x, np.ndarray) else x.data.nbytes + x.indices.nbytes),
        megabytes(mine.memory),
        megabytes(winner.memory),
    ]


if __name__ == "__main__":
    header = ["workload", "lr_torch", "fastest peer", "its time", "speed", "data", "our extra", "its extra"]
    print_table(header, (compare(workload) for workload in sys.argv[1:] or WORKLOADS))
    print_left_out()
