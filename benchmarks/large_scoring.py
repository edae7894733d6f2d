"""Every metric of `wgan score` for made-up feature vectors, on one Beam worker and on two.

python -m benchmarks.large_scoring [COUNT] [FEATURES]
"""

import logging
import math
import resource
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import print_header, print_row
from components.evaluator.beam import CANDIDATE, FLOOR, Comparison, Pair
from components.evaluator.tfma import analyse
from components.io.arrays import Described, write_arrays
from components.settings import BeamSettings

FILE_ROWS = 250


def made_up(folder: str, count: int, features: int, seed: int, shift: float = 0) -> Described:
    random, counts = np.random.default_rng(seed), {}
    for start in range(0, count, FILE_ROWS):
        path, rows = f"{folder}/{seed}/{start}.npz", min(FILE_ROWS, count - start)
        values = random.standard_normal((rows, features), np.float32) + np.float32(shift)
        labels, groups = random.choice(list("abcdefghij"), rows), random.integers(2**62, size=rows)
        write_arrays(path, {"features": values, "labels": labels, "groups": groups})
        counts[path] = rows
    return Described.from_counts(counts)


def _best_possible() -> float:
    """Two threads' time over one's, for plain matrix products. Cores that share units give 1."""
    matrix, seconds = np.ones((3_000, 3_000), np.float32), []
    for workers in (1, 2):
        with ThreadPoolExecutor(workers) as pool:
            started = time.monotonic()
            list(pool.map(lambda _: (matrix @ matrix).sum(), range(12)))
            seconds.append(time.monotonic() - started)
    return seconds[1] / seconds[0]


def main(count: int = 20_000, features: int = 2_048) -> None:
    logging.disable(logging.WARNING)
    threadpool_limits(1)  # a worker is one core
    print_header(["workers", "seconds", "of one worker's time", "peak memory so far, GB"])
    seconds, figures = [], []
    with tempfile.TemporaryDirectory() as folder:
        first, second = (made_up(folder, count // 2, features, seed) for seed in (0, 1))
        fake = made_up(folder, count, features, 2, 0.1)
        comparison = Comparison({CANDIDATE: Pair(first + second, fake), FLOOR: Pair(first, second)})
        for workers in (1, 2):
            # Threads, because NumPy lets go of the GIL and a process would import TFX again.
            arguments = ("--direct_running_mode=multi_threading", f"--direct_num_workers={workers}")
            beam = BeamSettings(args=arguments if workers > 1 else ())
            started = time.monotonic()
            figures.append(analyse(comparison, beam, f"{folder}/out{workers}").overall[CANDIDATE])
            seconds.append(time.monotonic() - started)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
            print_row(
                [workers, f"{seconds[-1]:.0f}", f"{seconds[-1] / seconds[0]:.2f}", f"{peak:.1f}"]
            )
    one, two = figures
    assert all(math.isclose(one[name], two[name], rel_tol=1e-6) for name in one), figures
    print("Both give the same figures:", one)
    print(f"Plain matrix products take {_best_possible():.2f} of one thread's time on two.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
