"""The DINOv2 distance to unseen real images, less what training images score."""

import functools

import numpy as np

from benchmarks.zoo_keeper import Keeper
from components.evaluator import image_sets
from components.evaluator.extractors import catalog, extractor
from components.evaluator.metrics import fid
from components.evaluator.scoring import Collection
from components.generator import Generator
from components.ingest.index import Row

_MOST_SAMPLES = 1_000


def _moments(images: np.ndarray) -> fid.Moments:
    return fid.Moments.of(extractor.load(catalog.second_opinion())(images))


class Ruler:
    def __init__(self, keeper: Keeper, label: str | None = None) -> None:
        self._keeper, self._label = keeper, label
        self.count = min(_MOST_SAMPLES, len(self.rows(keeper.reference.held_out)))

    def rows(self, images: Collection) -> list[Row]:
        return [row for row in images.rows if self._label in (None, row.label)]

    def _real(self, images: Collection) -> fid.Moments:
        return _moments(self._keeper.pixels(image_sets.subsample(self.rows(images), self.count)))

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
