"""Measures what is not yet in build/benchmarks/speed, and rewrites the results in docs/speed.md.

python -m benchmarks.speed [NAME ...]    # only measurements whose names start so, such as scoring
"""

import functools
from collections.abc import Mapping
from typing import Any

from benchmarks import common
from benchmarks.speed import demo, keras_example, page, throughput, training
from trainer.common import progress

BUDGETS, SEEDS = (5, 30, 45, 60, 90, 300), (0, 1, 2)  # seconds


kept = functools.partial(common.kept, "speed")


def present(results: Mapping[Any, Any]) -> dict[Any, Any]:
    return {key: result for key, result in results.items() if result}


def main() -> None:
    progress.LOGGER.disabled = True
    steps = {side: kept("steps", throughput.steps, side, c) for side, c in ((28, 1), (64, 3))}
    scoring = {
        name: kept("scoring", throughput.scoring, name) for name in ("inception", "resnet18")
    }
    whole = kept("demo", demo.measure)
    ours = {
        seconds: [found for seed in SEEDS if (found := kept("ours", training.ours, seconds, seed))]
        for seconds in BUDGETS
    }
    peers = {
        page.PAPER: kept("paper", training.paper),
        page.KERAS: kept("keras", keras_example.curve),
    }
    page.write(page.Results(present(steps), present(scoring), whole, present(ours), present(peers)))


main()
