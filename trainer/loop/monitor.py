"""Measures a run, and writes what it sees to the record, to TensorBoard and as sample grids."""

import functools
import math
import os

import numpy as np
import tensorflow as tf

from trainer import files, pictures, record
from trainer.data import Images, TrainingData
from trainer.networks.pair import Networks, to_pixels, to_unit_range
from trainer.record import Event
from trainer.step import losses
from trainer.step.model import Arrays
from trainer.step.replica import Figures

_PROBE_IMAGES = 512
_PROBE_BATCH = 64  # also the number of samples in a grid


def summarise(per_replica: np.ndarray, clipping: bool) -> Event:
    """The figures of one call, from the stepper's [replicas, figures]."""
    with np.errstate(invalid="ignore"):
        mean = Figures(*per_replica.mean(0, dtype=np.float64).tolist())

    def deviation(mean_square: float, mean: float) -> float:
        return math.sqrt(max(mean_square - mean * mean, 0))

    figures = {
        "critic_loss": mean.critic_loss,
        "critic_loss_deviation": deviation(mean.critic_loss_squared, mean.critic_loss),
        "generator_loss": mean.generator_loss,
        "wasserstein": mean.wasserstein,
        "replica_losses": per_replica[:, Figures._fields.index("critic_loss")].tolist(),
    }
    if not clipping:
        figures["penalty"] = mean.penalty
        figures["gradient_norm"] = mean.gradient_norm
        figures["gradient_norm_deviation"] = deviation(mean.penalty, mean.gradient_norm - 1)
    return figures


class Probe:
    """Looks at a snapshot of the weights on the host, so the replicas' step stays untouched."""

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
                gaps += self._gaps(images[rows], labels[rows], self._latents[rows]).numpy().tolist()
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


class Journal:
    """The chief's output files."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._board = tf.summary.create_file_writer(os.path.join(folder, "tensorboard"))

    def chart(self, event: Event) -> None:
        scalars = {name: value for name, value in event.items() if isinstance(value, float)}
        for replica, loss in enumerate(event.get("replica_losses", [])):
            scalars[f"replica_loss/{replica}"] = loss
        with self._board.as_default(step=event["step"]):
            for name, value in scalars.items():
                tf.summary.scalar(name, value)
            if "message" in event:
                tf.summary.text(event["event"], event["message"])

    def show(self, step: int, grid: np.ndarray) -> None:
        path = os.path.join(self._folder, "samples", f"{step:08d}.png")
        files.write_atomically(path, pictures.png(grid))
        with self._board.as_default(step=step):
            tf.summary.image("samples", grid[None])

    def flush(self, events: list[Event]) -> None:
        # Rewritten whole: object stores cannot append.
        files.write_atomically(os.path.join(self._folder, record.FILE_NAME), record.encode(events))
        self._board.flush()
