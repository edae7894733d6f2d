"""Thirty runs in a row of the baseline check, on the features of real Fashion-MNIST models."""

import sys
from collections.abc import Callable

import numpy as np

from benchmarks.common import print_header, print_row
from benchmarks.zoo_keeper import keeper_of
from components.evaluator.checks.baseline import after_slide
from components.evaluator.extractors import catalog, extractor
from components.evaluator.metrics import fid
from components.evaluator.significance import RATE_OF_A_COMPARISON, Test
from components.generator import Generator
from trainer.common import progress

RUNS, SAMPLES, POOL, REPEATS = 30, 400, 4_000, 3
STEPS, TRAINING_SEEDS = 1_000, 3
SLIDE_PER_RUN = 0.02  # the share of samples that a worse model takes over


class Scored:
    def __init__(self, real: np.ndarray, fake: np.ndarray) -> None:
        self.distance = fid.distance(
            fid.Moments.from_features(real), fid.Moments.from_features(fake)
        )
        self.on_real, self.own = fid.influences(real, fake)


def runs(real: np.ndarray, draw: Callable[[int], np.ndarray]) -> tuple[list[int], float]:
    """The runs in which a model was pushed, and the mean tolerance."""
    served, slide, pushed, tolerances = Scored(real, draw(0)), 0.0, [], []
    for run in range(1, RUNS + 1):
        new = Scored(real, draw(run))
        pulls = (new.on_real - served.on_real, new.own, served.own)
        error = np.sqrt(sum(pull.var(ddof=1) / len(pull) for pull in pulls))
        test = Test("", new.distance - served.distance, 0, 0, error, RATE_OF_A_COMPARISON, "", "")
        tolerances.append(test.limit)
        check, after = after_slide(test, slide)
        if check.status == "passed":
            slide = after
            served = new
            pushed.append(run)
    return pushed, float(np.mean(tolerances))


def main(data: str = "fashion") -> None:
    progress.LOGGER.disabled = True
    keeper, random = keeper_of(data), np.random.default_rng(0)
    features = extractor.load(catalog.settle(keeper.gate))
    real = features(keeper.pixels(keeper.reference.held_out.rows[:SAMPLES]))

    def pool(model: str, count: int) -> np.ndarray:
        return features(Generator(model).images(range(count)))

    good = pool(keeper.stepped(STEPS), POOL)
    worse = pool(keeper.stepped(STEPS // 20), POOL // 2)
    seeds = [pool(keeper.stepped(STEPS, n), SAMPLES) for n in range(TRAINING_SEEDS)]

    def mixed(run: int) -> np.ndarray:
        count = round(SAMPLES * SLIDE_PER_RUN * run)
        return np.concatenate(
            [random.permutation(worse)[:count], random.permutation(good)[count:SAMPLES]]
        )

    def true_distance(run: int) -> float:
        moments = fid.Moments.from_features(real)
        return float(
            np.mean(
                [fid.distance(moments, fid.Moments.from_features(mixed(run))) for _ in range(12)]
            )
        )

    print_header(["runs", "blessed", "tolerance", "true loss of the last model pushed"])
    start = true_distance(0)
    for _ in range(REPEATS):
        pushed, tolerance = runs(real, lambda _: mixed(0))
        print_row(["equally good", f"{len(pushed)} of {RUNS}", f"{tolerance:.2f}", 0])
        pushed, tolerance = runs(real, lambda _: seeds[random.integers(len(seeds))])
        print_row(["another training seed", f"{len(pushed)} of {RUNS}", f"{tolerance:.2f}", ""])
        pushed, tolerance = runs(real, mixed)
        loss = true_distance(max(pushed, default=0)) - start
        print_row(["a slow slide", f"{len(pushed)} of {RUNS}", f"{tolerance:.2f}", f"{loss:.2f}"])
    print(f"Unchecked, the slide would lose {true_distance(RUNS) - start:.2f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
