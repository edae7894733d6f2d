"""Finds what would make samples seem more useful than they are, and leaves it out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from components.evaluator.metrics import edited_copies, pixels
from components.ingest.index import Row
from components.transform import seen, split
from components.transform.dataset import Dataset
from components.transform.seen import Seen
from trainer.common import progress
from trainer.common.names import private

_BLANK = 1  # levels of contrast
_COPY = 0.5  # of the distance at which other images lie
_AT_ONCE = 500


def unseen_tests(real: Dataset, models: Sequence[Seen]) -> Dataset:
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


def without_samples(real: Sequence[Row], samples: Sequence[Row], title: str) -> list[Row]:
    """The real images, less those that are samples too."""
    drawn = {row.content_hash for row in samples}
    if both := [row.name for row in real if row.content_hash in drawn]:
        progress.warn(
            f"{len(both):,} of the {title} images are among the samples too, such as "
            f"{private(min(both))}, and are left out of the real images. If they are real, take "
            "them out of the samples and run this again."
        )
    return [row for row in real if row.content_hash not in drawn]


def blank(samples: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Which samples show nothing. None do, where real images often do not either."""

    def are_flat(images: np.ndarray) -> np.ndarray:
        return np.array([image.std((0, 1)).max() < _BLANK for image in images])

    return are_flat(samples) & (are_flat(real).mean() < 0.01)


def edited_tests(samples: np.ndarray, tests: np.ndarray, training: np.ndarray) -> np.ndarray:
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
