"""All that a check may ask for. Each thing is worked out once, and only if it is asked for."""

import functools
import math
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from pydantic import ValidationError

from components.evaluator import foreign_models, image_sets, significance
from components.evaluator.extractors import catalog
from components.evaluator.extractors.catalog import Choice
from components.evaluator.features import Arrays, Broken, Kind, Workers
from components.evaluator.image_sets import Block
from components.evaluator.metrics import fid, memorization
from components.evaluator.reference import Collection, Reference, Source
from components.evaluator.training_record import TrainingRecord
from components.io import model_folder, storage
from components.io.arrays import Described
from components.served_model.snapshot import Served
from components.settings import MIN_HELD_OUT, MOST_SAMPLES, GateSettings
from components.transform.split import distinct
from components.verdict import Check
from trainer.record import Record

T = TypeVar("T")
LONGER = "Train for longer (train.minutes or train.steps)."
FIRST_ROUND = 300  # images; the reported figures are of this many, and so compare across runs
PIXEL_SAMPLES = 4_000  # the checks on pixels need no network, and so can afford more
_SEARCHED_AT_ONCE = 1_000
_ZERO = 1e-6  # a distance below this


class NotRun(Exception):
    """Raised when a check does not apply. The message says why."""


class CannotJudge(Exception):
    """Raised when evidence that a check needs is missing, which blocks the model."""


class Finding(NamedTuple):
    """A check's result, with its figures, its result for each class and any copied samples."""

    check: Check
    figures: Mapping[str, Any] = {}  # for `metrics`
    classes: Mapping[str, Check] = {}  # its word on each class that it has one on
    copies: Sequence[str] = ()


class Distance(NamedTuple):
    """A Fréchet distance, with each real image's influence on it."""

    value: float
    real_pulls: np.ndarray
    real_groups: np.ndarray
    own_variance: float  # that is due to the other set

    @property
    def groups(self) -> int:
        return len(np.unique(self.real_groups))

    def error_against(self, other: "Distance") -> float:
        """Returns the standard error of the difference between the two distances.

        They share their real images, so most of that noise cancels.
        """
        shared = significance.variance(self.real_pulls - other.real_pulls, self.real_groups)
        return math.sqrt(shared + self.own_variance + other.own_variance)


