"""The DINOv2 distance to unseen real images, less what training images score."""

import functools

import numpy as np

from benchmarks.zoo_keeper import Keeper
from components.evaluator import image_sets
from components.evaluator.extractors import catalog, extractor
from components.evaluator.metrics import fid
from components.evaluator.reference import Collection
from components.generator import Generator


def _moments(images: np.ndarray) -> fid.Moments:
    return fid.Moments.from_features(extractor.load(catalog.dinov2())(images))


class Ruler:
    def __init__(self, keeper: Keeper, most_samples: int = 1_000) -> None:
        self._keeper = keeper
        self.count = min(most_samples, len(keeper.reference.held_out.rows))

    def _real(self, images: Collection) -> fid.Moments:
        return _moments(self._keeper.pixels(image_sets.subsample(images.rows, self.count)))

    @functools.cached_property
    def _unseen(self) -> fid.Moments:
        return self._real(self._keeper.reference.held_out)

    @functools.cached_property
    def floor(self) -> float:
        return fid.distance(self._unseen, self._real(self._keeper.reference.training))

    def excess(self, samples: np.ndarray | str) -> float:
        """Of images, or of a model's."""
        if isinstance(samples, str):
            samples = Generator(samples).images(range(self.count))
        return fid.distance(self._unseen, _moments(samples[: self.count])) - self.floor
