"""Every metric for 50,000 against 50,000 feature vectors of 2,048, with the peak memory."""

import resource
import tempfile
import time

import numpy as np

from components.evaluator.analysis import analyse
from components.evaluator.comparison import CANDIDATE, FLOOR, Comparison, Pair
from components.evaluator.describe import Described, write_arrays
from components.settings import BeamSettings

COUNT, FEATURES, BLOCK = 50_000, 2_048, 250


def made_up(folder: str, seed: int, shift: float) -> Described:
    random = np.random.default_rng(seed)
    paths = [f"{folder}/{seed}/{number}.npz" for number in range(COUNT // BLOCK)]
    for path in paths:
        features = random.standard_normal((BLOCK, FEATURES), np.float32) + np.float32(shift)
        write_arrays(
            path, {"features": features, "labels": random.choice(list("abcdefghij"), BLOCK)}
        )
    return Described(paths, COUNT)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        pair = Pair(made_up(folder, 0, 0), made_up(folder, 1, 0.1))
        started = time.monotonic()
        results = analyse(
            Comparison({CANDIDATE: pair, FLOOR: pair}), BeamSettings(), f"{folder}/out"
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(results.overall[CANDIDATE])
    print(f"{time.monotonic() - started:.0f} s, peak memory {peak:.2f} GB")


if __name__ == "__main__":
    main()
