"""Looks at a snapshot of the weights on the host, so that the replicas' step stays untouched."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from trainer import pictures
from trainer.data import TrainingData
from trainer.loop import best
from trainer.networks.pair import Networks, to_pixels, to_unit_range
from trainer.record import Event
from trainer.step import losses
from trainer.step.model import Arrays

_PROBE_IMAGES = 512  # half that with feature critics, which take far longer
_SCORED_IMAGES = 256
_PROBE_BATCH = 64  # also the number of samples in a grid


class Probe:
    def __init__(self, networks: Networks, data: TrainingData) -> None:
        self._networks = networks
        count = _PROBE_IMAGES // 2 if networks.features else _PROBE_IMAGES
        splits = {"train": data.train, "held_out": data.held_out}
        self._real = {name: data.some(images, count) for name, images in splits.items() if images}
        self._latents = tf.random.stateless_normal([count, networks.spec.latent_size], seed=[0, 0])
        self._gaps, self._pixels = (
            tf.function(functools.partial(one, networks), autograph=False, reduce_retracing=True)
            for one in (_gaps, _pixels)
        )

    def estimates(self, arrays: Arrays) -> Event:
        """The Wasserstein estimate on each split. A gap shows a critic that has overfitted."""
        self._networks.load(arrays, averaged=False)
        estimates = {}
        for split, (images, labels) in self._real.items():
            gaps = _in_batches(self._gaps, images, labels, self._latents[: len(images)])
            with np.errstate(invalid="ignore"):
                estimates[f"wasserstein_{split}"] = float(np.mean(gaps))
                estimates[f"wasserstein_{split}_error"] = float(np.std(gaps) / len(gaps) ** 0.5)
        return estimates

    def samples(self, arrays: Arrays) -> tuple[np.ndarray, float]:
        """A grid from the averaged generator, always of the same latent vectors, and its score."""
        self._networks.load(arrays, averaged=True)
        real, labels = self._real["train"]
        spread = np.linspace(0, len(real) - 1, min(len(real), _SCORED_IMAGES)).astype(int)
        scored = _in_batches(self._pixels, self._latents[: len(spread)], labels[spread])
        in_turn = np.resize(np.unique(labels), _PROBE_BATCH)  # never a class that has no images
        shown = _in_batches(self._pixels, self._latents[:_PROBE_BATCH], in_turn)
        return pictures.grid(shown), best.score(real[spread], scored)


def _in_batches(function: Callable[..., tf.Tensor], *columns: Any) -> np.ndarray:
    starts = range(0, len(columns[0]), _PROBE_BATCH)
    batches = ([column[start : start + _PROBE_BATCH] for column in columns] for start in starts)
    # On this thread: the shared ones must stay free to hand the devices their steps.
    with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
        return np.concatenate([function(*batch).numpy() for batch in batches])


def _gaps(networks: Networks, real: tf.Tensor, labels: tf.Tensor, latents: tf.Tensor) -> tf.Tensor:
    both = to_unit_range(real), networks.generate(latents, labels, training=True)
    scores = (networks.scores(networks.views(images), labels) for images in both)
    return tf.reduce_mean(losses.wasserstein_gap(*scores), 0)


def _pixels(networks: Networks, latents: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    return to_pixels(networks.generate(latents, labels, training=True))
