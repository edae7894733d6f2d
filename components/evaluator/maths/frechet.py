"""The Fréchet distance between Gaussians fitted to two sets of features (Heusel et al. 2017)."""

from dataclasses import dataclass

import numpy as np

_ROWS = 2_048  # at a time in float64


@dataclass(frozen=True)
class Moments:
    """Sums over rows, in float64, which add up across workers."""

    count: int
    total: np.ndarray  # [d]
    outer: np.ndarray  # [d, d]

    @classmethod
    def of(cls, features: np.ndarray) -> "Moments":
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


def _axes(moments: Moments) -> tuple[np.ndarray, np.ndarray]:
    """The covariance's axes [d, rank] and the deviation along each [rank]."""
    variances, axes = np.linalg.eigh(moments.covariance)
    rounding = 1e-13 * np.trace(moments.outer) / moments.count
    kept = variances > rounding  # with fewer rows than features, the rest are zero
    return axes[:, kept], np.sqrt(variances[kept])


def _is_usable(moments: Moments) -> bool:
    return moments.count > 1 and bool(np.isfinite(moments.outer).all())


def distance(real: Moments, fake: Moments) -> float:
    """With Σ₁ = AAᵀ and Σ₂ = BBᵀ, the trace of √(Σ₁Σ₂) is the sum of AᵀB's singular values.

    That form is real and not negative at any rank, which `sqrtm` is not.
    """
    if not (_is_usable(real) and _is_usable(fake)):
        return float("nan")
    a, b = (np.multiply(*_axes(moments)) for moments in (real, fake))
    shared = np.linalg.svd(a.T @ b, compute_uv=False).sum()
    offset = np.square(real.mean - fake.mean).sum()
    return max(0.0, float(offset + np.square(a).sum() + np.square(b).sum() - 2 * shared))


def influences(real: np.ndarray, fake: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each row pulls the distance: its derivative in the row's weight, times the count.

    By the delta method, the distance's variance is each side's variance of these over its count.
    """
    x, y = Moments.of(real), Moments.of(fake)
    if not (_is_usable(x) and _is_usable(y)):
        return np.full(len(real), np.nan), np.full(len(fake), np.nan)
    (x_axes, x_deviations), (y_axes, y_deviations) = _axes(x), _axes(y)
    product = (x_axes * x_deviations).T @ (y_axes * y_deviations)
    left, singular, right = np.linalg.svd(product, full_matrices=False)

    def pulls(rows: np.ndarray, mean: np.ndarray, other: np.ndarray, to: np.ndarray) -> np.ndarray:
        values = []
        for start in range(0, len(rows), _ROWS):
            centred = rows[start : start + _ROWS] - mean
            spread = np.square(centred).sum(1) - np.square(centred @ to) @ singular
            values.append(2 * centred @ (mean - other) + spread)
        return np.concatenate(values)

    return (
        pulls(real, x.mean, y.mean, (x_axes / x_deviations) @ left),
        pulls(fake, y.mean, x.mean, (y_axes / y_deviations) @ right.T),
    )
