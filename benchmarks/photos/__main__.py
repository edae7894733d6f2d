"""Measures what is not yet in build/benchmarks/photos, and rewrites its part of docs/speed.md.

CIFAR=FILE FLOWERS=FILE HANDS=FILE CELLS=FILE python -m benchmarks.photos [NAME ...]

With names, it measures only the figures whose names begin so.
"""

import functools
from collections.abc import Iterator

from benchmarks import common
from benchmarks.photos import runs
from benchmarks.zoo_keeper import DEFAULT_GENERATION
from trainer.common import progress

SEEDS, NIGHTS, NIGHT_SECONDS = (0, 1), range(1, 6), 120
BUDGETS = {
    "flowers": (180, 600, 1800),
    "flowers-128": (1800,),
    "cifar": (20, 180, 600, 1800),
    "hands": (180, 600),
    "cells": (180, 600),
    "fashion": (60, 600),
    "emoji-32": (60, 180, 600),
}

kept = functools.partial(common.kept, "photos")


def _cell(*found: float | None) -> str:
    return ", ".join(f"{one:,.0f}" for one in found if one is not None)


def _ours(data: str, generation: int, seconds: int) -> str:
    return _cell(*(kept("ours", runs.ours, data, generation, seconds, seed) for seed in SEEDS))


def _generations() -> Iterator[list[str]]:
    for data, budgets in BUDGETS.items():
        for seconds in budgets:
            cells = [_ours(data, number, seconds) for number in range(1, DEFAULT_GENERATION + 1)]
            floor = _cell(kept("floor", runs.floor, data))
            verdict = kept("verdict", runs.verdict, data, seconds) or ""
            yield [data, floor, str(seconds), *cells, verdict]


def _peers() -> Iterator[list[str]]:
    yield ["the paper's recipe", "720", _cell(kept("paper", runs.paper, "cifar", 720))]
    for title, name, seconds in (("DCGAN", "dcgan", 720), ("Projected GAN", "projected_gan", 180)):
        yield [title, str(seconds), _cell(kept("peer", runs.peer, name, "cifar", seconds))]


def main() -> None:
    progress.LOGGER.disabled = True
    generations = [f"generation {number}" for number in range(1, DEFAULT_GENERATION + 1)]
    nights = [_cell(kept("night", runs.night, "flowers", NIGHT_SECONDS, n)) for n in NIGHTS]
    tables = [
        common.table(["data", "real images", "seconds", *generations, "verdict"], _generations()),
        common.table(["on CIFAR-10", "seconds", "excess"], _peers()),
        common.table(["night", *map(str, NIGHTS)], [["flowers", *nights]]),
    ]
    common.rewrite("photos", tables)


main()
