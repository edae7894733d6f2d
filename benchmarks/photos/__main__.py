"""Measures what is not yet in build/benchmarks/photos, and rewrites its part of docs/speed.md.

python -m benchmarks.photos [NAME ...]

It finds the data sets as docs/benchmarks.md says. With names, it measures only the figures
whose names begin so.
"""

import functools
from collections.abc import Iterator

from benchmarks import common
from benchmarks.photos import runs
from trainer.common import progress

SEEDS, WARM_RUNS, WARM_SECONDS = (0, 1), range(1, 6), 120
BUDGETS = {
    "flowers": (180, 600, 1800),
    "flowers-128": (1800,),
    "cifar": (180, 600, 1800),
    "hands": (180, 600),
    "cells": (180, 600),
    "brains": (600,),
    "xrays": (600,),
    "products": (600,),
    "fashion": (60, 600),
    "emoji-32": (60, 180, 600),
}

kept = functools.partial(common.kept, "photos")


def _cell(*found: float | None) -> str:
    return ", ".join(f"{one:,.0f}" for one in found if one is not None)


def _ours() -> Iterator[list[str]]:
    for data, budgets in BUDGETS.items():
        floor = _cell(kept("floor", runs.floor, data))
        for seconds in budgets:
            if found := _cell(*(kept("ours", runs.ours, data, seconds, seed) for seed in SEEDS)):
                yield [data, floor, str(seconds), found]


def _peers() -> Iterator[list[str]]:
    yield ["the paper's recipe", "720", _cell(kept("paper", runs.paper, "cifar", 720))]
    for title, name, seconds in (("DCGAN", "dcgan", 720), ("Projected GAN", "projected_gan", 180)):
        yield [title, str(seconds), _cell(kept("peer", runs.peer, name, "cifar", seconds))]


def main() -> None:
    progress.LOGGER.disabled = True
    warm = [_cell(kept("warm", runs.warm_started, "flowers", WARM_SECONDS, n)) for n in WARM_RUNS]
    tables = [
        common.table(["data", "floor", "seconds of training", "excess distance"], _ours()),
        common.table(["on CIFAR-10", "seconds of training", "excess distance"], _peers()),
    ]
    if any(warm):
        names = ["warm-started run", *map(str, WARM_RUNS)]
        tables.append(common.table(names, [["flowers", *warm]]))
    common.rewrite("photos", tables)


if __name__ == "__main__":
    main()
