"""Each example's part in the metrics that compare all pairs of features.

KID is from Bińkowski et al. 2018, precision and recall from Kynkäänniemi et al. 2019, and density
and coverage from Naeem et al. 2020. Each metric is the mean of the column with its name.
"""

from dataclasses import dataclass

import numpy as np

from components.evaluator.maths.neighbours import strips

NEIGHBOURS = 5

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Neighbourhoods:
    """A set of features, with what depends on that set alone."""

    features: np.ndarray
    squared_radii: np.ndarray  # to each row's fifth nearest other row
    kernel_means: np.ndarray  # with all other rows

    @classmethod
    def of(cls, features: np.ndarray) -> "Neighbourhoods":
        count, k = len(features), min(NEIGHBOURS, len(features) - 1)
        radii, sums = np.empty(count, np.float32), np.empty(count)
        for cut, dots, squares in strips(features, features):
            squares.partition(k, axis=1)  # the row itself comes first
            radii[cut] = squares[:, k]
            kernel = _kernel(dots, features.shape[1])
            sums[cut] = kernel.sum(1, dtype=np.float64) - kernel[:, cut].diagonal()
        return cls(features, radii, sums / (count - 1))


def _kernel(dots: np.ndarray, size: int) -> np.ndarray:
    base = dots / np.float32(size) + 1
    return base * base * base


def compare(real: Neighbourhoods, fake: Neighbourhoods) -> tuple[Columns, Columns, np.ndarray]:
    """The real rows' columns, the fake rows', and each fake row's nearest real row.

    KID is the mean of `kid_real` plus the mean of `kid_fake`.
    """
    real_count, fake_count = len(real.features), len(fake.features)
    recalled, covered = np.zeros(real_count, bool), np.zeros(real_count, bool)
    real_sums, fake_sums = np.zeros(real_count), np.empty(fake_count)
    balls, nearest = np.empty(fake_count), np.empty(fake_count, np.int64)
    for cut, dots, squares in strips(fake.features, real.features):
        inside_real = squares < real.squared_radii
        balls[cut] = np.count_nonzero(inside_real, axis=1)
        covered |= inside_real.any(0)
        recalled |= (squares < fake.squared_radii[cut, None]).any(0)
        nearest[cut] = squares.argmin(1)
        kernel = _kernel(dots, real.features.shape[1])
        real_sums += kernel.sum(0, dtype=np.float64)
        fake_sums[cut] = kernel.sum(1, dtype=np.float64)
    of_real = {
        "recall": recalled,
        "coverage": covered,
        "kid_real": real.kernel_means - real_sums / fake_count,
    }
    of_fake = {
        "precision": balls > 0,
        "density": balls / NEIGHBOURS,
        "kid_fake": fake.kernel_means - fake_sums / real_count,
    }
    return of_real, of_fake, nearest
