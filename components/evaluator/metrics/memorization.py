"""Tells a copy of a training image from a new image that only resembles some.

Distance alone cannot: a smooth, typical sample is near to everything. A copy is much nearer to
one training image than to the next few.
"""

import numpy as np
import scipy.special

from components.neighbours import dots_and_squares

RANK = 10  # past the handful of variants that a data set holds of one picture


def distances_to(
    known: np.ndarray, thumbnails: np.ndarray, excluded: np.ndarray | None = None
) -> np.ndarray:
    """Returns the distances [n, known] to each known image or its mirror, in levels per pixel.

    They are infinite for the pairs that are `excluded`.
    """
    queries, some = (images.astype(np.float32) - 128 for images in (thumbnails, known))
    squares = np.minimum(*(dots_and_squares(queries, one)[1] for one in (some, some[:, :, ::-1])))
    distances = np.sqrt(squares / known[0].size)
    return distances if excluded is None else np.where(excluded, np.inf, distances)


def closeness(distances: np.ndarray) -> np.ndarray:
    """Returns each image's nearest distance over its last, from rows of rising distances.

    It is near 0 for a copy, and near 1 for an image that no one training image explains.
    """
    return (distances[:, 0] + 0.1) / (distances[:, -1] + 0.1)


def most_by_chance(samples: float, real_copies: float, real: float, rate: float) -> float:
    """Returns the most copies among the samples that chance explains, given real images' count.

    It is the exact test of two Poisson rates. The counts may be fractions, as of groups.
    """
    counts = np.arange(1, int(samples) + 2)
    chances = scipy.special.betainc(counts, real_copies + 1, samples / (samples + real))
    return float(np.sum(chances > rate))
