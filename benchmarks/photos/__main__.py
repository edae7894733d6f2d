"""Measures what is not yet in build/benchmarks/photos, and rewrites its part of docs/speed.md.

CIFAR=FILE FLOWERS=FILE python -m benchmarks.photos [NAME ...]    # names as they begin
"""

import functools
from collections.abc import Iterator

from benchmarks import common
from benchmarks.photos import runs
from trainer.common import progress

SEEDS, PEER_SECONDS = (0, 1, 2), 720
SHORT = PEER_SECONDS // 30  # on CIFAR-10
BESIDE_THE_FIRST = {"cifar": (180, 600), "flowers": (180, 600), "fashion": (60,), "emoji-32": (60,)}

kept = functools.partial(common.kept, "photos")


def _cell(*found: float | None) -> str:
    return ", ".join(f"{one:,.0f}" for one in found if one is not None) or "not measured"


def _seeds(data: str, generation: int, seconds: int) -> list[float]:
    seeds = SEEDS if seconds < 600 else SEEDS[:1]
    found = (kept("ours", runs.ours, data, generation, seconds, seed) for seed in seeds)
    return [one for one in found if one is not None]


def _generations() -> Iterator[list[str]]:
    for data, budgets in BESIDE_THE_FIRST.items():
        for seconds in budgets:
            first, second = (_seeds(data, generation, seconds) for generation in (1, 2))
            ratio = (
                f"{sum(second) / len(second) / (sum(first) / len(first)):.2f}"
                if first and second
                else ""
            )
            floor = _cell(kept("floor", runs.floor, data))
            yield [data, floor, str(seconds), _cell(*first), _cell(*second), ratio]


def _peers() -> Iterator[list[str]]:
    yield [
        "the paper's recipe",
        str(PEER_SECONDS),
        _cell(kept("paper", runs.paper, "cifar", PEER_SECONDS)),
    ]
    yield ["DCGAN", str(PEER_SECONDS), _cell(kept("dcgan", runs.dcgan, "cifar", PEER_SECONDS))]
    yield ["generation 2", str(SHORT), _cell(*_seeds("cifar", 2, SHORT))]


def _fine_tuning() -> Iterator[list[str]]:
    for steps in (100, 300):
        cells = (
            kept("one_class", runs.one_class, "flowers", "sunflowers", earlier, steps, 0)
            for earlier in (0, 600)
        )
        yield [f"{steps:,}", *map(_cell, cells)]


def main() -> None:
    progress.LOGGER.disabled = True
    names = ["data", "real images", "seconds", "generation 1", "generation 2", "ratio"]
    tables = [
        common.table(names, _generations()),
        common.table(["on CIFAR-10", "seconds", "excess"], _peers()),
        common.table(
            ["steps on the sunflowers", "afresh", "from ten minutes on all flowers"], _fine_tuning()
        ),
    ]
    common.rewrite("photos", tables)


main()
