"""Looks at snapshots of the weights on the host, and tells a collapse by a cheap score of each."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.common import pictures
from trainer.data import TrainingData
from trainer.pair import Networks, to_pixels, to_unit_range
from trainer.record import Event
from trainer.step import losses
from trainer.step.model import Arrays

_CALLS_APART = 8  # at least
_SHARE_APART = 0.03  # of the steps so far, at least; else a long run's grids would fill the disk
_PROBE_IMAGES = 512  # half that with feature critics, which take far longer
_SCORED_IMAGES = 256
_PROBE_BATCH = 64  # also the number of samples in a grid
_THUMBNAIL = (8, 8)
_DIRECTIONS = 128
# Factors of the lowest score, and margins. Two sets of real images score about 0.1.
_AS_GOOD, _CLEARLY_WORSE = (1.2, 0.05), (1.5, 0.15)


def is_due(step: int, last_step: int, steps_per_call: int) -> bool:
    """Returns whether to take a snapshot now, if the last one was taken at `last_step`."""
    return step - last_step >= max(_CALLS_APART * steps_per_call, _SHARE_APART * step)


class Probe:
    """Measures snapshots of the weights on the host, on fixed images and latent vectors."""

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
        """Returns the Wasserstein estimate on each split. A gap shows an overfitted critic."""
        self._networks.load(arrays, averaged=False)
        estimates = {}
        for split, (images, labels) in self._real.items():
            gaps = _in_batches(self._gaps, images, labels, self._latents[: len(images)])
            with np.errstate(invalid="ignore"):
                estimates[f"wasserstein_{split}"] = float(np.mean(gaps))
                estimates[f"wasserstein_{split}_error"] = float(np.std(gaps) / len(gaps) ** 0.5)
        return estimates

    def samples(self, arrays: Arrays) -> tuple[np.ndarray, float]:
        """Returns a grid from the averaged generator, of fixed latent vectors, and its score."""
        self._networks.load(arrays, averaged=True)
        real, labels = self._real["train"]
        spread = np.linspace(0, len(real) - 1, min(len(real), _SCORED_IMAGES)).astype(int)
        scored = _in_batches(self._pixels, self._latents[: len(spread)], labels[spread])
        in_turn = np.resize(np.unique(labels), _PROBE_BATCH)  # never a class that has no images
        shown = _in_batches(self._pixels, self._latents[:_PROBE_BATCH], in_turn)
        return pictures.grid(shown), score(real[spread], scored)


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


def score(real: np.ndarray, samples: np.ndarray) -> float:
    """Returns a cheap distance between real images and samples, both uint8 [n, H, W, C].

    It is the sliced Wasserstein distance between thumbnails of colour and of fine contrast, in
    standard deviations of the real ones.
    """
    distances = []
    for ours, theirs in zip(_thumbnails(samples), _thumbnails(real), strict=True):
        directions = np.random.default_rng(0).normal(size=(ours.shape[1], _DIRECTIONS))
        ours, theirs = (np.sort(rows @ directions, axis=0) for rows in (ours, theirs))
        distances.append(np.abs(ours - theirs).mean() / (theirs.std(0).mean() + 1))
    return float(np.mean(distances))


def _thumbnails(pixels: np.ndarray) -> list[np.ndarray]:
    levels = pixels.astype(np.float32)
    contrast = sum(np.abs(levels - np.roll(levels, 1, axis)) for axis in (1, 2))
    small = (tf.image.resize(one, _THUMBNAIL, "area").numpy() for one in (levels, contrast))
    return [one.reshape(len(one), -1) for one in small]


def _exceeds(probe: Event, probes: Sequence[Event], factor: float, margin: float) -> bool:
    return bool(probe["score"] > factor * min(one["score"] for one in probes) + margin)


def _scored(events: Sequence[Event]) -> list[Event]:
    return [event for event in events if "score" in event]


def best_step(events: Sequence[Event]) -> int | None:
    """Returns the step of the last snapshot that scores about as well as any, or None.

    The last is taken because the score levels off long before the samples do.
    """
    probes = _scored(events)
    return max((p["step"] for p in probes if not _exceeds(p, probes, *_AS_GOOD)), default=None)


def collapse(events: Sequence[Event]) -> str | None:
    """Returns a reason if the last snapshot is clearly worse than the best, or else None."""
    probes = _scored(events)
    if not (probes and _exceeds(probes[-1], probes, *_CLEARLY_WORSE)):
        return None
    lowest, last = min(probe["score"] for probe in probes), probes[-1]["score"]
    return (
        f"the samples' distance from the training images had risen from {lowest:.2f} to {last:.2f}"
    )
