"""Tells a copy of a training image from a new image that only resembles some.

Distance alone cannot: a smooth, typical sample is near to everything. A copy is much nearer to
one training image than to the next few.
"""

import numpy as np

from components.evaluator.maths.neighbours import nearest

_RANK = 10  # past the handful of variants that a data set holds of one picture
_TWIN = 1 / 3  # a held-out image this close is a burst shot or a resized copy
_RARE = 0.01
_ENOUGH_WITHOUT_TWINS = 20
_KNOWN_AT_A_TIME = 20_000


def distances_to(known: np.ndarray, thumbnails: np.ndarray) -> np.ndarray:
    """[n, 10]: to the nearest known images or their mirror images, rising, in levels per pixel."""
    queries, found = thumbnails.astype(np.float32) - 128, []
    for start in range(0, len(known), _KNOWN_AT_A_TIME):
        some = known[start : start + _KNOWN_AT_A_TIME].astype(np.float32) - 128
        both = np.concatenate([some, some[:, :, ::-1]])
        found.append(nearest(queries, both, min(_RANK, len(both)))[0])
    return np.sort(np.concatenate(found, 1), 1)[:, :_RANK] / np.sqrt(known[0].size)


def closeness(distances: np.ndarray) -> np.ndarray:
    """Near 0 for a copy, and near 1 for an image that no one training image explains."""
    return (distances[:, 0] + 0.1) / (distances[:, -1] + 0.1)


def has_twin(of_held_out: np.ndarray) -> np.ndarray:
    return of_held_out < _TWIN


def copies(of_samples: np.ndarray, of_held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which samples, and held-out images without a twin, are closer than 99% of the latter."""
    unseen = of_held_out[~has_twin(of_held_out)]
    if len(unseen) < _ENOUGH_WITHOUT_TWINS:
        return of_samples < _TWIN, np.zeros(1, bool)
    threshold = np.quantile(unseen, _RARE)
    return of_samples < threshold, unseen < threshold
