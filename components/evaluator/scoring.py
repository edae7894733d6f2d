"""Measures a candidate against real images: chooses the image sets, and runs both Beam passes."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from components.evaluator import findings, image_sets, tfma
from components.evaluator.beam import BASELINE, CANDIDATE, FLOOR, GAUSSIAN, Comparison, Pair
from components.evaluator.evidence import NO_SAMPLES, Absent, Artifact
from components.evaluator.extractors.catalog import Choice
from components.evaluator.features import Broken, ImageSet, describe
from components.evaluator.image_sets import Block
from components.evaluator.inspection import Inspection
from components.evaluator.tfma import Results
from components.generator import Generator, Reading
from components.ingest.index import Row
from components.io import deletion, storage
from components.io.arrays import Described
from components.settings import BeamSettings, GateSettings
from components.transform.dataset import Dataset
from components.transform.split import HELD_OUT, TRAIN, distinct
from trainer.common.errors import InputError

# The checks on pixels need no network, so they can afford more samples than there are real images.
PIXEL_SAMPLES = 4_000
_NORMAL_95 = 1.96


@dataclass(frozen=True)
class Collection:
    """Some of a data set's images."""

    dataset: Dataset
    rows: list[Row]

    def blocks(self, count: int | None = None) -> list[Block]:
        rows = self.rows if count is None else image_sets.subsample(self.rows, count)
        return image_sets.stored(self.dataset.folder, rows)


@dataclass(frozen=True)
class Reference:
    """The real images. `held_out_was_seen` says that a model may have been trained on both."""

    training: Collection
    held_out: Collection
    held_out_was_seen: bool = False
    readings: dict[str, Reading] = field(default_factory=dict)  # that match them, by model
    why_no_baseline: str = ""  # it has trained on too many of the held-out images

    @classmethod
    def of(cls, dataset: Dataset, held_out_was_seen: bool = False) -> "Reference":
        """A held-out picture counts once, or its copies would shrink every standard error."""
        held_out = Collection(dataset, distinct(dataset.used(HELD_OUT)))
        return cls(Collection(dataset, dataset.used(TRAIN)), held_out, held_out_was_seen)

    def left_out(self) -> Collection:
        """Images that were set aside but are not judged on, such as near copies."""
        used = {row.content_hash for row in (*self.training.rows, *self.held_out.rows)}
        dataset = self.held_out.dataset
        return Collection(dataset, [row for row in dataset.used() if row.content_hash not in used])

    def samples(self, source: "Collection | str", count: int) -> list[Block]:
        """From generated images, or from a model's path."""
        if isinstance(source, Collection):
            return source.blocks(count)
        # A conditional model is asked for the classes in the data's own proportions.
        rows = image_sets.subsample(self.held_out.rows, count)
        labels = [rows[seed % len(rows)].label or "" for seed in range(count)]
        reading = self.readings.get(source, Reading())
        return image_sets.generated(source, reading, labels, self.training.dataset.shape)

    def generator(self, model: str) -> Generator:
        return image_sets.open_generator(model, self.readings.get(model, Reading()))


class Features(NamedTuple):
    rows: np.ndarray  # [n, d]
    labels: np.ndarray  # str [n]


@dataclass(frozen=True)
class EvalContext:
    choice: Choice
    beam: BeamSettings
    evaluation_folder: str  # TFMA's files
    cache_folder: str | None

    def describe(self, sets: dict[str, ImageSet]) -> dict[str, Described | Broken]:
        return describe(sets, self.choice, self.beam, self.scratch_folder, self.cache_folder)

    def features(self, sets: dict[str, list[Block]]) -> dict[str, Features] | Absent:
        """Of sets that are small enough for the launcher to hold."""
        wanted = {name: ImageSet(some, with_pixels=False) for name, some in sets.items() if some}
        found = {}
        with deletion.scratch(self.scratch_folder):
            for name, one in self.describe(wanted).items():
                if isinstance(one, Broken):
                    return Absent(f"The {name} cannot be scored: {one.reason}", blocks=True)
                found[name] = Features(one.read("features"), one.read("labels"))
        return found

    def analyse(self, comparison: Comparison) -> Results:
        return tfma.analyse(comparison, self.beam, self.evaluation_folder)

    @property
    def scratch_folder(self) -> str:
        return storage.join(self.evaluation_folder, "scratch")


@dataclass(frozen=True)
class Scores:
    results: Results | None  # None when the candidate gives no samples
    broken: dict[str, Broken] = field(default_factory=dict)  # by model
    artifacts: dict[str, Artifact] | Absent = NO_SAMPLES


def _traced(reference: Reference, candidate: Collection | str) -> dict[str, ImageSet]:
    """No more held-out images than samples, or their noise would set too low a limit."""
    count = findings.TRACED_IMAGES
    samples = reference.samples(candidate, count)
    blocks = {
        "traced_training": reference.training.blocks(count),
        "traced_held_out": reference.held_out.blocks(sum(block.count for block in samples)),
        "traced_samples": samples,
    }
    return {name: ImageSet(some, False, False, with_traces=True) for name, some in blocks.items()}


