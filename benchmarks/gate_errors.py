"""How often the gate blocks fresh real images, and how often it lets broken ones pass.

python -m benchmarks.gate_errors fresh|broken DATA FIRST_TRIAL LAST_TRIAL
python -m benchmarks.gate_errors table
python -m benchmarks.gate_errors agree DATA MODEL

DATA is named as in zoo_keeper.keeper_of. Each trial deals the data's groups anew to four sets:
training images, held-out ones, the candidate's "samples" and the served model's. The gate's own
checks judge them, under ResNet-18 and DINOv2, whose features are cached from trial to trial.
"""

import dataclasses
import itertools
import json
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.artifacts import ARTIFACTS, with_artifact
from benchmarks.common import WORK, print_header, print_row
from benchmarks.faults import mislabelled, spoiled
from benchmarks.zoo_keeper import Keeper, keeper_of
from components.evaluator import feature_cache, image_sets
from components.evaluator.case import Case
from components.evaluator.extractors.catalog import Choice
from components.evaluator.features import Workers
from components.evaluator.gate import CHECKS, finding_of
from components.evaluator.reference import Collection, Reference
from components.generator import Generator
from components.ingest.index import Row
from components.io import image_records
from components.io.arrays import Described
from components.transform import split
from trainer.common import progress

IMAGES = 2_600  # of a data set, at most
ENDS = (0.45, 0.6, 0.8)  # of the groups: training, held out, the candidate's, the served model's
RESULTS = WORK / "gate_errors"
Broken = tuple[str, str, np.ndarray, np.ndarray | None]  # its name, its check, images, labels


class InProcess(Workers):
    def each(self, name: str, work: Callable[[Any], None], jobs: Sequence[Any]) -> None:
        for job in jobs:
            work(job)


class Trial:
    def __init__(self, keeper: Keeper, number: int, folder: str) -> None:
        self.keeper, self.folder, self.written = keeper, folder, itertools.count()
        self.workers = InProcess(keeper.workers.beam, folder, keeper.workers.cache_folder)
        self.random = np.random.default_rng(number)
        rows = image_sets.subsample(split.distinct(keeper.dataset.used()), IMAGES)
        groups = sorted(set(map(split.group, rows)))
        places = self.random.permutation(len(groups)) / len(groups)
        sides = dict(zip(groups, np.digitize(places, ENDS), strict=True))
        self.training, self.held_out, self.fresh, self.served = (
            [row for row in rows if sides[split.group(row)] == side] for side in range(4)
        )

    def samples(
        self, images: np.ndarray, labels: np.ndarray | None, like: Sequence[Row] = ()
    ) -> Collection:
        """They keep the groups of the rows that they are `like`, or are each a group."""
        chunk, rows = f"{next(self.written)}.tfrecord", []
        image_records.write(f"{self.folder}/{chunk}", map(image_records.ImageRecord, images))
        for n, image in enumerate(images):
            label, key = None if labels is None else str(labels[n]), feature_cache.key(image).hex()
            group = split.group(like[n]) if like else ""
            rows.append(Row(str(n), label, chunk=chunk, position=n, content_hash=key, group=group))
        return Collection(dataclasses.replace(self.keeper.dataset, folder=self.folder), rows)

    def real(self, rows: list[Row], labelled: bool) -> Collection:
        return self.samples(self.keeper.pixels(rows), labels_of(rows) if labelled else None, rows)

    def case(self, candidate: Collection, baseline: Collection | None = None) -> Case:
        dataset, rows = self.keeper.dataset, self.keeper.reference.training.rows
        real = Reference(self.real(self.training, True), self.real(self.held_out, True))

        class WithOneGaussian(Case):  # whose features the cache then holds
            def noise_images(self, choice: Choice, count: int) -> Described:
                blocks = image_sets.gaussian(dataset.folder, rows[:IMAGES], dataset.shape, count)
                return self.describe(("gaussian", count), choice, lambda: blocks)

        return WithOneGaussian(candidate, real, self.keeper.gate, self.workers, baseline)


def labels_of(rows: Sequence[Row]) -> np.ndarray:
    return np.array([row.label for row in rows])


def fresh(trial: Trial, number: int) -> Iterator[dict[str, Any]]:
    """Every other trial's samples have no labels."""
    case = trial.case(*(trial.real(one, number % 2 == 0) for one in (trial.fresh, trial.served)))
    checks = [finding_of(name, case).check for name in CHECKS]
    yield {"candidate": "fresh", "failed": [c.message for c in checks if c.status == "failed"]}


