"""Reads `wgan utility`'s training images, samples and test images, at one size.

It leaves out whatever would make the samples seem more useful than they are.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from components.classifier.utility import Labelled
from components.evaluator import image_sets
from components.evaluator.metrics import edited_copies, pixels
from components.ingest import holdout, index
from components.ingest.index import Row
from components.ingest.ingest import ingest_data
from components.settings import MIN_HELD_OUT, DataSettings
from components.transform import seen, split
from components.transform.dataset import Dataset
from components.transform.near_duplicates.grouping import grouped
from components.transform.seen import Seen
from components.transform.transform import transform
from pipeline.comparison import LARGEST_SIDE, Comparison, generators
from pipeline.config import Config
from pipeline.workdir.layout import Scratch, Workdir
from trainer.common import progress
from trainer.common.errors import InputError
from trainer.common.names import private

_MOST_VALUES = 2**29  # of each set, which is held in memory
_FEWEST_TESTS = 5  # of a class, below which a warning says so
_LABELS = "Put them in one folder per class, or list them in a manifest with a label column."
_BLANK = 1  # levels of contrast
_COPY = 0.5  # of the distance at which other images lie
_AT_ONCE = 500


class Sets(NamedTuple):
    """Holds the real training images, the samples, the test images and the class names."""

    real: Labelled
    samples: Labelled
    test: Labelled
    names: list[str]


def read(config: Config, path: str, scratch: Scratch, workdir: Workdir) -> Sets:
    """Returns the three sets at one size, without images that would flatter the samples."""
    comparison, data = Comparison(config, scratch), config.data
    rows = comparison.decode("samples", path, LARGEST_SIDE)
    models = generators(path, rows, config, workdir)
    data = _at_the_samples_size(data, rows)
    ingest_data(data, config.beam, comparison.folder("data"), cache_folder=scratch.cache)
    if comparison.ground("samples") != comparison.ground("data"):
        comparison.decode("samples", path, LARGEST_SIDE, like="data")
    real = transform(comparison.folder("data"), data, config.beam, comparison.folder("real"))
    real = _unseen_tests(real, models)
    training, tests = real.used(split.TRAIN), split.distinct(real.used(split.HELD_OUT))
    names = sorted({row.label for row in training if row.label})
    if len(names) < 2:
        raise InputError(f"The images in {data.path} have fewer than two classes. {_LABELS}")
    own = comparison.fitted("samples", real.shape, whole=True, keep_repeats=True)
    rows = _labelled(comparison.relabelled("samples", own.rows, real.used()), names, path)

    drawn = {row.content_hash for row in rows}
    if 2 * sum(row.content_hash in drawn for row in training) > len(training):
        progress.warn("Most of the real training images are among the samples, which add little.")
    else:
        training = _without_samples(training, rows, "training")
        tests = _without_samples(tests, rows, "test")
        names = sorted({row.label for row in training if row.label})
    training, tests, rows = (
        [r for r in one if r.label in names] for one in (training, tests, rows)
    )
    if models and len(tests) < MIN_HELD_OUT:
        raise InputError(
            f"Only {len(tests)} of the test images are new to the samples' model, and "
            f"{MIN_HELD_OUT} are needed. Name others with --holdout, or train it again with these "
            "as data.holdout."
        )
    split.require_enough_rows(data, training, tests)
    if not models:
        progress.warn(
            "It is not on record here what the samples' generator trained on. If it saw any of "
            "the test images, the samples will seem more useful than they are: name others with "
            "--holdout."
        )
    rows = _no_test_copies(rows, tests, comparison, config)
    if not rows:
        raise InputError(f"All the samples in {path} are copies of test images.")
    known, tested = load(real, training, names), load(real, tests, names)
    samples = _sound(load(own.dataset, rows, names), known, tested, path)
    _warn_of_gaps(names, samples, tested)
    return Sets(known, samples, tested, names)


def _at_the_samples_size(data: DataSettings, samples: Sequence[Row]) -> DataSettings:
    """Or the classifier could tell them from real images by their sharpness."""
    sizes = {(row.height, row.width) for row in samples}
    (height, width), *others = sizes
    if data.size != "auto" or others or not 16 <= min(height, width) <= max(height, width) <= 256:
        return data
    return data.model_copy(update={"size": f"{width}x{height}"})


def _no_test_copies(
    rows: list[Row], tests: list[Row], comparison: Comparison, config: Config
) -> list[Row]:
    inner = f"data/{holdout.TEST_FOLDER}" if config.data.test_path else "data"
    decoded = {folder: index.load(folder) for folder in map(comparison.folder, ("samples", inner))}
    both = grouped(decoded, config.beam, comparison.folder("both"))
    pictures = {row.content_hash: split.picture(row) for row in both}

    def picture(row: Row) -> str:
        return pictures.get(row.content_hash, row.content_hash)

    tested = set(map(picture, tests))
    if copies := [row.name for row in rows if picture(row) in tested]:
        progress.warn(
            f"A test image is copied in {len(copies):,} of the samples, such as "
            f"{private(min(copies))}. Such samples are left out."
        )
    return [row for row in rows if picture(row) not in tested]


def _labelled(rows: list[Row], names: list[str], path: str) -> list[Row]:
    if not (kept := [row for row in rows if row.label in names]):
        raise InputError(f"The samples in {path} have no labels. {_LABELS}")
    if others := [row.name for row in rows if row.label not in names]:
        progress.warn(
            f"There is no class to train on for {len(others):,} of the samples, such as "
            f"{private(min(others))}. Such samples are left out."
        )
    return kept


def _sound(samples: Labelled, real: Labelled, tests: Labelled, path: str) -> Labelled:
    is_blank = _blank(samples.images, real.images)
    is_copy = _edited_tests(samples.images, tests.images, real.images)
    for found, what in ((is_blank, "Blank images"), (is_copy, "Shifted or edited test images")):
        if found.any():
            progress.warn(f"{what} make up {found.sum():,} of the samples, and are left out.")
    if (is_blank | is_copy).all():
        raise InputError(f"All the samples in {path} are blank, or copies of test images.")
    return Labelled(*(one[~(is_blank | is_copy)] for one in samples))


def _warn_of_gaps(names: list[str], samples: Labelled, tests: Labelled) -> None:
    drawn = Counter(names[number] for number in samples.labels)
    tested = Counter(
        names[number] for number, _ in set(zip(tests.labels, tests.groups, strict=True))
    )
    if lacking := [name for name in names if not drawn[name]]:
        progress.warn(
            f"There are no samples of {len(lacking):,} of the classes, such as {lacking[0]}, so "
            "the classifier of samples alone cannot learn those."
        )
    if few := [name for name in names if tested[name] < _FEWEST_TESTS]:
        progress.warn(
            f"There are under {_FEWEST_TESTS} groups of test images for {len(few):,} of the "
            f"classes, such as {few[0]}, so the intervals are wide. Name more with --holdout."
        )


def load(dataset: Dataset, rows: list[Row], names: list[str]) -> Labelled:
    """Loads those rows' images, labels and groups. Past the memory limit, large classes are cut."""
    most = _MOST_VALUES // int(np.prod(dataset.shape))
    if len(rows) > most:
        progress.warn(f"Only {most:,} of a set's {len(rows):,} images fit in memory, and are used.")
        rows = image_sets.in_turns(image_sets.subsample(rows, len(rows)), lambda r: r.label)[:most]
    rows = image_sets.as_read(rows)
    images = [
        one.pixels for block in image_sets.stored(dataset.folder, rows) for one in block.load()
    ]
    labels = np.searchsorted(names, [row.label or "" for row in rows])
    groups = np.unique(list(map(split.group, rows)), return_inverse=True)[1]
    return Labelled(np.stack(images), labels, groups)


