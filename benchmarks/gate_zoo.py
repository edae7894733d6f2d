"""Puts healthy and broken candidates through the gate at its defaults, and prints who is blocked.

python -m benchmarks.gate_zoo fashion|emoji-32|emoji-64 [healthy] [samples] [missing] [runs]
"""

import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import EMOJI, WORK, fashion, print_header, print_row
from benchmarks.faults import spoiled
from benchmarks.zoo_keeper import Keeper
from components.evaluator.scoring import PIXEL_SAMPLES, Collection
from components.generator import Generator
from components.settings import DataSettings, GateSettings
from components.verdict import Verdict
from pipeline.sample import ARCHIVE
from trainer import progress
from trainer.data import TrainingData
from trainer.devices import strategy
from trainer.record import Event
from trainer.settings import TrainSettings
from trainer.step.model import Gan


class Zoo(NamedTuple):
    data: DataSettings
    seeds: int  # healthy ones
    steps: int


ZOOS = {
    "fashion": Zoo(DataSettings(path=str(ARCHIVE), labels="none"), 10, 1_500),
    "emoji-32": Zoo(DataSettings(path=EMOJI, size=32), 3, 2_500),
    "emoji-64": Zoo(DataSettings(path=EMOJI, size=64), 1, 1_200),
}
FLAG = "1F1"  # the flags' file names begin with a regional indicator; they are a seventh of the set

Judged = tuple[str, str, Verdict]  # the candidate, the check that should block it, the verdict


def keeper_of(zoo: str) -> Keeper:
    return Keeper(ZOOS[zoo].data, WORK / zoo, GateSettings(extractor="resnet18"))


def healthy_model(keeper: Keeper, zoo: str, seed: int) -> str:
    return keeper.train(f"seed-{seed}", steps=ZOOS[zoo].steps, seed=seed)


def healthy(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    if zoo == "fashion":
        yield "fresh real images", "", keeper.judge(fashion("t10k")[0][:PIXEL_SAMPLES])
    else:  # there are no more emoji, so half of the held-out ones stand in
        rows = keeper.reference.held_out.rows
        rest = dataclasses.replace(
            keeper.reference, held_out=Collection(keeper.dataset, rows[1::2])
        )
        yield "fresh real images", "", keeper.judge(keeper.pixels(rows[::2]), reference=rest)
    for seed in range(ZOOS[zoo].seeds):
        yield f"healthy, seed {seed}", "", keeper.judge(healthy_model(keeper, zoo, seed))


def poison(event: Event, gan: Gan) -> None:
    if event["event"] == "start":
        gan.networks.critic.weights[0].assign(gan.networks.critic.weights[0] * np.nan)


def nudge_second_replica(event: Event, gan: Gan) -> None:
    if event["event"] == "start":
        copy = gan.networks.generator.weights[0].values[1]
        copy.assign(copy + 1e-3)


def samples(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    good = Generator(healthy_model(keeper, zoo, 0)).images(range(PIXEL_SAMPLES))
    training = keeper.pixels(keeper.reference.training.rows)
    for name, (check, images) in spoiled(good, training).items():
        yield name, check, keeper.judge(images)


def missing(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    """A model that is trained without the trousers, or without the flags."""
    if zoo == "fashion":
        images, classes = (array[:10_000] for array in fashion("train"))
        rest = images[classes != 1]
    else:
        rows = keeper.reference.training.rows
        rest = keeper.pixels([row for row in rows if not Path(row.name).name.startswith(FLAG)])
    model = keeper.train("no-class", TrainingData.from_arrays(rest), steps=ZOOS[zoo].steps)
    yield "a class missing", "coverage", keeper.judge(model)


def runs(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    for name, check, steps, settings in (
        ("untrained", "quality", 1, {"learning_rate": 1e-9}),
        ("NaN weights", "finite", 25, {"observer": poison, "self_correct": False}),
        ("drifted replicas", "replicas", 25, {"observer": nudge_second_replica, "replicas": 2}),
        ("a diverged critic", "convergence", 200, {"learning_rate": 0.06, "self_correct": False}),
    ):
        yield name, check, keeper.judge(keeper.train(name, steps=steps, **settings))
    shorter, served = keeper.train("shorter", steps=400), healthy_model(keeper, zoo, 0)
    yield "worse than the served model", "baseline", keeper.judge(shorter, baseline=served)


PARTS = {part.__name__: part for part in (healthy, samples, missing, runs)}


def main(zoo: str, *parts: str) -> None:
    progress.LOGGER.disabled = True
    strategy.place(TrainSettings(replicas=2))
    keeper = keeper_of(zoo)
    print_header(["candidate", "as it should be", "blocked by", "value / limit"])
    for part in parts or PARTS:
        for name, check, verdict in PARTS[part](keeper, zoo):
            failed = [one.name for one in verdict.checks if one.status == "failed"]
            judged = (one for one in verdict.checks if one.value is not None and one.limit)
            figures = (f"{one.name} {one.value:.3g} / {one.limit:.3g}" for one in judged)
            right = check in failed if check else not failed
            print_row([name, "yes" if right else "NO", ", ".join(failed), "; ".join(figures)])


if __name__ == "__main__":
    main(*sys.argv[1:])
