"""Finds the part of the data that samples visit least.

It works on coarse pixels, which say what is in a picture; a network's features react to a GAN's
texture so strongly that a sound model would seem to miss whole classes.
"""

from dataclasses import dataclass

import numpy as np

from components.evaluator.maths.neighbours import nearest

_MOST_IMAGES = 20_000
_DIMENSIONS = 60
_WHITENING = 0.75  # 1 would give every direction the same weight, and 0 leave them as they are
_VOTES = 3  # each sample counts for this many of the nearest training images
_CENTRES = 1_500
# A region is a centre's nearest training images: few enough to lie within one class of ten, and
# enough for this many samples to be expected.
_REGION_SHARE = (0.025, 0.1)
_EXPECTED_SAMPLES = 40
_LEAST_IMAGES = 100


def _flat(thumbnails: np.ndarray) -> np.ndarray:
    # The root lets a dark shape on a dark ground count as much as a bright one.
    return np.sqrt(thumbnails.reshape(len(thumbnails), -1), dtype=np.float32)


@dataclass(frozen=True)
class Regions:
    mean: np.ndarray
    projection: np.ndarray
    points: np.ndarray  # the training images
    due: np.ndarray  # each one's share of the votes of real images

    @classmethod
    def of(cls, training: np.ndarray) -> "Regions":
        flat = _flat(training[np.random.default_rng(0).permutation(len(training))[:_MOST_IMAGES]])
        mean = flat.mean(0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(flat.T)))
        scales = np.maximum(variances[-_DIMENSIONS:], 1e-3) ** (_WHITENING / 2)
        projection = (axes[:, -_DIMENSIONS:] / scales).astype(np.float32)
        points = _directions((flat - mean) @ projection)
        others = nearest(points, points, _VOTES + 1)[1][:, 1:]
        return cls(mean, projection, points, _shares(others, len(points)))

    def thinnest(self, thumbnails: np.ndarray) -> float:
        """The lowest share of its due that any region gets, plus one standard error."""
        count, size = len(thumbnails), len(self.points)
        placed = _directions((_flat(thumbnails) - self.mean) @ self.projection)
        votes = _shares(nearest(placed, self.points, _VOTES)[1], size)
        share = np.clip(max(_EXPECTED_SAMPLES / count, _LEAST_IMAGES / size), *_REGION_SHARE)
        members = nearest(self.points[:_CENTRES], self.points, max(1, round(share * size)))[1]
        got, expected = (count * shares[members].sum(1) for shares in (votes, self.due))
        return float(np.min((got + np.sqrt(got + 1)) / np.maximum(expected, 1)))


def _directions(points: np.ndarray) -> np.ndarray:
    """Lengths are dropped, because a GAN's samples lie nearer to the mean than real images do."""
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-6)


def _shares(indices: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(indices.ravel(), minlength=size) / indices.size