@dataclass(frozen=True, eq=False)
class Case:
    """The candidate, real images and baseline under judgement, with cached measurements of them."""

    candidate: Source
    real: Reference
    settings: GateSettings
    workers: Workers
    baseline: Served | Collection | None = None
    data_check: Check | None = None  # in a pipeline run, where a training record is required too
    _known: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        """Returns the result of `work`, which is computed only once for each `key`."""
        if key not in self._known:
            self._known[key] = work()
        return self._known[key]

    @functools.cached_property
    def reference(self) -> Reference:
        """Returns the real images, together with how each model is called and its output read."""
        image_sets.open_generator.cache_clear()  # a path may hold another model by now
        real, found = self.real.training, {}
        if isinstance(self.baseline, Served):
            folder = self.baseline.folder
            found[folder] = foreign_models.baseline_reading(folder, real, self.settings)
        if isinstance(self.candidate, str):
            found[self.candidate] = foreign_models.candidate_reading(
                self.candidate, real, self.settings
            )
        return replace(self.real, readings=found)

    @functools.cached_property
    def extractor(self) -> Choice:
        return catalog.settle(self.settings)

    @functools.cached_property
    def dinov2(self) -> Choice:
        return catalog.dinov2()

    @functools.cached_property
    def record(self) -> TrainingRecord:
        """Returns the candidate's training record, or raises NotRun or CannotJudge."""
        folder = self.candidate if isinstance(self.candidate, str) else None
        if not (folder and storage.is_file(path := storage.join(folder, model_folder.RECORD))):
            if self.data_check:
                raise CannotJudge("The training record is missing.")
            raise NotRun("There is no training record.")
        try:
            return TrainingRecord.from_record(Record.decode(storage.read(path)))
        except ValidationError as error:
            name = error.errors()[0]["loc"][-1]
            raise CannotJudge(f"A figure that it needs is missing ({name!r}).") from error
        except ValueError as error:
            raise CannotJudge(f"The training record cannot be read: {error}.") from error

    # Images

    def describe(self, key: Hashable, kind: Kind, blocks: Callable[[], list[Block]]) -> Described:
        """Returns the `kind` of description of the images in `blocks`, cached under `key`."""
        return self.once((key, kind), lambda: self.workers.describe(blocks(), kind))

    def images(self, real: Collection, kind: Kind, count: int | None = None) -> Described:
        """Returns the description of a collection's images, or of a random `count` of them."""
        count = None if count is None or count >= len(real.rows) else count
        return self.describe((real, count), kind, lambda: real.blocks(count))

    def samples(
        self, kind: Kind, count: int, like: Collection, source: Source | None = None
    ) -> Described:
        """Returns the description of `count` samples of the candidate, or of another `source`.

        Their classes are in the proportions of `like`.
        """
        source = source or self.candidate
        blocks = functools.partial(self.reference.samples, source, count, like)
        return self.describe_samples(source, (source, count, like), kind, blocks)

    def describe_samples(
        self, source: Source, key: Hashable, kind: Kind, blocks: Callable[[], list[Block]]
    ) -> Described:
        """Describes a source's samples, as `describe` does.

        A baseline that gives no images blocks only the checks that need it.
        """
        try:
            return self.describe(key, kind, blocks)
        except Broken as fault:
            if source is self.candidate:
                raise
            raise CannotJudge(_unreadable(str(fault))) from fault

    @property
    def pixel_samples(self) -> Described:
        return self.samples("pixels", PIXEL_SAMPLES, self.real.training)

    @functools.cached_property
    def pictures(self) -> Described:
        """Returns pixel descriptions of all images that the candidate may have trained on.

        Each set of near-duplicates counts once.
        """
        sets = [(one, distinct(one.rows)) for one in self.real.learned()]
        each = (
            one if len(rows) == len(one.rows) else Collection(one.dataset, rows)
            for one, rows in sets
        )
        return functools.reduce(operator.add, (self.images(one, "pixels") for one in each))

    def neighbours(self, images: Described, among: Described, apart: bool = False) -> Described:
        """Finds each image's nearest thumbnails in `among`.

        The result holds the ten least `distances`, and the `classes` of the nearest. With `apart`,
        an image's own group is passed over.
        """
        jobs = [(len(one), (one, among, apart)) for one in images.blocks(_SEARCHED_AT_ONCE)]
        key = "neighbours", images, among, apart
        return self.once(key, lambda: self.workers.gather("Searching", _nearest, jobs))

    # Distances

    @functools.cached_property
    def rival(self) -> Source:
        """Returns the baseline to compare with, or raises if there is none or it is damaged.

        A damaged model may still load, and would then be easy to beat.
        """
        if not self.baseline:
            raise NotRun("There is no served model to compare with yet.")
        if isinstance(self.baseline, Collection):
            return self.baseline
        listed = self.baseline.facts(model_folder.MANIFEST).get("files", {})
        hashes = model_folder.file_hashes(self.baseline.folder) if listed else {}
        for name, pushed in listed.items():
            draws = name.startswith((model_folder.GRAPH, "variables/", model_folder.DESCRIPTION))
            if draws and hashes.get(name) != pushed:
                why = f"{name} of {self.baseline.title} is not the file that was pushed."
                raise CannotJudge(_unreadable(why))
        return self.baseline.folder

    @property
    def rival_title(self) -> str:
        return self.baseline.title if isinstance(self.baseline, Served) else "the baseline"

    @property
    def new_to_both(self) -> Collection | None:
        """Returns the held-out images that neither model has trained on, or None if too few."""
        held_out = self.real.new_to_baseline or self.real.held_out
        is_enough = len(held_out.rows) >= min(MIN_HELD_OUT, len(self.real.held_out.rows))
        return held_out if is_enough else None

    def counts(self, held_out: Collection, *sources: Source) -> list[int]:
        """Returns how many images of each set each round compares.

        A distance depends on the count.
        """
        sets = [one.in_proportion(held_out) for one in sources if isinstance(one, Collection)]
        there = min(map(len, (held_out.rows, self.real.training.rows, *sets)))
        if fixed := self.settings.fixed_samples:
            return [min(fixed, there)]
        most = min(there, MOST_SAMPLES)
        return [*(FIRST_ROUND << n for n in range(6) if FIRST_ROUND << n < most), most]

    def distance(self, real: Described, other: Described) -> Distance:
        return self.once(("distance", real, other), lambda: _distance(real, other))

    def floor(self, choice: Choice, count: int, held_out: Collection) -> Distance:
        """Returns the distance of training images to held-out ones: a perfect model's score."""
        real = self.images(held_out, choice, count)
        found = self.distance(real, self.images(self.real.training, choice, count))
        if found.value < _ZERO:
            raise CannotJudge(
                "Training and held-out images are at a distance of 0, which different images "
                "never are. Check that they differ, and that the extractor's weights are whole."
            )
        return found

    def noise_images(self, choice: Choice, count: int) -> Described:
        """Returns the features of Gaussian noise with the training pixels' statistics.

        It stands for a model that has learned little.
        """
        dataset, rows = self.real.training.dataset, self.real.training.rows
        blocks = functools.partial(image_sets.gaussian, dataset.folder, rows, dataset.shape, count)
        return self.describe(("gaussian", count), choice, blocks)


def _unreadable(why: str) -> str:
    return (
        f"The model to compare with is unreadable: {why} Restore it, or replace it unseen with "
        "baseline and second_opinion in gate.skip."
    )


def _distance(real: Described, other: Described) -> Distance:
    """A block at a time, so that memory stays flat."""
    sets = real, other
    x, y = (
        functools.reduce(
            operator.add, (fid.Moments.from_features(b.read("features")) for b in one.blocks())
        )
        for one in sets
    )
    real_pulls, own_pulls = (
        np.concatenate([influence(block.read("features")) for block in one.blocks()])
        for one, influence in zip(
            sets, (fid.Influence.from_moments(x, y), fid.Influence.from_moments(y, x)), strict=True
        )
    )
    own_variance = significance.variance(own_pulls, other.read("groups"))
    return Distance(fid.distance(x, y), real_pulls, real.read("groups"), own_variance)


def _nearest(images: Described, among: Described, apart: bool) -> Arrays:
    thumbnails, groups = images.read("thumbnails"), images.read("groups")
    distances, classes = np.zeros((len(images), 0)), np.zeros((len(images), 0), "U1")
    for block in among.blocks():
        own = groups[:, None] == block.read("groups") if apart else None
        found = memorization.distances_to(block.read("thumbnails"), thumbnails, own)
        best = np.argpartition(found, min(memorization.RANK, len(block)) - 1)[
            :, : memorization.RANK
        ]
        distances = np.hstack([distances, np.take_along_axis(found, best, 1)])
        classes = np.hstack([classes, block.read("labels")[best]])
        kept = np.argsort(distances, kind="stable")[:, : memorization.RANK]
        distances, classes = (np.take_along_axis(one, kept, 1) for one in (distances, classes))
    return {"distances": distances, "classes": classes[:, 0]}
