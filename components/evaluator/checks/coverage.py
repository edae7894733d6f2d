"""`coverage`: no part of the data, and no class, is missing from the samples.

Parts are found by coarse pixels and edges, which say what is in a picture. A network's features
react to a GAN's texture so strongly that a sound model would seem to miss whole classes.
"""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from components.evaluator import classes, significance
from components.evaluator.case import LONGER, Case, Finding, NotRun
from components.evaluator.metrics import recognition
from components.evaluator.metrics.pixels import shrink
from components.evaluator.reference import Collection
from components.evaluator.significance import RATE, Test
from components.neighbours import nearest
from components.settings import GateSettings
from components.verdict import Check, nearest_its_limit

_LEAST_SHARE = 0.3  # of its due
_OF_REAL = 0.5  # of what held-out images score, if that is less
_AGAINST_GAPS = "Raise train.batch_size."
_CONDITIONAL = "With train.conditional, a model is asked for each class."

_MOST_IMAGES = 20_000
_DIMENSIONS = 60
_WHITENING = 0.75  # 1 would give every direction the same weight, and 0 leave them as they are
_VOTES = 3  # each sample counts for this many of the nearest training images
_CENTRES = 1_500
# A region is a centre's nearest training images: few enough to lie within one class of ten, and
# enough for this many samples to be expected.
_REGION_SHARE = (0.025, 0.1)
_EXPECTED_SAMPLES = 40
_LEAST_IMAGES = 100
_EDGE_SIDE = 8

View = Callable[[np.ndarray], np.ndarray]  # thumbnails to [n, d]


def judge(case: Case) -> Finding:
    region = _thinnest_region(case)
    parts, words = [region.check()], {}
    figures = {"thinnest_region": region.value, "real_thinnest_region": region.expected}
    if len(classes.real_images(case)) < 2:
        return Finding(parts[0], figures)
    if classes.has_labels(case, case.candidate):  # `labels` judges the samples that there are
        words = _without_samples(case)
        return Finding(nearest_its_limit([*parts, *words.values()]), figures, words)
    with contextlib.suppress(NotRun):  # pixels cannot tell that one of two look-alikes is missing
        sizes = {name: len(rows) for name, rows in case.real.training.by_class.items()}
        tests = classes.in_rounds(
            lambda times: class_shares(classes.evidence(case, times), sizes, case.settings)
        )
        parts += [test.check() for _, test in tests if test.fails or classes.can_fail(test)]
        words = classes.word_on_each(tests)
        for name in classes.real_images(case).keys() - words.keys():
            why = classes.why_not_judged(case, classes.evidence(case), name)
            words[name] = Check.not_run("coverage", why)
    return Finding(nearest_its_limit(parts), figures, words)


def _thinnest_region(case: Case) -> Test:
    training, samples = case.images(case.real.training, "pixels"), case.pixel_samples
    held_out = case.images(case.real.held_out, "pixels", len(samples))
    mapped = np.random.default_rng(0).permutation(len(training))[:_MOST_IMAGES]
    regions = Regions(training.pick("thumbnails", mapped))
    own, real = (regions.thinnest(one.read("thumbnails")) for one in (samples, held_out))
    saw = (
        f"The least visited part of the data gets {own:.0%} of its share of samples, against "
        f"{real:.0%} for held-out images."
    )
    least = min(_OF_REAL * real, _LEAST_SHARE)
    # Each figure holds one error already, so this is what a count at the limit varies by.
    error = np.sqrt(
        least / regions.due(len(samples)) * len(samples) / len(set(samples.read("groups")))
    )
    fix, stated = f"{_AGAINST_GAPS} {LONGER}", case.settings.min_coverage
    return Test(
        "coverage", own, real, real - least, error, RATE / 2, saw, fix, stated=stated, at_least=True
    )


def _without_samples(case: Case) -> dict[str, Check]:
    """The classes that a model does not offer, or that a set lacks though it should not."""
    training, source = case.real.training, case.candidate
    names = [name for name in training.by_class if name]
    if isinstance(source, Collection):
        shares = {name: len(training.by_class[name]) / len(training.rows) for name in names}
        rate, count = RATE / 2 / len(names), len(source.rows)
        lacking = [n for n in names if n not in source.by_class and (1 - shares[n]) ** count < rate]
    else:
        own = case.reference.generator(source).classes
        lacking = [name for name in names if own.find(name) not in own.offered]
    stated = case.settings.min_coverage
    least, fix = (
        _LEAST_SHARE if stated == "auto" else stated,
        "Give the gate samples of every class.",
    )
    return {
        name: Check.at_least("coverage", 0, least, f"There are no samples of {name}.", fix)
        for name in lacking
    }