def _broken(trial: Trial) -> Iterator[Broken]:
    good, labels = trial.keeper.pixels(trial.fresh), labels_of(trial.fresh)
    training, known = trial.keeper.pixels(trial.training), labels_of(trial.training)
    for name, (check, images) in spoiled(good, training).items():
        yield name, check, images, None
    for name, (_, strengths) in ARTIFACTS.items():
        yield name, "artifacts", with_artifact(good, name, strengths[-1]), None
    count = max(1, round(0.03 * len(good)))
    yield "3% copied verbatim", "memorization", np.r_[training[:count], good[count:]], None
    rare = Counter(labels.tolist()).most_common()[-1][0]
    own, copied = training[known == rare], good.copy()
    drawn = own[trial.random.integers(len(own), size=np.sum(labels == rare))]
    copied[labels == rare] = (drawn + trial.random.normal(0, 4, drawn.shape)).clip(0, 255)
    yield "the rarest class copied, with noise", "memorization", copied, labels
    for name, wrong in mislabelled(labels, trial.random).items():
        yield name, "labels", good, wrong
    pair = trial.random.choice(np.unique(labels), 2, replace=False)
    merged, among = labels.copy(), np.isin(labels, pair)
    merged[among] = trial.random.permutation(labels[among])
    yield "two classes merged", "labels", good, merged
    yield "a class missing", "coverage", good[labels != pair[0]], None


def broken(trial: Trial, number: int) -> Iterator[dict[str, Any]]:
    """The check that should name the fault is asked first."""
    first = trial.case(trial.real(trial.fresh, False))
    for name, check, images, labels in _broken(trial):
        case = dataclasses.replace(first, candidate=trial.samples(images, labels), _known={})
        own = finding_of(check, case).check
        every = itertools.chain([own], (finding_of(one, case).check for one in CHECKS))
        failed = itertools.islice((one.message for one in every if one.status == "failed"), 1)
        yield {"candidate": name, "failed": list(failed), "message": own.message}


def agree(keeper: Keeper, model: str) -> None:
    """One model's verdict, as `run` and `gate` draw from it, and by its samples of other seeds."""
    keeper.workers = InProcess(**vars(keeper.workers))
    generator, names = Generator(model), labels_of(keeper.reference.training.rows)
    candidates: dict[str, str | Collection] = {"the model": model}
    for start in (0, 10**4, 2 * 10**4):
        seeds, labels = (
            range(start, start + 1_000),
            np.random.default_rng(start).choice(names, 1_000),
        )
        found = map(generator.classes.find, labels)
        numbers = [number for number in found if number is not None] or None
        trial = Trial(keeper, 0, str(keeper.folder / f"seeds-{start}"))
        images = generator.images(seeds, numbers)
        candidates[f"seeds from {start}"] = trial.samples(images, labels if numbers else None)
    for name, candidate in candidates.items():
        verdict = keeper.judge(candidate)
        failed = [one.name for one in verdict.checks if one.status == "failed"]
        near = [one.name for one in verdict.checks if one.is_near_limit]
        unsure = [f"{row.name}: {row.status}" for row in verdict.classes if row.status != "passed"]
        print_row([name, verdict.grade, failed, near, unsure])


def table() -> None:
    found: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for path in sorted(RESULTS.glob("*.json")):
        for one in json.loads(path.read_text()):
            found[one["candidate"]][path.name.split(".")[0]].append(bool(one["failed"]))
    sets = sorted({name for one in found.values() for name in one})
    print_header(["blocked", *sets, "in all"])
    for name, by_set in found.items():
        cells = [*(by_set[data] for data in sets), list(itertools.chain(*by_set.values()))]
        print_row([name, *(f"{sum(one)} of {len(one)}" for one in cells)])


def main(part: str, data: str, first: str, last: str) -> None:
    RESULTS.mkdir(parents=True, exist_ok=True)
    for number in range(int(first), int(last) + 1):
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(keeper_of(data), number, folder)
            found = list({"fresh": fresh, "broken": broken}[part](trial, number))
        Path(RESULTS, f"{data}.{part}.{number}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    progress.LOGGER.disabled = True
    match sys.argv[1:]:
        case ["table"]:
            table()
        case ["agree", data, model]:
            agree(keeper_of(data), model)
        case arguments:
            main(*arguments)
