"""The Fréchet distance between Gaussians fitted to two sets of features (Heusel et al. 2017)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

_ROWS = 2_048  # at a time in float64


@dataclass(frozen=True)
class Moments:
    """The float64 sums that give features' mean and covariance, and add up across workers."""

    count: int
    total: np.ndarray  # [d]
    outer: np.ndarray  # [d, d]

    @classmethod
    def from_features(cls, features: np.ndarray) -> "Moments":
        outer = np.zeros((features.shape[1], features.shape[1]))
        for start in range(0, len(features), _ROWS):
            rows = features[start : start + _ROWS].astype(np.float64)
            outer += rows.T @ rows
        return cls(len(features), features.sum(0, dtype=np.float64), outer)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.count + other.count, self.total + other.total, self.outer + other.outer)

    @property
    def mean(self) -> np.ndarray:
        return self.total / self.count

    @property
    def covariance(self) -> np.ndarray:
        return (self.outer - np.outer(self.total, self.mean)) / (self.count - 1)


def _rounding(moments: Moments) -> float:
    """A variance below this is zero, as most are with fewer rows than features."""
    return float(1e-13 * np.trace(moments.outer) / moments.count)


def _is_usable(moments: Moments) -> bool:
    return moments.count > 1 and bool(np.isfinite(moments.outer).all())


def _root(moments: Moments) -> np.ndarray:
    """A [d, rank] whose AAᵀ is the covariance, by Cholesky's method with pivots."""
    factor, order, rank, _ = lapack.dpstrf(moments.covariance, _rounding(moments), lower=True)
    return np.tril(factor)[np.argsort(order), :rank]


def distance(real: Moments, fake: Moments) -> float:
    """Returns the Fréchet distance between two sets' moments, or NaN if either is unusable.

    With Σ₁ = AAᵀ and Σ₂ = BBᵀ, the trace of √(Σ₁Σ₂) is the sum of AᵀB's singular values. That form
    is real and not negative at any rank, which `sqrtm` is not.
    """
    if not (_is_usable(real) and _is_usable(fake)):
        return float("nan")
    a, b = _root(real), _root(fake)
    shared = np.linalg.svd(a.T @ b, compute_uv=False).sum()
    offset = np.square(real.mean - fake.mean).sum()
    return max(0.0, float(offset + np.square(a).sum() + np.square(b).sum() - 2 * shared))


@dataclass(frozen=True)
class Influence:
    """Computes how far each row of one set pulls the Fréchet distance.

    That is the distance's derivative in the row's weight × the count. By the delta method, the
    distance's variance is each side's variance of these over its count.
    """

    mean: np.ndarray  # [d], of the row's own set
    offset: np.ndarray  # [d], of that from the other set's
    transport: np.ndarray  # [d, rank]; times its transpose, it maps one Gaussian onto the other

    @classmethod
    def from_moments(cls, own: Moments, other: Moments) -> "Influence":
        if not (_is_usable(own) and _is_usable(other)):
            return cls(own.mean, own.mean * np.nan, np.zeros((len(own.mean), 0)))
        # From the root, which has fewer columns than features when there are few rows.
        root = _root(own)
        variances, turn = np.linalg.eigh(root.T @ root)
        kept = variances > _rounding(own)
        deviations = np.sqrt(variances[kept])
        axes = root @ turn[:, kept] / deviations
        product = (axes * deviations).T @ _root(other)
        squares, turn = np.linalg.eigh(product @ product.T)
        transport = (axes / deviations) @ turn * squares.clip(0) ** 0.25
        return cls(own.mean, own.mean - other.mean, transport)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        centred = rows - self.mean
        spread = np.square(centred).sum(1) - np.square(centred @ self.transport).sum(1)
        return 2 * centred @ self.offset + spread


def influences(real: np.ndarray, fake: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each real and each fake row's influence on the distance, for sets held in memory."""
    x, y = Moments.from_features(real), Moments.from_features(fake)
    return Influence.from_moments(x, y)(real), Influence.from_moments(y, x)(fake)