def class_shares(
    found: classes.Evidence, sizes: Mapping[str, int], settings: GateSettings
) -> classes.ClassTests:
    """Tests that each class gets its due share of samples that have no labels.

    `sizes` are the classes' numbers of training images.
    """
    real, samples, count = found.real, found.samples, len(found.names)
    shares = np.array([sizes[name] for name in found.names], float)
    weights = recognition.weights(real.labels, shares / shares.sum())
    # A classifier takes some images for a class even when the set lacks it.
    absent = recognition.mistaken_for(real.scores, real.labels, weights)
    real_guesses, guesses = real.scores.argmax(1), samples.scores.argmax(1)
    tests: classes.ClassTests = []
    for number, name in enumerate(found.names):
        due, got = np.average(real_guesses == number, weights=weights), np.mean(guesses == number)
        if real.count_groups(number) < classes.FEWEST or due <= absent[number]:
            continue
        hits = (real_guesses == number).astype(float)
        rates = np.bincount(real.labels, hits) / np.bincount(real.labels)
        pulls = (hits - rates[real.labels]) * weights / weights.mean()
        variance = significance.variance(pulls, real.groups)
        variance += due * (1 - due) / len(set(samples.groups))
        share = max((got - absent[number]) / (due - absent[number]), 0.0)
        error = np.sqrt(variance) / (due - absent[number])
        saw = (
            f"The samples have about {share:.0%} of their due share of {name}: a classifier takes "
            f"{got:.1%} of them for it, against {due:.1%} of real images."
        )
        margin = 1 - classes.least_share(_LEAST_SHARE, error)
        fix, rate, groups = f"{LONGER} {_CONDITIONAL}", RATE / 2 / count, len(set(real.groups))
        test = Test(
            "coverage", share, 1, margin, error, rate, saw, fix, groups, settings.min_coverage, True
        )
        tests.append(((name,), test))
    return tests


def _colours(thumbnails: np.ndarray) -> np.ndarray:
    # The root lets a dark shape on a dark background count as much as a bright one.
    return np.sqrt(thumbnails.reshape(len(thumbnails), -1), dtype=np.float32)


def _edges(thumbnails: np.ndarray) -> np.ndarray:
    """Brings together a class that shares its outlines but not its colours, as flags do."""
    x = thumbnails.astype(np.float32)
    steps = (np.diff(x, axis=axis, append=x.take([-1], axis)) for axis in (1, 2))
    strengths = np.stack([np.sqrt(np.square(step).mean(3)) for step in steps], 3)
    return _colours(shrink(strengths, _EDGE_SIDE))


class Regions:
    """Neighbourhoods of training thumbnails, by colour and by edges, for counting samples in."""

    def __init__(self, training: np.ndarray) -> None:
        """The thumbnails must be in random order, since the first ones are the centres."""
        self._maps = [_Map.fitted(training, view) for view in (_colours, _edges)]

    def thinnest(self, thumbnails: np.ndarray) -> float:
        """Returns the least share of its due samples that a region gets, plus a standard error."""
        return min(one.thinnest(thumbnails) for one in self._maps)

    def due(self, count: int) -> float:
        """Returns how many of `count` samples a region should get."""
        return count * _region_share(count, len(self._maps[0].points))


def _region_share(samples: int, images: int) -> float:
    return float(np.clip(max(_EXPECTED_SAMPLES / samples, _LEAST_IMAGES / images), *_REGION_SHARE))


@dataclass(frozen=True)
class _Map:
    """The training images as one view sees them."""

    view: View
    mean: np.ndarray
    projection: np.ndarray
    points: np.ndarray  # the training images
    due: np.ndarray  # each one's share of the votes of real images

    @classmethod
    def fitted(cls, training: np.ndarray, view: View) -> "_Map":
        flat = view(training)
        mean = flat.mean(0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(flat.T)))
        scales = np.maximum(variances[-_DIMENSIONS:], 1e-3) ** (_WHITENING / 2)
        projection = (axes[:, -_DIMENSIONS:] / scales).astype(np.float32)
        points = _directions((flat - mean) @ projection)
        others = nearest(points, points, _VOTES + 1)[1][:, 1:]
        return cls(view, mean, projection, points, _shares(others, len(points)))

    def thinnest(self, thumbnails: np.ndarray) -> float:
        count, size = len(thumbnails), len(self.points)
        placed = _directions((self.view(thumbnails) - self.mean) @ self.projection)
        votes = _shares(nearest(placed, self.points, _VOTES)[1], size)
        share = _region_share(count, size)
        members = nearest(self.points[:_CENTRES], self.points, max(1, round(share * size)))[1]
        got, expected = (count * shares[members].sum(1) for shares in (votes, self.due))
        return float(np.min((got + np.sqrt(got + 1)) / np.maximum(expected, 1)))


def _directions(points: np.ndarray) -> np.ndarray:
    """Lengths are dropped, because a GAN's samples lie nearer to the mean than real images do."""
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-6)


def _shares(indices: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(indices.ravel(), minlength=size) / indices.size
