"""Whether a conditional model's samples help a classifier whose classes are far from even.

CIFAR=FILE FLOWERS=FILE CELLS=FILE MAGNETS=FILE python -m benchmarks.utility [NAME ...]

It runs `wgan run`, `sample` and `utility` as a user would, and rewrites its table in the docs.
With names, such as `cut-cifar-0`, it measures only the figures whose names begin so.
"""

import functools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import wgan
from benchmarks import common
from benchmarks.zoo_keeper import keeper_of
from components.results.utility import ARMS
from trainer.common import progress

PAGE = Path("docs/benchmarks.md")
SEEDS, SAMPLES_IN_CLASS = (0, 1, 2), 1_000  # the generator's seeds; each arm has three of its own
SETTINGS: dict[str, Any] = {"train.conditional": True, "gate.extractor": "resnet18"}
ROWS = (
    ("cut", "fashion"),
    ("cut", "cifar"),
    ("cut", "flowers"),
    ("whole", "cells"),
    ("whole", "magnets"),
    ("whole", "flowers"),
)


def arrays(how: str, data: str) -> tuple[Path, Path]:
    """Files of training and of test images. `cut` leaves every second class a tenth."""
    keeper = keeper_of(data)
    training, tests = keeper.reference.training.rows, keeper.reference.held_out.rows
    if how == "cut":
        rare = sorted(keeper.dataset.labels)[1::2]
        training = [row for row in training if row.label not in rare] + [
            row for name in rare for row in [row for row in training if row.label == name][::10]
        ]
    paths = keeper.folder / f"{how}-training.npz", keeper.folder / "tests.npz"
    for path, rows in zip(paths, (training, tests), strict=True):
        if not path.exists():
            np.savez(path, images=keeper.pixels(rows), labels=[str(row.label) for row in rows])
    return paths


def measure(how: str, data: str, seed: int) -> dict[str, Any]:
    training, tests = arrays(how, data)
    folder = common.WORK / "utility" / f"{how}-{data}-{seed}"
    settings = SETTINGS | {"train.seed": seed, "data.holdout": tests}
    quietly: dict[str, Any] = {"workdir": folder / "work", "quiet": not os.isatty(2)}
    run = wgan.run(training, settings=settings, **quietly)
    shutil.rmtree(samples := folder / "samples", ignore_errors=True)
    wgan.sample(per_class=SAMPLES_IN_CLASS, out=samples, model=run.candidate, **quietly)
    found = wgan.utility(samples, training, holdout=tests, **quietly)
    return found.to_dict()


def _rows() -> Iterator[list[str]]:
    for how, data in ROWS:
        for seed in SEEDS:
            if one := common.kept("utility", how, functools.partial(measure, how), data, seed):
                found = wgan.Utility(**one)
                arms = (f"{found.arms[arm].value:.1%}" for arm in ARMS)
                figures = f"{found.mix:.0%}", found.gain.points, f"`{found.verdict}`"
                yield [f"{data}, {how}", str(seed), *arms, *figures]


def main() -> None:
    progress.LOGGER.disabled = True
    names = ["data", "seed", *ARMS.values(), "mix", "gain, in points", "verdict"]
    common.rewrite("utility", [common.table(names, _rows())], PAGE)


if __name__ == "__main__":
    main()
