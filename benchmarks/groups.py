"""What groups do to `wgan utility`'s accuracy, and how often its intervals hold the truth.

python -m benchmarks.groups accuracy DATA PATTERN    # PATTERN is data.group
python -m benchmarks.groups coverage DATA SETTING=VALUE ...
"""

import sys
import tempfile
from collections.abc import Callable

import numpy as np

from benchmarks.common import print_header, print_row
from components.classifier import intervals
from components.classifier.utility import SEEDS, Diet, Labelled, Trials
from components.transform import split
from components.transform.transform import prepare
from pipeline.config import reading
from pipeline.utility_sets import load
from trainer.common import progress

DRAWS = 1_000


def hits_of_real_arm(path: str, settings: list[str]) -> tuple[np.ndarray, Labelled, list[str]]:
    """[seed, test image], the test images, and the warnings on the data."""
    config = reading.load(path, settings)
    with tempfile.TemporaryDirectory() as folder:
        dataset = prepare(config.data, config.beam, folder)
        sides = dataset.used(split.TRAIN), split.distinct(dataset.used(split.HELD_OUT))
        real, tests = (load(dataset, rows, list(dataset.labels)) for rows in sides)
    trials, rows = Trials(real, real, len(dataset.labels)), np.arange(len(real.labels))
    hits = np.stack([trials.hits(Diet(False), seed, rows, tests) for seed in range(SEEDS)])
    return hits, tests, list(dataset.warnings)


def accuracy(path: str, pattern: str) -> None:
    print_header(["data.group", "test images", "groups", "accuracy", "warning on relatives"])
    for group in ("auto", pattern):
        hits, tests, warnings = hits_of_real_arm(path, [f"data.group={group}", "data.holdout=0.3"])
        found = intervals.accuracy(hits, intervals.Tests(tests.labels, tests.groups))
        shown = "{:.1%} ({:.1%} to {:.1%})".format(*found)
        said = [one.partition(" ")[0] for one in warnings if "close relative" in one]
        print_row([group, len(tests.labels), len(set(tests.groups)), shown, *said])


def coverage(path: str, *settings: str) -> None:
    """Half of the data is the population. Each draw takes some of its groups as the test images."""
    hits, tests, _ = hits_of_real_arm(path, ["data.holdout=0.5", *settings])
    truth, random = intervals.balanced(hits, tests.labels).mean(), np.random.default_rng(0)
    members = [np.flatnonzero(tests.groups == group) for group in np.unique(tests.groups)]
    print_header(["groups in a draw", "held by group", "held if images count as independent"])
    for count in (5, 10, 30):
        held: list[list[bool]] = []
        while len(held) < DRAWS:
            chosen = [members[at] for at in random.integers(len(members), size=count)]
            rows = np.concatenate(chosen)
            if len(set(tests.labels[rows])) < len(set(tests.labels)):
                if count < 2 * len(set(tests.labels)):
                    break  # too few groups for every class
                continue
            groups = np.repeat(np.arange(count), list(map(len, chosen)))
            each = (
                intervals.Tests(tests.labels[rows], one) for one in (groups, np.arange(len(rows)))
            )
            found = (intervals.accuracy(hits[:, rows], one) for one in each)
            held.append([one.low <= truth <= one.high for one in found])
        if len(held) == DRAWS:
            print_row([count, *(f"{share:.1%}" for share in np.mean(held, 0))])


if __name__ == "__main__":
    progress.LOGGER.disabled = True
    parts: dict[str, Callable[..., None]] = {"accuracy": accuracy, "coverage": coverage}
    parts[sys.argv[1]](*sys.argv[2:])