def _unseen_tests(real: Dataset, models: Sequence[Seen]) -> Dataset:
    """With the test images that those models trained on skipped, and those of their groups."""
    real = seen.followed(real, *models)
    sides = [model.sides(real.decoded()) for model in models]
    tests = real.used(split.HELD_OUT)
    known = {row for row in tests if any(one.get(split.group(row)) == split.TRAIN for one in sides)}
    if known:
        progress.warn(
            f"The samples' model trained on {len(known):,} of the {len(tests):,} test images, or "
            f"on their subjects or copies, such as {private(min(known).name)}. They are left out."
        )
    rows = [
        row._replace(problem="seen by the generator") if row in known else row for row in real.rows
    ]
    return replace(real, rows=rows)


def _without_samples(real: Sequence[Row], samples: Sequence[Row], title: str) -> list[Row]:
    """The real images, less those that are samples too."""
    drawn = {row.content_hash for row in samples}
    if both := [row.name for row in real if row.content_hash in drawn]:
        progress.warn(
            f"The samples include {len(both):,} of the {title} images, such as "
            f"{private(min(both))}. Such images are left out of the real ones. If they are real, "
            "take them out of the samples and run this again."
        )
    return [row for row in real if row.content_hash not in drawn]


def _blank(samples: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Which samples show nothing. None do, where real images often do not either."""

    def are_flat(images: np.ndarray) -> np.ndarray:
        return np.array([image.std((0, 1)).max() < _BLANK for image in images])

    return are_flat(samples) & (are_flat(real).mean() < 0.01)


def _edited_tests(samples: np.ndarray, tests: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Which samples are a test image, though shifted, cropped, mirrored or changed in tone.

    A generator that never saw the test images comes no nearer to them than to its own.
    """
    own, tested, known = (_thumbnails(one) for one in (samples, tests, training[: 4 * len(tests)]))
    found = []
    for start in range(0, len(own), _AT_ONCE):
        some = own[start : start + _AT_ONCE]
        to_tests = edited_copies.shortlist(tested, some).nearest(10)
        is_copy = to_tests[:, 0] < _COPY * to_tests[:, -1]
        if is_copy.any():
            to_training = edited_copies.shortlist(known, some[is_copy]).nearest(1)[:, 0]
            is_copy[is_copy] = to_tests[is_copy, 0] < _COPY * to_training
        found.append(is_copy)
    return np.concatenate(found)


def _thumbnails(images: np.ndarray) -> np.ndarray:
    starts = range(0, len(images), _AT_ONCE)
    small = (pixels.shrink(images[at : at + _AT_ONCE], pixels.THUMBNAIL_SIDE) for at in starts)
    return np.concatenate(list(small))
