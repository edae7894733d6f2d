"""Accuracies, and their intervals over training seeds and groups of test images."""

from typing import NamedTuple

import numpy as np
import scipy.stats


class Estimate(NamedTuple):
    """A value with the ends of its confidence interval."""

    value: float
    low: float
    high: float


class Tests(NamedTuple):
    """The test images' labels and groups, and the confidence level.

    Images of one group, such as a patient's, tend to be right together.
    """

    labels: np.ndarray  # int [n]
    groups: np.ndarray  # int [n]
    level: float = 0.95


def balanced(hits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns the mean of the classes' accuracies. `hits` is [..., image]."""
    return np.mean([hits[..., labels == one].mean(-1) for one in np.unique(labels)], 0)


def accuracy(hits: np.ndarray, tests: Tests) -> Estimate:
    """Returns the balanced accuracy with its interval. `hits` is [seed, image]."""
    value, low, high = _estimate(hits.mean(0), [hits], tests)
    return Estimate(value, max(low, 0.0), min(high, 1.0))


def gain(hits: np.ndarray, other: np.ndarray, tests: Tests) -> Estimate:
    """Returns how far the balanced accuracy of `hits` exceeds that of `other`, with its interval.

    Both were tested on the same images, so much of their noise cancels.
    """
    return _estimate(hits.mean(0) - other.mean(0), [hits, other], tests)


def _estimate(by_image: np.ndarray, arms: list[np.ndarray], tests: Tests) -> Estimate:
    """Student's interval on a cluster-robust variance, with Satterthwaite's degrees of freedom."""
    labels, groups = (np.unique(one, return_inverse=True)[1] for one in tests[:2])
    classes, pulls = labels.max() + 1, np.zeros(groups.max() + 1)  # each group's, on the estimate
    variances, freedoms, unknown = [], [], 0.0  # by class
    for label in range(classes):
        values, own = by_image[labels == label], groups[labels == label]
        shares = np.bincount(own, minlength=len(pulls)) / len(own)
        # A group has pulled the mean towards itself (Bell and McCaffrey 2002).
        residuals = np.bincount(own, values - values.mean(), len(pulls)) / len(own) / classes
        residuals /= np.sqrt(np.maximum(1 - shares, 1e-9))
        effective = 1 / np.square(shares).sum()  # as many equal groups
        # A class whose few groups all agree is not thereby known exactly.
        unknown += (least := 0.5 / effective**2 / classes**2)
        pulls += residuals
        variances.append(np.square(residuals).sum() + least)
        freedoms.append(max(effective - 1, 1))
    most = max(1 / np.square(np.bincount(groups) / len(groups)).sum() - 1, 1)
    parts = [(np.square(pulls).sum() + unknown, min(_freedom(variances, freedoms), most))]
    seeded = [one for one in arms if len(one) > 1]
    parts += [(balanced(one, labels).var(ddof=1) / len(one), len(one) - 1) for one in seeded]
    variances, freedoms = map(list, zip(*parts, strict=True))
    reach = scipy.stats.t.ppf((1 + tests.level) / 2, _freedom(variances, freedoms))
    margin, value = float(reach * np.sqrt(sum(variances))), float(balanced(by_image, labels))
    return Estimate(value, value - margin, value + margin)


def _freedom(variances: list[float], freedoms: list[float]) -> float:
    return float(sum(variances) ** 2 / (np.square(variances) / freedoms).sum())
