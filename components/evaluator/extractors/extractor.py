"""Runs a feature extractor on uint8 images of any size."""

import functools
import importlib
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from components.evaluator.extractors.catalog import KINDS, Choice
from trainer.networks.pretrained.layers import Weights


class Extractor:
    """A pretrained network that turns uint8 images into feature vectors."""

    def __init__(
        self, name: str, weights: Weights, batch_size: int = 32, precision: str = "float32"
    ) -> None:
        self._side, self._batch_size = KINDS[name].side, batch_size
        network = importlib.import_module(KINDS[name].module)
        self._features = tf.function(
            lambda images: network.features(images, weights, tf.as_dtype(precision)),
            input_signature=[tf.TensorSpec([None, self._side, self._side, 3])],
            autograph=False,
        )

    def __call__(self, images: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Returns float32 [n, features] for images that are each uint8 [H, W, 1 or 3]."""
        starts = range(0, len(images), self._batch_size)
        batches = (images[start : start + self._batch_size] for start in starts)
        return np.concatenate([self._features(resize(batch, self._side)) for batch in batches])


def resize(images: Sequence[np.ndarray] | np.ndarray, side: int) -> tf.Tensor:
    """Resizes images bilinearly to [n, side, side, 3] in [0, 1], antialiased where they shrink."""
    if len({image.shape for image in images}) > 1:
        return tf.concat([resize([image], side) for image in images], 0)
    batch = np.asarray(images).astype(np.float32) / 255
    resized = tf.image.resize(batch, [side, side], antialias=max(batch.shape[1:3]) > side)
    return tf.broadcast_to(resized, [len(images), side, side, 3])


@functools.lru_cache(maxsize=2)
def load(choice: Choice) -> Extractor:
    """Returns the chosen extractor, which each worker loads only once."""
    return Extractor(choice.name, choice.read_weights(), precision=choice.precision)
