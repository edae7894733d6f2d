"""Puts healthy and broken models through the gate at its defaults, and prints who is blocked.

python -m benchmarks.gate_zoo DATA [PART ...]

DATA is named as in zoo_keeper.keeper_of, and a PART as in PARTS below. Broken sets of samples
are in benchmarks/gate_errors.py.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import flatterer
from benchmarks.common import print_header, print_row
from benchmarks.zoo_keeper import Keeper, keeper_of
from components.verdict import Verdict
from trainer.common import progress
from trainer.data import TrainingData
from trainer.devices import strategy
from trainer.record import Event
from trainer.settings import TrainSettings
from trainer.step.model import Gan

SECONDS, SEEDS = 600, 3  # of the healthy models
BRIEF_SECONDS = 180
SERVED_STEPS = 2_500
FLAG = "1F1"  # the flags' file names begin with a regional indicator; they are a seventh of the set

Judged = tuple[str, str, Verdict]  # the candidate, the check that should block it, the verdict


def healthy(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    for seed in range(SEEDS):
        yield f"healthy, seed {seed}", "", keeper.judge(keeper.timed(SECONDS, seed))


def brief(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    yield "a short run", "", keeper.judge(keeper.timed(BRIEF_SECONDS))


def labelled(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    if keeper.dataset.labels:
        model = keeper.train("conditional", minutes=BRIEF_SECONDS / 60, conditional=True)
        yield "a short conditional run", "", keeper.judge(model)


def poison(event: Event, gan: Gan) -> None:
    if event["event"] == "start":
        gan.networks.critic.weights[0].assign(gan.networks.critic.weights[0] * np.nan)


def nudge_second_replica(event: Event, gan: Gan) -> None:
    if event["event"] == "start":
        copy = gan.networks.generator.weights[0].values[1]
        copy.assign(copy + 1e-3)


def missing(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    """A part of the data that no label names."""
    if zoo.startswith("emoji"):
        rows = keeper.reference.training.rows
        kept = keeper.pixels([row for row in rows if not Path(row.name).name.startswith(FLAG)])
        model = keeper.train("no-flags", TrainingData.from_arrays(kept))
        yield "no flags", "coverage", keeper.judge(model)


def flatter(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    served = keeper.stepped(SERVED_STEPS)
    yield "the model that it starts from", "", keeper.judge(served)
    verdict = keeper.judge(flatterer.model(keeper, served), baseline=served)
    yield "trained to please ResNet-18", "second_opinion", verdict


def runs(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    for name, check, steps, settings in (
        ("untrained", "quality", 1, {"learning_rate": 1e-9}),
        ("NaN weights", "finite", 25, {"observer": poison, "self_correct": False}),
        ("drifted replicas", "replicas", 25, {"observer": nudge_second_replica, "replicas": 2}),
        ("a diverged critic", "convergence", 200, {"learning_rate": 0.06, "self_correct": False}),
    ):
        yield name, check, keeper.judge(keeper.train(name, steps=steps, **settings))
    shorter, served = keeper.stepped(200), keeper.stepped(SERVED_STEPS)
    yield "worse than the served model", "baseline", keeper.judge(shorter, baseline=served)


PARTS = {part.__name__: part for part in (healthy, brief, labelled, missing, runs, flatter)}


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
