"""Whether labelled samples help a classifier: it is trained with and without them."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from components.classifier import intervals, network
from components.classifier.intervals import Estimate, Tests
from trainer.common import progress

SEEDS = 3
MIXES = (0.2, 0.5, 0.8)
_VALIDATION = 5  # one in so many of each class's training images
_CHOICE_LEVEL = 0.8  # of the interval by which a trial must beat the usual one
_SUSPICIOUS = 0.03  # of balanced accuracy
_EPOCHS, _LEAST_STEPS, _MOST_STEPS = 6, 700, 4_000


class Labelled(NamedTuple):
    """Images with their class numbers and groups."""

    images: np.ndarray  # uint8 [n, H, W, C]
    labels: np.ndarray  # int [n]
    groups: np.ndarray  # int [n]


class Diet(NamedTuple):
    """The recipe for a classifier's batches: oversampled or not, and with what share of samples."""

    oversampled: bool  # classes come evenly, and half of the images are mirrored
    mix: float = 0  # the share of samples, in each class that has some


_REAL_ONLY = {"real": Diet(False), "oversampled": Diet(True)}


class Trials:
    """Trains one classifier repeatedly, on different mixes of real images and samples."""

    def __init__(self, real: Labelled, samples: Labelled, classes: int) -> None:
        self._real, self._samples = real.labels, samples.labels
        self._all = Labelled(*map(np.concatenate, zip(real, samples, strict=True)))
        self._classifier = network.Classifier(real.images.shape[1:], classes)
        steps = _EPOCHS * len(real.labels) // network.BATCH
        self._size = min(max(steps, _LEAST_STEPS), _MOST_STEPS), network.BATCH
        self._done = itertools.count()

    def hits(self, diet: Diet, seed: int, rows: np.ndarray, test: Labelled) -> np.ndarray:
        """Trains on the real images in `rows`, and returns which test images it gets right."""
        progress.advance("Training classifiers", next(self._done), 2 + len(MIXES) + 4 * SEEDS)
        batches = self._batches(diet, rows, np.random.default_rng(seed))
        self._classifier.fit(*self._all[:2], batches, diet.oversampled, seed)
        return self._classifier.logits(test.images).argmax(1) == test.labels

    def _batches(self, diet: Diet, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        places = random.choice(rows, self._size)
        if diet.oversampled:
            present = np.unique(self._samples if diet.mix == 1 else self._real[rows])
            classes = random.choice(present, self._size)
            places = rows[network.evenly(self._real[rows], classes, random)]
        classes = self._real[places]
        swapped = (random.random(self._size) < diet.mix) & np.isin(classes, self._samples)
        places[swapped] = len(self._real) + network.evenly(self._samples, classes[swapped], random)
        return places


def _chosen(trials: Trials, real: Labelled) -> Diet:
    """On a part of the training images, so that the test images choose nothing."""
    is_aside = np.zeros(len(real.labels), bool)
    for label in np.argsort(np.bincount(real.labels)):  # whole groups, and the rarest class's first
        members = real.labels == label
        for group in np.random.default_rng(0).permutation(np.unique(real.groups[members])):
            if is_aside[members].mean() >= 1 / _VALIDATION:
                break
            more = is_aside | (real.groups == group)
            if np.bincount(real.labels[~more], minlength=real.labels.max() + 1).all():
                is_aside = more
    if not is_aside.any():  # each class is one group
        is_aside = np.arange(len(is_aside)) % _VALIDATION == 1
    rows, validation = np.flatnonzero(~is_aside), Labelled(*(one[is_aside] for one in real))

    tests = Tests(validation.labels, validation.groups, _CHOICE_LEVEL)

    def best(*diets: Diet) -> Diet:
        return diets[steady_choice([trials.hits(d, SEEDS, rows, validation) for d in diets], tests)]

    base = best(Diet(True), Diet(False))
    return best(*(base._replace(mix=mix) for mix in MIXES))


def steady_choice(hits: Sequence[np.ndarray], tests: Tests) -> int:
    """Returns the place of the best trial that clearly beats the first, or else 0.

    Each trial is which test images it got right. A rare class has so few that the highest score is
    often luck.
    """
    gains = [intervals.gain(one[None], hits[0][None], tests) for one in hits]
    return int(np.argmax([gain.value * (gain.low > 0) for gain in gains]))


def verdict(gain: Estimate) -> str:
    """Returns `helps`, `hurts` or `no_difference`, by where the gain's interval lies."""
    return "helps" if gain.low > 0 else "hurts" if gain.high < 0 else "no_difference"


def measure(
    real: Labelled, samples: Labelled, test: Labelled, names: Sequence[str]
) -> dict[str, Any]:
    """Trains classifiers with and without the samples, and returns the fields of `--json`.

    Each class must have real training images.
    """
    trials = Trials(real, samples, len(names))
    diet, rows = _chosen(trials, real), np.arange(len(real.labels))
    diets = _REAL_ONLY | {"with_samples": diet, "samples_only": Diet(True, 1)}
    hits = {
        arm: np.stack([trials.hits(one, seed, rows, test) for seed in range(SEEDS)])
        for arm, one in diets.items()
    }
    rival = max(_REAL_ONLY, key=lambda arm: intervals.balanced(hits[arm], test.labels).mean())

    def compared(among: np.ndarray, level: float = 0.95) -> dict[str, Any]:
        if not among.any():
            return {"verdict": None, "gain": None, "arms": {}}
        some = {arm: one[:, among] for arm, one in hits.items()}
        tests = Tests(test.labels[among], test.groups[among])
        gain = intervals.gain(some["with_samples"], some[rival], tests._replace(level=level))
        arms = {arm: intervals.accuracy(one, tests)._asdict() for arm, one in some.items()}
        return {"verdict": verdict(gain), "gain": gain._asdict(), "arms": arms}

    alone = intervals.gain(hits["samples_only"], hits[rival], Tests(test.labels, test.groups))
    if alone.low > 0 and alone.value > _SUSPICIOUS:
        progress.warn(
            f"The samples alone beat both real arms, by {100 * alone.value:.1f} points. A "
            "generator can hardly know more than its data, so this suggests a leak: check that it "
            "never saw the test images or their subjects."
        )
    sets = {"training": real, "samples": samples, "held_out": test}
    return compared(np.ones(len(test.labels), bool)) | {
        "compared_with": rival,
        "mix": diet.mix,
        "oversampled": diet.oversampled,
        "chance": 1 / len(np.unique(test.labels)),
        "majority": float(np.mean(test.labels == np.bincount(real.labels).argmax())),
        "by_class": {
            name: {key: int(np.sum(one.labels == number)) for key, one in sets.items()}
            | compared(test.labels == number, 1 - 0.05 / len(names))  # 5% among them all
            for number, name in enumerate(names)
        },
    }
