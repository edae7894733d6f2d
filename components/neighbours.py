"""Distances between every row of two sets."""

from dataclasses import dataclass

import numpy as np

_LEAST_ROWS = 256  # in a strip, for the matrix product to run at full speed
_GROUP = 16


def _with_squared_norms(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    flat = np.asarray(points, np.float32).reshape(len(points), -1)
    return flat, np.einsum("nd,nd->n", flat, flat)


def dots_and_squares(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the dot products and the squared distances, each as [rows, columns]."""
    (rows, row_norms), (columns, column_norms) = map(_with_squared_norms, (rows, columns))
    dots = rows @ columns.T
    squares = dots * np.float32(-2)
    squares += row_norms[:, None]
    squares += column_norms
    return dots, np.maximum(squares, 0, out=squares)


@dataclass(frozen=True)
class Nearest:
    """Each row's k least distances so far, rising. These add up over blocks of columns."""

    values: np.ndarray  # [rows, at most k]
    k: int

    @classmethod
    def from_distances(cls, distances: np.ndarray, k: int) -> "Nearest":
        places = _smallest(distances, min(k, distances.shape[1]))
        return cls(np.sort(np.take_along_axis(distances, places, 1), 1), k)

    def __add__(self, other: "Nearest") -> "Nearest":
        return Nearest.from_distances(np.concatenate([self.values, other.values], 1), self.k)


def _smallest(values: np.ndarray, k: int) -> np.ndarray:
    """The places of each row's k smallest values, in any order."""
    count, groups = len(values), values.shape[1] // _GROUP
    if groups < 4 * k:
        return np.argpartition(values, k - 1, axis=1)[:, :k]
    # They lie in the k groups with the smallest minima, and a minimum is far quicker to find.
    minima = values[:, : groups * _GROUP].reshape(count, _GROUP, groups).min(1)
    members = _smallest(minima, k)[:, :, None] + groups * np.arange(_GROUP)
    left_over = np.tile(np.arange(groups * _GROUP, values.shape[1]), (count, 1))
    places = np.concatenate([members.reshape(count, -1), left_over], 1)
    best = np.argpartition(np.take_along_axis(values, places, 1), k - 1, axis=1)[:, :k]
    return np.take_along_axis(places, best, 1)


def nearest(rows: np.ndarray, columns: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns, for each row, the distances to its k nearest columns, rising, and their indices."""
    distances, indices = np.empty((len(rows), k)), np.empty((len(rows), k), np.int64)
    (rows, row_norms), (columns, column_norms) = map(_with_squared_norms, (rows, columns))
    for start in range(0, len(rows), _LEAST_ROWS):
        cut = slice(start, start + _LEAST_ROWS)
        # A row's own norm does not change its order, so only the k that are kept get it.
        partial = (-2 * rows[cut]) @ columns.T
        partial += column_norms
        found = _smallest(partial, k)
        order = np.argsort(np.take_along_axis(partial, found, 1), axis=1)
        indices[cut] = np.take_along_axis(found, order, 1)
        squares = np.take_along_axis(partial, indices[cut], 1) + row_norms[cut, None]
        distances[cut] = np.sqrt(squares.clip(0))
    return distances, indices
