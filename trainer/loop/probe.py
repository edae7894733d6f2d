"""Looks at a snapshot of the weights on the host, so that the replicas' step stays untouched."""

import functools

import numpy as np
import tensorflow as tf

from trainer import pictures
from trainer.data import Images, TrainingData
from trainer.networks.pair import Networks, to_pixels, to_unit_range
from trainer.record import Event
from trainer.step import losses
from trainer.step.model import Arrays

_PROBE_IMAGES = 512
_PROBE_BATCH = 64  # also the number of samples in a grid


class Probe:
    def __init__(self, networks: Networks, data: TrainingData) -> None:
        self._networks = networks
        splits = {"train": data.train, "held_out": data.held_out}
        self._real = {name: _subsample(images, data) for name, images in splits.items() if images}
        self._latents = tf.random.stateless_normal(
            [_PROBE_IMAGES, networks.spec.latent_size], seed=[0, 0]
        )
        self._gaps = tf.function(
            functools.partial(_gaps, networks), autograph=False, reduce_retracing=True
        )

    def estimates(self, arrays: Arrays) -> Event:
        """The Wasserstein estimate on each split. A gap shows a critic that has overfitted."""
        self._networks.load(arrays, averaged=False)
        estimates = {}
        for split, (images, labels) in self._real.items():
            gaps = []
            for start in range(0, len(images), _PROBE_BATCH):
                rows = slice(start, min(start + _PROBE_BATCH, len(images)))
                # On this thread: the shared ones must stay free to hand the devices their steps.
                with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
                    some = self._gaps(images[rows], labels[rows], self._latents[rows])
                gaps += some.numpy().tolist()
            with np.errstate(invalid="ignore"):
                estimates[f"wasserstein_{split}"] = float(np.mean(gaps))
                estimates[f"wasserstein_{split}_error"] = float(np.std(gaps) / len(gaps) ** 0.5)
        return estimates

    def samples(self, arrays: Arrays) -> np.ndarray:
        """A grid from the averaged generator, always from the same latent vectors."""
        self._networks.load(arrays, averaged=True)
        labels = tf.range(_PROBE_BATCH) % max(1, self._networks.spec.classes)
        images = self._networks.generate(self._latents[:_PROBE_BATCH], labels, training=True)
        return pictures.grid(to_pixels(images).numpy())


def _gaps(networks: Networks, real: tf.Tensor, labels: tf.Tensor, latents: tf.Tensor) -> tf.Tensor:
    both = to_unit_range(real), networks.generate(latents, labels, training=True)
    return losses.wasserstein_gap(*(networks.score(networks.critic_view(x), labels) for x in both))


def _subsample(images: Images, data: TrainingData) -> tuple[np.ndarray, np.ndarray]:
    """Seeded, and read shard by shard, so that memory stays flat."""
    ends = np.cumsum(images.counts)
    picks = np.random.default_rng(0).choice(ends[-1], min(ends[-1], _PROBE_IMAGES), replace=False)
    shards = np.searchsorted(ends, picks, side="right")
    # Traced, a shard takes a tenth of the time. An array is one shard, and would be copied.
    read = tf.function(images.read, autograph=False) if len(ends) > 1 else images.read
    pixels, labels = [], []
    for shard in np.unique(shards):
        rows = picks[shards == shard] - (ends[shard] - images.counts[shard])
        shard_images, names = read(tf.constant([shard]))
        pixels.append(shard_images.numpy()[rows])
        labels.append(data.label_numbers(names).numpy()[rows])
    return np.concatenate(pixels), np.concatenate(labels)
