"""Whether a conditional model's samples help a classifier whose classes are far from even.

CIFAR=FILE FLOWERS=FILE CELLS=FILE MAGNETS=FILE python -m benchmarks.utility [NAME ...]

It runs `wgan run`, `sample` and `utility` as a user would, and rewrites its table in the docs.
With names, such as `cut-cifar-free`, it measures only the figures whose names begin so.
"""

import functools
import itertools
import math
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
SAMPLES_IN_CLASS = 1_000
SETTINGS: dict[str, Any] = {
    "train.conditional": True,
    "train.minutes": 3,
    "gate.extractor": "resnet18",
}
DRAWS = {"free": "`--per-class`", "best": "`--best 0.25`", "like": "`--like`"}
ROWS = (
    ("cut", "fashion"),
    ("cut", "cifar"),
    ("cut", "flowers"),
    ("whole", "cells"),
    ("whole", "magnets"),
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


def _sample_options(draw: str, training: Path) -> dict[str, Any]:
    if draw == "like":  # the training images, with about as many samples in all
        labels = np.load(training)["labels"]
        return {"like": training, "n": math.ceil(SAMPLES_IN_CLASS * len({*labels}) / len(labels))}
    return {"per_class": SAMPLES_IN_CLASS, "best": 0.25 if draw == "best" else None}


def measure(how: str, data: str, draw: str) -> dict[str, Any]:
    training, tests = arrays(how, data)
    folder = common.WORK / "utility" / f"{how}-{data}"
    quietly: dict[str, Any] = {"workdir": folder / "work", "quiet": not os.isatty(2)}
    run = wgan.run(training, settings=SETTINGS | {"data.holdout": tests}, **quietly)
    shutil.rmtree(samples := folder / draw, ignore_errors=True)
    wgan.sample(out=samples, model=run.candidate, **_sample_options(draw, training), **quietly)
    return wgan.utility(samples, training, holdout=tests, **quietly).to_dict()


def _rows() -> Iterator[list[str]]:
    for (how, data), (draw, title) in itertools.product(ROWS, DRAWS.items()):
        if one := common.kept("utility", how, functools.partial(measure, how), data, draw):
            found = wgan.Utility(**one)
            arms = (f"{found.arms[arm].value:.1%}" for arm in ARMS)
            figures = f"{found.mix:.0%}", found.gain.points, f"`{found.verdict}`"
            yield [f"{data}, {how}", title, *arms, *figures]


def main() -> None:
    progress.LOGGER.disabled = True
    names = ["data", "samples", *ARMS.values(), "mix", "gain, in points", "verdict"]
    common.rewrite("utility", [common.table(names, _rows())], PAGE)


if __name__ == "__main__":
    main()
