"""Puts healthy and broken candidates through the gate at its defaults, and prints who is blocked.

python -m benchmarks.gate_zoo DATA [PART ...]

DATA is named as in zoo_keeper.keeper_of, and a PART as in PARTS below.
"""

import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import flatterer
from benchmarks.artifacts import ARTIFACTS, with_artifact
from benchmarks.common import print_header, print_row
from benchmarks.faults import mislabelled, spoiled
from benchmarks.zoo_keeper import Keeper, keeper_of
from components.evaluator import image_sets
from components.evaluator.scoring import PIXEL_SAMPLES, Collection, Reference
from components.verdict import Verdict
from trainer.common import progress
from trainer.data import TrainingData
from trainer.devices import strategy
from trainer.record import Event
from trainer.settings import TrainSettings
from trainer.step.model import Gan

SECONDS, SEEDS = 600, 3  # of the healthy models
FLAG = "1F1"  # the flags' file names begin with a regional indicator; they are a seventh of the set

Judged = tuple[str, str, Verdict]  # the candidate, the check that should block it, the verdict


def fresh(keeper: Keeper) -> tuple[np.ndarray, np.ndarray, Reference]:
    """Images and labels that stand in for a perfect model's, and the real images without them."""
    rows = keeper.reference.training.rows
    rows, count = image_sets.subsample(rows, len(rows)), min(PIXEL_SAMPLES, len(rows) // 3)
    rest = dataclasses.replace(keeper.reference, training=Collection(keeper.dataset, rows[:-count]))
    return keeper.pixels(rows[-count:]), np.array([row.label for row in rows[-count:]]), rest


def healthy(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    for seed in range(SEEDS):
        yield f"healthy, seed {seed}", "", keeper.judge(keeper.timed(SECONDS, seed))


def poison(event: Event, gan: Gan) -> None:
    if event["event"] == "start":
        gan.networks.critic.weights[0].assign(gan.networks.critic.weights[0] * np.nan)


def nudge_second_replica(event: Event, gan: Gan) -> None:
    if event["event"] == "start":
        copy = gan.networks.generator.weights[0].values[1]
        copy.assign(copy + 1e-3)


def samples(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    good, _, rest = fresh(keeper)
    yield "fresh real images", "", keeper.judge(good, reference=rest)
    jpeg = with_artifact(good, "JPEG, quality", 15)
    yield "JPEG at quality 15", "artifacts", keeper.judge(jpeg, reference=rest)
    for name, (check, images) in spoiled(good, keeper.pixels(rest.training.rows)).items():
        yield name, check, keeper.judge(images, reference=rest)


def artifacts(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    """At their strongest; benchmarks/artifact_strengths.py has the rest."""
    good, _, rest = fresh(keeper)
    for name, (_, strengths) in ARTIFACTS.items():
        images = with_artifact(good, name, strengths[-1])
        yield name, "artifacts", keeper.judge(images, reference=rest)


def labels(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    if keeper.dataset.labels:
        good, names, rest = fresh(keeper)
        for name, wrong in {"right labels": names, **mislabelled(names)}.items():
            check = "" if wrong is names else "labels"
            yield name, check, keeper.judge(keeper.collection(good, wrong), reference=rest)


def missing(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    """Each class in turn, or the flags among the emoji."""
    good, names, rest = fresh(keeper)
    if zoo.startswith("emoji"):
        rows = keeper.reference.training.rows
        kept = keeper.pixels([row for row in rows if not Path(row.name).name.startswith(FLAG)])
        model = keeper.train("no-flags", TrainingData.from_arrays(kept))
        yield "no flags", "coverage", keeper.judge(model)
    for name in keeper.dataset.labels:
        yield f"no {name}", "coverage", keeper.judge(good[names != name], reference=rest)


def flatter(keeper: Keeper, zoo: str) -> Iterator[Judged]:
    served = keeper.stepped(2_500)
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
    shorter, served = keeper.train("shorter", steps=200), keeper.timed(SECONDS)
    yield "worse than the served model", "baseline", keeper.judge(shorter, baseline=served)


PARTS = {
    part.__name__: part for part in (healthy, samples, artifacts, labels, missing, runs, flatter)
}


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