def sample_count(
    reference: Reference, sources: list[Collection | str], settings: GateSettings
) -> int:
    """One count for every set, since the distance depends on it."""
    collections = [reference.training, reference.held_out, *sources]
    return min(settings.samples, *(len(c.rows) for c in collections if isinstance(c, Collection)))


def score_candidate(
    reference: Reference,
    models: dict[str, Collection | str],
    settings: GateSettings,
    context: EvalContext,
) -> Scores:
    """`models` holds the candidate, and the baseline if there is one."""
    if reference.why_no_baseline:
        models = {CANDIDATE: models[CANDIDATE]}
    count = sample_count(reference, list(models.values()), settings)
    training, shape = reference.training, reference.training.dataset.shape
    sets = {name: ImageSet(reference.samples(source, count)) for name, source in models.items()}
    sets |= {
        "real": ImageSet(reference.held_out.blocks(count)),
        FLOOR: ImageSet(training.blocks(count)),
    }
    noise = image_sets.gaussian(training.dataset.folder, training.rows, shape, count)
    sets[GAUSSIAN] = ImageSet(noise, with_pixels=False)
    pixel_count = max(count, PIXEL_SAMPLES)
    pixel_sets = {
        "all_training": training.blocks(),
        "all_held_out": reference.held_out.blocks(
            None if reference.held_out_was_seen else pixel_count
        ),
        "more_samples": reference.samples(models[CANDIDATE], pixel_count),
    }
    sets |= {name: ImageSet(blocks, with_features=False) for name, blocks in pixel_sets.items()}
    if len(pictures := distinct(training.rows)) < len(training.rows):
        sets["pictures"] = ImageSet(Collection(training.dataset, pictures).blocks(), False)
    if reference.held_out_was_seen and (left_out := reference.left_out()).rows:
        sets["left_out"] = ImageSet(left_out.blocks(), False)
    sets |= (traced := _traced(reference, models[CANDIDATE]))

    with deletion.scratch(context.scratch_folder):
        described = context.describe(sets)
        broken = {name: one for name, one in described.items() if isinstance(one, Broken)}
        sound = {name: one for name, one in described.items() if isinstance(one, Described)}
        if fault := broken.get(CANDIDATE) or broken.get("more_samples"):
            return Scores(None, {CANDIDATE: fault})
        scored = [name for name in (CANDIDATE, BASELINE, FLOOR, GAUSSIAN) if name in sound]
        pairs = {name: Pair(sound["real"], sound[name]) for name in scored}
        known, unseen, samples = (sound[name] for name in pixel_sets)
        inspection = Inspection(
            known,
            unseen,
            samples,
            reference.held_out_was_seen,
            sound.get("pictures"),
            sound.get("left_out"),
        )
        artifacts = findings.shared_faults(*(sound[name] for name in traced))
        return Scores(context.analyse(Comparison(pairs, inspection)), broken, artifacts)


def score_collections(
    real: tuple[str, list[Row]], fake: tuple[str, list[Row]], context: EvalContext
) -> dict[str, Any]:
    """Both whole, each as its folder and rows. The floor is between the real one's two halves."""
    folder, rows = real
    if len(rows) < 12 or len(fake[1]) < 6:
        raise InputError(
            f"Scoring needs 12 real and 6 generated images, not {len(rows)} and {len(fake[1])}."
        )
    mixed, half = image_sets.subsample(rows, len(rows)), len(rows) // 2
    blocks = {
        "first": image_sets.stored(folder, mixed[:half]),
        "second": image_sets.stored(folder, mixed[half:]),
        CANDIDATE: image_sets.stored(*fake),
    }
    first, second, candidate = context.describe(
        {n: ImageSet(b, with_pixels=False) for n, b in blocks.items()}
    ).values()
    assert (
        isinstance(first, Described)
        and isinstance(second, Described)
        and isinstance(candidate, Described)
    )
    results = context.analyse(
        Comparison({CANDIDATE: Pair(first + second, candidate), FLOOR: Pair(first, second)})
    )
    return metrics(results, context.choice) | {"floor_samples": half}


def metrics(results: Results | None, choice: Choice) -> dict[str, Any]:
    """The `metrics` object of `--json`."""
    named = {"extractor": choice.name, "weights": choice.title}
    if results is None:
        return named | dict.fromkeys(("samples", "frechet", "floor", "kid"))

    def counted(figures: dict[str, float]) -> dict[str, Any]:
        return {
            k: int(v) if k in ("samples", "real_images") else v for k, v in sorted(figures.items())
        }

    own = results.overall[CANDIDATE]
    margin = _NORMAL_95 * own["frechet_error"]
    return {
        **named,
        **counted(own),
        "frechet_interval": [max(0.0, own["frechet"] - margin), own["frechet"] + margin],
        **{
            model: figures["frechet"]
            for model, figures in results.overall.items()
            if model != CANDIDATE
        },
        "by_class": {
            label: counted(one) for label, one in sorted(results.by_class[CANDIDATE].items())
        },
    }
