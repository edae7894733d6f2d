"""Distances between every row of two sets, a strip at a time so that memory stays flat."""

from collections.abc import Iterator

import numpy as np

_STRIP_VALUES = 2**23
_GROUP = 16


def strips(rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Yields some rows' place, their dot products with all columns, and their squared distances."""
    rows, columns = (np.asarray(x, np.float32).reshape(len(x), -1) for x in (rows, columns))
    row_norms, column_norms = (np.einsum("nd,nd->n", x, x) for x in (rows, columns))
    height = max(256, _STRIP_VALUES // len(columns))
    for start in range(0, len(rows), height):
        cut = slice(start, min(start + height, len(rows)))
        dots = rows[cut] @ columns.T
        squares = dots * np.float32(-2)
        squares += row_norms[cut, None]
        squares += column_norms
        yield cut, dots, np.maximum(squares, 0, out=squares)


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
    """For each row, the distances to its k nearest columns, rising, and their indices."""
    distances, indices = np.empty((len(rows), k)), np.empty((len(rows), k), np.int64)
    for cut, _, squares in strips(rows, columns):
        found = _smallest(squares, k)
        order = np.argsort(np.take_along_axis(squares, found, 1), axis=1)
        indices[cut] = np.take_along_axis(found, order, 1)
        distances[cut] = np.sqrt(np.take_along_axis(squares, indices[cut], 1))
    return distances, indices
