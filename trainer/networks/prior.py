"""The distribution that new images' codes come from: for each class, a mixture of Gaussians.

A few numbers of the latent vector choose the component, and the others a place within it. The
choice is soft, and alike components are neighbours, so nearby latent vectors give nearby images.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.special
import tensorflow as tf

FEWEST_IMAGES = 8  # of a component, whose mean would otherwise be close to one image's code
_BORROWED_IMAGES = 10  # a covariance is as if it had this many more, with the pooled covariance
_LEAST_VARIANCE = 0.05  # in any direction; a code's numbers have a mean variance of 1
# Per root of the number of components. Sharper choices make interpolations jump, and softer ones
# blend too many samples.
_SHARPNESS, _MOST_SHARPNESS = 3, 20
_CALIBRATION_DRAWS, _CALIBRATION_ROUNDS = 8_192, 300
_NEVER = -1e9  # the bias of another class's component


class Mixture(NamedTuple):
    """Holds M Gaussians over codes of K numbers, and how R numbers choose among them."""

    directions: tf.Tensor  # [R, M]
    biases: tf.Tensor  # [classes, M]
    means: tf.Tensor  # [M, K]
    roots: tf.Tensor  # [M, K, K]: each covariance's symmetric square root


def standard(classes: int, components: int, choosers: int, size: int) -> Mixture:
    """Returns the mixture of that shape which is a standard normal, for every class."""
    return Mixture(
        np.zeros((choosers, components), np.float32),
        np.zeros((classes, components), np.float32),
        np.zeros((components, size), np.float32),
        np.tile(np.eye(size, dtype=np.float32), (components, 1, 1)),
    )


def draw(mixture: Mixture, choices: tf.Tensor, normals: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Returns codes [n, K] of those classes, from standard normals [n, R] and [n, K]."""
    count, size = mixture.means.shape
    shares = tf.nn.softmax(choices @ mixture.directions + tf.gather(mixture.biases, labels))
    spreads = tf.matmul(normals, tf.reshape(mixture.roots, [-1, size]), transpose_b=True)
    each = mixture.means + tf.reshape(spreads, [-1, count, size])
    return tf.reduce_sum(shares[:, :, None] * each, 1)


def fit(
    codes: np.ndarray, labels: np.ndarray, shape: tuple[int, int, int], per_component: int
) -> Mixture:
    """Fits a mixture to codes [n, K], with a component for about so many images of a class.

    `shape` is the classes, M and R. No component stands for fewer than FEWEST_IMAGES. Classes with
    fewer share one that spans all the data, and only their labels tell the generator what to draw.
    """
    mixture, codes = standard(*shape, codes.shape[1]), codes.astype(np.float64)
    if len(codes) < FEWEST_IMAGES:
        return mixture
    is_common = np.bincount(labels, minlength=shape[0]) >= FEWEST_IMAGES
    owned = [([c], _clusters(codes[labels == c], per_component)) for c in np.flatnonzero(is_common)]
    if not is_common.all():
        owned.append((np.flatnonzero(~is_common).tolist(), [codes]))

    clusters = [cluster for _, some in owned for cluster in some]
    scatters = [(one - one.mean(0)).T @ (one - one.mean(0)) for one in clusters]
    pooled = sum(scatters) / sum(map(len, clusters))
    for place, (cluster, scatter) in enumerate(zip(clusters, scatters, strict=True)):
        covariance = (scatter + _BORROWED_IMAGES * pooled) / (len(cluster) + _BORROWED_IMAGES)
        variances, axes = np.linalg.eigh(covariance)
        mixture.roots[place] = axes * np.sqrt(variances + _LEAST_VARIANCE) @ axes.T
        mixture.means[place] = cluster.mean(0)

    mixture.biases[:], start = _NEVER, 0
    for owners, some in owned:
        own, start = slice(start, start + len(some)), start + len(some)
        counts = np.array([len(one) for one in some])
        found = _choice(mixture.means[own], counts / counts.sum(), shape[2])
        mixture.directions[:, own], mixture.biases[owners, own] = found
    return mixture


def _clusters(codes: np.ndarray, per: int) -> list[np.ndarray]:
    """The members of too small a cluster join the one whose mean is nearest."""
    count = len(np.unique(codes, axis=0)) // per
    if count < 2:
        return [codes]

    # It is slow to import, and only a new run needs it.
    from sklearn.metrics import pairwise_distances_argmin
    from sklearn.mixture import GaussianMixture

    found = GaussianMixture(count, tol=0.05, reg_covar=_LEAST_VARIANCE, random_state=0)
    own = found.fit_predict(codes)
    kept = np.flatnonzero(np.bincount(own) >= FEWEST_IMAGES)
    nearest = kept[pairwise_distances_argmin(codes, found.means_[kept])]
    return [codes[np.where(np.isin(own, kept), own, nearest) == one] for one in kept]


def _choice(means: np.ndarray, weights: np.ndarray, choosers: int) -> tuple[np.ndarray, np.ndarray]:
    """Directions [R, m] and biases [m], under which each component's mean share is its weight."""
    if len(weights) == 1:
        return np.zeros((choosers, 1)), np.zeros(1)
    places, lengths, _ = np.linalg.svd(means - weights @ means, full_matrices=False)
    directions = np.pad(places * np.sqrt(lengths), [(0, 0), (0, choosers)])[:, :choosers].T
    sharpness = min(_SHARPNESS * math.sqrt(len(weights)), _MOST_SHARPNESS)
    directions *= sharpness / np.linalg.norm(directions, axis=0)
    scores = np.random.default_rng(0).normal(size=(_CALIBRATION_DRAWS, choosers)) @ directions
    chances, factors = scipy.special.softmax(scores, 1), np.ones(len(weights))
    for _ in range(_CALIBRATION_ROUNDS):  # Sinkhorn's iteration
        factors = weights * len(chances) / (1 / (chances @ factors) @ chances)
    return directions, np.log(factors)
