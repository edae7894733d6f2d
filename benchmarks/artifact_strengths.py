"""The weakest strength at which `artifacts` blocks each fault in real images, and its false alarms.

python -m benchmarks.artifact_strengths DATA ...    # names as in zoo_keeper.keeper_of
"""

import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np

from benchmarks.artifacts import ARTIFACTS, with_artifact
from benchmarks.common import table
from benchmarks.zoo_keeper import Keeper, keeper_of
from components.evaluator import image_sets
from components.evaluator.checks.artifacts import IMAGES, compare
from components.evaluator.metrics import artifacts as traces
from components.verdict import Check
from trainer.common import progress

DRAWS, SPOILED = 20, 300


class Judge:
    """Half of the training images, at most, are the known ones, and the rest are fresh."""

    def __init__(self, keeper: Keeper) -> None:
        training, held_out = keeper.reference.training.rows, keeper.reference.held_out.rows
        images = keeper.pixels(image_sets.subsample(training, 3 * IMAGES))
        known, self.fresh = np.split(images, [min(IMAGES, len(images) // 2)])
        self._known, self._settings = traces.mean_traces(known), keeper.gate
        self._held_out = keeper.pixels(image_sets.subsample(held_out, IMAGES))
        self._unseen: dict[int, traces.Traces] = {}

    def __call__(self, samples: np.ndarray) -> Check:
        if (count := len(samples)) not in self._unseen:
            self._unseen[count] = traces.mean_traces(self._held_out[:count])
        real = [(self._unseen[count], self._known)]
        return compare(traces.mean_traces(samples), self._known, real, self._settings)


def _tally(checks: list[Check]) -> str:
    counts = Counter("warned of" if check.is_near_limit else check.status for check in checks)
    return ", ".join(f"{count} {what}" for what, count in counts.most_common())


def column(name: str) -> Iterator[str]:
    keeper, chance = keeper_of(name), np.random.default_rng(0)
    judge = Judge(keeper)
    for fault, (_, strengths) in ARTIFACTS.items():
        checks = ((s, judge(with_artifact(judge.fresh[:SPOILED], fault, s))) for s in strengths)
        yield next((f"{s:g}" for s, check in checks if check.status == "failed"), "missed")
    counts = [50, 100, 200, 400] * (DRAWS // 4)
    yield _tally([judge(chance.permutation(judge.fresh)[:count]) for count in counts])


def main(names: list[str]) -> None:
    progress.LOGGER.disabled = True
    rows = [f"{fault} {', '.join(f'{s:g}' for s in ARTIFACTS[fault][1])}" for fault in ARTIFACTS]
    rows += ["fresh real images"]
    print(table(["", *names], zip(rows, *map(column, names), strict=True)))


if __name__ == "__main__":
    main(sys.argv[1:])
