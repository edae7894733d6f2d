"""Tells a copy of a training image from a new image that only resembles some.

Distance alone cannot: a smooth, typical sample is near to everything. A copy is much nearer to
one training image than to the next few.
"""

from typing import NamedTuple

import numpy as np

from components.neighbours import Nearest, nearest

RANK = 10  # past the handful of variants that a data set holds of one picture
_TWIN = 1 / 3  # a held-out image this close is a burst shot or a resized copy
_RARE = 0.01
_ENOUGH_WITHOUT_TWINS = 20


def distances_to(known: np.ndarray, thumbnails: np.ndarray) -> Nearest:
    """To the ten nearest known images or their mirror images, in levels per pixel."""
    queries, some = (images.astype(np.float32) - 128 for images in (thumbnails, known))
    both = np.concatenate([some, some[:, :, ::-1]])
    distances = nearest(queries, both, min(RANK, len(both)))[0]
    return Nearest(distances / np.sqrt(known[0].size), RANK)


def closeness(distances: np.ndarray) -> np.ndarray:
    """Near 0 for a copy, and near 1 for an image that no one training image explains."""
    return (distances[:, 0] + 0.1) / (distances[:, -1] + 0.1)


def has_twin(of_held_out: np.ndarray) -> np.ndarray:
    return of_held_out < _TWIN


class Copies(NamedTuple):
    samples: np.ndarray  # which of them are too close
    expected: float  # the share of fresh real images that would be
    allowance: float  # for sampling noise in comparing the two


def find(of_samples: np.ndarray, of_held_out: np.ndarray, twins_count: bool = False) -> Copies:
    """Too close is closer than 99% of the held-out images that have no twin in training.

    Those with a twin excuse nothing, unless `twins_count`: a sample as close as they are is a copy.
    """
    unseen = of_held_out[~has_twin(of_held_out)]
    loosest = np.quantile(unseen, _RARE) if len(unseen) >= _ENOUGH_WITHOUT_TWINS else _TWIN
    fresh = of_held_out if twins_count else unseen

    def under(threshold: float) -> Copies:
        expected = float(np.sum(fresh < threshold) / max(1, len(fresh)))
        variance = expected * (1 - expected) * (1 / max(1, len(fresh)) + 1 / len(of_samples))
        return Copies(of_samples < threshold, expected, 2 * variance**0.5)

    found = map(under, loosest * np.linspace(0.1, 1, 10))
    return max(found, key=lambda one: one.samples.mean() - one.expected - one.allowance)
