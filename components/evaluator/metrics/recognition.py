"""Linear classifiers on the extractor's features, and what they make of samples."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import RidgeClassifier

_SHRINKAGE = 0.25  # per feature; a few hundred images would otherwise be learned by heart


class Labelled(NamedTuple):
    features: np.ndarray  # [n, d]
    labels: np.ndarray  # [n], of str


def _standardised(features: np.ndarray) -> np.ndarray:
    """Each set by its own mean: a GAN's texture moves all its samples, whatever their class."""
    deviations = features.std(0)
    return (features - features.mean(0)) / (deviations + 0.1 * deviations.mean() + 1e-12)


def scores(fitted_on: Labelled, *sets: np.ndarray) -> list[np.ndarray]:
    """[n, class] for each set of features, with the classes sorted. The highest score wins."""
    features, labels = fitted_on
    classifier = RidgeClassifier(_SHRINKAGE * features.shape[1], class_weight="balanced")
    classifier.fit(_standardised(features), labels)
    found = (classifier.decision_function(_standardised(one)) for one in sets)
    return [np.stack([-one, one], 1) if one.ndim == 1 else one for one in found]


def mistaken_for(scored: np.ndarray, labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """[class]: the share of a set that is still taken for a class when the set lacks it.

    That is more than the classifier's mistakes, since the rest are then centred on their own mean.
    """

    def share(number: int) -> float:
        if not len(rest := scored[labels != classes[number]]):
            return 0.0
        return np.mean((rest - rest.mean(0) + scored.mean(0)).argmax(1) == number)

    return np.array([share(number) for number in range(len(classes))])


def confusion(labels: np.ndarray, taken_for: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Counts [label, class that it is taken for]. `classes` is sorted, and holds all of both."""
    counts = np.zeros((len(classes), len(classes)), np.int32)
    np.add.at(counts, (np.searchsorted(classes, labels), np.searchsorted(classes, taken_for)), 1)
    return counts
