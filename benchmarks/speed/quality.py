"""The ResNet-18 Fréchet distance to Fashion-MNIST's test set, at 2,000 samples."""

import functools

import numpy as np

from benchmarks.common import fashion
from components.evaluator.extractors import catalog, extractor
from components.evaluator.metrics import fid
from components.settings import GateSettings

SAMPLES = 2_000


def _moments(images: np.ndarray) -> fid.Moments:
    choice = catalog.settle(GateSettings(extractor="resnet18", precision="float32"))
    return fid.Moments.from_features(extractor.load(choice)(images))


@functools.cache
def _real() -> fid.Moments:
    return _moments(fashion("t10k")[0][:SAMPLES])


def distance(images: np.ndarray) -> float:
    assert len(images) == SAMPLES
    return fid.distance(_real(), _moments(images))
