"""Finds the part of the data that samples visit least.

It works on coarse pixels and edges, which say what is in a picture; a network's features react to
a GAN's texture so strongly that a sound model would seem to miss whole classes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from components.evaluator.metrics.pixels import shrink
from components.neighbours import nearest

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
_EDGE_SIDE = 8

View = Callable[[np.ndarray], np.ndarray]  # thumbnails to [n, d]


def _colours(thumbnails: np.ndarray) -> np.ndarray:
    # The root lets a dark shape on a dark background count as much as a bright one.
    return np.sqrt(thumbnails.reshape(len(thumbnails), -1), dtype=np.float32)


def _edges(thumbnails: np.ndarray) -> np.ndarray:
    """Brings together a class that shares its outlines but not its colours, as flags do."""
    x = thumbnails.astype(np.float32)
    steps = (np.diff(x, axis=axis, append=x.take([-1], axis)) for axis in (1, 2))
    strengths = np.stack([np.sqrt(np.square(step).mean(3)) for step in steps], 3)
    return _colours(shrink(strengths, _EDGE_SIDE))


def mapped(count: int) -> np.ndarray:
    """Returns the indices of the training images for `Regions`, in the random order it needs."""
    return np.random.default_rng(0).permutation(count)[:_MOST_IMAGES]


class Regions:
    """Neighbourhoods of training thumbnails, by colour and by edges, for counting samples in."""

    def __init__(self, training: np.ndarray) -> None:
        self._maps = [_Map.fitted(training, view) for view in (_colours, _edges)]

    def thinnest(self, thumbnails: np.ndarray) -> float:
        """Returns the least share of its due samples that a region gets, plus a standard error."""
        return min(one.thinnest(thumbnails) for one in self._maps)

    def due(self, count: int) -> float:
        """Returns how many of `count` samples a region should get."""
        return count * _region_share(count, len(self._maps[0].points))


def _region_share(samples: int, images: int) -> float:
    return float(np.clip(max(_EXPECTED_SAMPLES / samples, _LEAST_IMAGES / images), *_REGION_SHARE))


@dataclass(frozen=True)
class _Map:
    """The training images as one view sees them."""

    view: View
    mean: np.ndarray
    projection: np.ndarray
    points: np.ndarray  # the training images
    due: np.ndarray  # each one's share of the votes of real images

    @classmethod
    def fitted(cls, training: np.ndarray, view: View) -> "_Map":
        flat = view(training)
        mean = flat.mean(0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(flat.T)))
        scales = np.maximum(variances[-_DIMENSIONS:], 1e-3) ** (_WHITENING / 2)
        projection = (axes[:, -_DIMENSIONS:] / scales).astype(np.float32)
        points = _directions((flat - mean) @ projection)
        others = nearest(points, points, _VOTES + 1)[1][:, 1:]
        return cls(view, mean, projection, points, _shares(others, len(points)))

    def thinnest(self, thumbnails: np.ndarray) -> float:
        count, size = len(thumbnails), len(self.points)
        placed = _directions((self.view(thumbnails) - self.mean) @ self.projection)
        votes = _shares(nearest(placed, self.points, _VOTES)[1], size)
        share = _region_share(count, size)
        members = nearest(self.points[:_CENTRES], self.points, max(1, round(share * size)))[1]
        got, expected = (count * shares[members].sum(1) for shares in (votes, self.due))
        return float(np.min((got + np.sqrt(got + 1)) / np.maximum(expected, 1)))


def _directions(points: np.ndarray) -> np.ndarray:
    """Lengths are dropped, because a GAN's samples lie nearer to the mean than real images do."""
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-6)


def _shares(indices: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(indices.ravel(), minlength=size) / indices.size
