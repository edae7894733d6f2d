"""Precision and recall (Kynkäänniemi et al. 2019), and density and coverage (Naeem et al. 2020).

Each is the mean of the column with its name. They compare all pairs of features, a block at a time,
and KID's sums are taken in the same pass.
"""

from dataclasses import dataclass

import numpy as np

from components.evaluator.metrics import kid
from components.neighbours import Nearest, dots_and_squares

NEIGHBOURS = 5

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Within:
    """A block's nearest distances and kernel sums within its own set. These add up over blocks."""

    nearest: Nearest  # squared distances; the row itself comes first
    kernel_sums: np.ndarray  # with other rows

    def __add__(self, other: "Within") -> "Within":
        return Within(self.nearest + other.nearest, self.kernel_sums + other.kernel_sums)

    @property
    def squared_radii(self) -> np.ndarray:
        """Returns the squared distance to each row's fifth nearest other row."""
        return self.nearest.values[:, -1]


@dataclass(frozen=True)
class Across:
    """A block's neighbours and kernel sums in the other set.

    These add up over that set's blocks.
    """

    balls: np.ndarray  # how many of the other set's rows have this one within their radius
    kernel_sums: np.ndarray
    least_square: np.ndarray  # the distance to the nearest of them, and its number in that set
    nearest: np.ndarray

    def __add__(self, other: "Across") -> "Across":
        is_tied = self.least_square == other.least_square
        is_own = np.where(
            is_tied, self.nearest < other.nearest, self.least_square < other.least_square
        )
        return Across(
            self.balls + other.balls,
            self.kernel_sums + other.kernel_sums,
            np.minimum(self.least_square, other.least_square),
            np.where(is_own, self.nearest, other.nearest),
        )


def _kernel_and_squares(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    dots, squares = dots_and_squares(rows, columns)
    return kid.kernel(dots, rows.shape[1]), squares


def within_one(block: np.ndarray) -> Within:
    """Compares a block's rows with each other."""
    kernel, squares = _kernel_and_squares(block, block)
    sums = kernel.sum(1, dtype=np.float64) - kernel.diagonal()
    return Within(Nearest.from_distances(squares, NEIGHBOURS + 1), sums)


def within_two(first: np.ndarray, second: np.ndarray) -> tuple[Within, Within]:
    """Compares two blocks of one set, and returns the result for each."""
    kernel, squares = _kernel_and_squares(first, second)
    return (
        Within(Nearest.from_distances(squares, NEIGHBOURS + 1), kernel.sum(1, dtype=np.float64)),
        Within(Nearest.from_distances(squares.T, NEIGHBOURS + 1), kernel.sum(0, dtype=np.float64)),
    )


def across(
    blocks: tuple[np.ndarray, np.ndarray], own: tuple[Within, Within], starts: tuple[int, int]
) -> tuple[Across, Across]:
    """Compares a block of each set, and returns the result for each.

    `own` holds each block's result against all of its own set, and `starts` its first row.
    """
    kernel, squares = _kernel_and_squares(*blocks)

    def against(other: int, kernel: np.ndarray, squares: np.ndarray) -> Across:
        balls = np.count_nonzero(squares < own[other].squared_radii, axis=1)
        sums, nearest = kernel.sum(1, dtype=np.float64), starts[other] + squares.argmin(1)
        return Across(balls, sums, squares.min(1), nearest)

    return against(1, kernel, squares), against(0, kernel.T, squares.T)


def real_columns(own: Within, other: Across) -> Columns:
    """Returns each real row's part in recall and coverage."""
    return {"recall": other.balls > 0, "coverage": other.least_square < own.squared_radii}


def fake_columns(own: Within, other: Across) -> Columns:
    """Returns each sample's part in precision and density."""
    return {"precision": other.balls > 0, "density": other.balls / NEIGHBOURS}
