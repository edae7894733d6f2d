"""Tells a collapse by a cheap score of each snapshot, which never sees held-out images."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from trainer.record import Event

_THUMBNAIL = (8, 8)
_DIRECTIONS = 128
# Factors of the lowest score, and margins. Two sets of real images score about 0.1.
_AS_GOOD, _CLEARLY_WORSE = (1.2, 0.05), (1.5, 0.15)


def score(real: np.ndarray, samples: np.ndarray) -> float:
    """The sliced Wasserstein distance between thumbnails of colour and of fine contrast, in
    deviations of the real ones. Both are uint8 [n, H, W, C]."""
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


def step(events: Sequence[Event]) -> int | None:
    """The last that is as good as any: the score levels off long before the samples do."""
    probes = _scored(events)
    return max((p["step"] for p in probes if not _exceeds(p, probes, *_AS_GOOD)), default=None)


def collapse(events: Sequence[Event]) -> str | None:
    """What shows that the last snapshot is clearly worse than the best, if it is."""
    probes = _scored(events)
    if not (probes and _exceeds(probes[-1], probes, *_CLEARLY_WORSE)):
        return None
    lowest, last = min(probe["score"] for probe in probes), probes[-1]["score"]
    return (
        f"the samples' distance from the training images had risen from {lowest:.2f} to {last:.2f}"
    )
