"""A linear classifier of real images' features, and what it makes of samples."""

import math
from typing import NamedTuple

import numpy as np
import scipy.stats
from sklearn.linear_model import RidgeClassifier

_SHRINKAGE = 0.25  # per feature; a few hundred images would otherwise be learned by heart
_FOLDS = 5
_NEVER = -100.0  # a score, where others run from about −1 to 1


class Labelled(NamedTuple):
    """Features with their class numbers."""

    features: np.ndarray  # [n, d]
    labels: np.ndarray  # int [n]

    def some(self, rows: np.ndarray) -> "Labelled":
        return Labelled(self.features[rows], self.labels[rows])


def weights(labels: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
    """Returns a weight for each image that gives the classes equal totals, or these `shares`."""
    parts = 1 if shares is None else shares[labels]
    return parts / np.bincount(labels)[labels]


def _moments(features: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    mean = np.average(features, 0, weights)
    deviations = np.sqrt(np.average((features - mean) ** 2, 0, weights))
    return mean, deviations + 0.1 * deviations.mean() + 1e-12


def aligned(
    features: np.ndarray, own: np.ndarray | None, like: np.ndarray, theirs: np.ndarray
) -> np.ndarray:
    """Returns the features with the mean and spread of `like`, each set under its own weights.

    A GAN's texture moves all its samples, whatever their class.
    """
    (mean, spread), (new_mean, new_spread) = _moments(features, own), _moments(like, theirs)
    return (features - mean) / spread * new_spread + new_mean


def scores(fitted_on: Labelled, features: np.ndarray, classes: int) -> np.ndarray:
    """Fits a ridge classifier, and returns its scores [n, classes] for `features`.

    The highest wins, and never that of a class which it was not fitted on.
    """
    if len(known := np.unique(fitted_on.labels)) == 1:
        return np.where(np.arange(classes) == known, 0.0, _NEVER) + np.zeros((len(features), 1))
    mean, spread = _moments(fitted_on.features, weights(fitted_on.labels))
    classifier = RidgeClassifier(_SHRINKAGE * features.shape[1], class_weight="balanced")
    classifier.fit((fitted_on.features - mean) / spread, fitted_on.labels)
    found = classifier.decision_function((features - mean) / spread)
    every = np.full((len(features), classes), _NEVER)
    every[:, classifier.classes_] = np.stack([-found, found], 1) if found.ndim == 1 else found
    return every


def cross_validated(real: Labelled, classes: int, groups: np.ndarray) -> np.ndarray:
    """Returns each image's scores, from a classifier that saw nothing of its group."""
    names, first, members = np.unique(groups, return_index=True, return_inverse=True)
    turns = np.argsort(np.lexsort((names, real.labels[first])))  # the classes are dealt evenly
    folds = turns[members] % _FOLDS
    found = np.empty((len(folds), classes))
    for fold in np.unique(folds):
        inside = folds == fold
        found[inside] = scores(real.some(~inside), real.features[inside], classes)
    return found


def mistaken_for(scored: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Returns, for each class, the share of a set that is taken for it when the set lacks it.

    That is more than the classifier's mistakes, since the rest are then centred on their own mean.
    """
    whole = np.average(scored, 0, weights)

    def share(number: int) -> float:
        rest, theirs = scored[labels != number], weights[labels != number]
        taken_for = (rest - np.average(rest, 0, theirs) + whole).argmax(1)
        return float(np.average(taken_for == number, weights=theirs))

    return np.array([share(number) for number in range(scored.shape[1])])


def confusion(labels: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """Returns the confusion matrix, as counts [label, class that it is taken for]."""
    counts = np.zeros((scored.shape[1],) * 2, np.int32)
    np.add.at(counts, (labels, scored.argmax(1)), 1)
    return counts


def balanced_accuracy(confusion: np.ndarray) -> float:
    counts = confusion.sum(1)
    return float(np.mean(confusion.diagonal()[counts > 0] / counts[counts > 0]))


def separation(is_own: np.ndarray, scored: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """Returns how well a score ranks some images above the others, and its error over groups.

    It is 2 AUC − 1, which runs from 0 by chance to 1. The error is that of DeLong et al. (1988),
    with each group's parts summed as by Obuchowski (1997).
    """
    sides = is_own, ~is_own
    if min(side.sum() for side in sides) < 2:
        return math.nan, math.nan
    ranks, members = scipy.stats.rankdata(scored), np.unique(groups, return_inverse=True)[1]
    pulls, least = np.zeros(members.max() + 1), 0.0
    for side, sign in zip(sides, (1, -1), strict=True):
        places = (ranks[side] - scipy.stats.rankdata(scored[side])) / (~side).sum()
        area = places.mean() if sign > 0 else 1 - places.mean()
        count = len(set(members[side]))
        residuals = (
            sign * (places - places.mean()) / side.sum() * np.sqrt(count / max(count - 1, 1))
        )
        pulls += np.bincount(members[side], residuals, len(pulls))
        least += 0.1 / count**2  # a few groups that all agree are not thereby known exactly
    return float(2 * area - 1), float(2 * np.sqrt(np.square(pulls).sum() + least))


def look_alikes(confusion: np.ndarray, each: int) -> list[list[int]]:
    """Returns pairs of classes: each with those that it is most often confused with."""
    rates = confusion / np.maximum(confusion.sum(1, keepdims=True), 1)
    likeness = np.where(np.eye(len(rates), dtype=bool), -1, rates + rates.T)
    nearest = np.argsort(-likeness, 1, kind="stable")[:, : min(each, len(rates) - 1)]
    pairs = np.stack([np.indices(nearest.shape)[0], nearest], 2).reshape(-1, 2)
    return np.unique(np.sort(pairs, 1), axis=0).tolist()
