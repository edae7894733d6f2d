"""Accuracies, and their 95% intervals over training seeds and test images."""

from typing import NamedTuple

import numpy as np
import scipy.stats


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def balanced(hits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The mean of the classes' accuracies. `hits` is [..., image]."""
    return np.mean([hits[..., labels == one].mean(-1) for one in np.unique(labels)], 0)


def accuracy(hits: np.ndarray, labels: np.ndarray) -> Estimate:
    """`hits` is [seed, image]."""
    value, low, high = _estimate(hits.mean(0), [hits], labels)
    return Estimate(value, max(low, 0.0), min(high, 1.0))


def gain(hits: np.ndarray, other: np.ndarray, labels: np.ndarray) -> Estimate:
    """Both met the same images, so much of their noise cancels."""
    return _estimate(hits.mean(0) - other.mean(0), [hits, other], labels)


def _estimate(by_image: np.ndarray, arms: list[np.ndarray], labels: np.ndarray) -> Estimate:
    """Student's interval, with the degrees of freedom of Welch and Satterthwaite."""
    classes = [by_image[labels == one] for one in np.unique(labels)]
    # A class whose few images all agree is not thereby known exactly.
    parts = [  # each a variance, and its degrees of freedom
        ((one.var() * len(one) + 0.5) / len(one) ** 2 / len(classes) ** 2, len(one))
        for one in classes
    ]
    parts += [(balanced(one, labels).var(ddof=1) / len(one), len(one) - 1) for one in arms]
    variances, freedoms = np.array(parts).T
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    margin = float(scipy.stats.t.ppf(0.975, freedom) * np.sqrt(variances.sum()))
    value = float(balanced(by_image, labels))
    return Estimate(value, value - margin, value + margin)
