"""Notices images that are grids of many pictures, as training scripts save their samples."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

_SMALLEST_CELL = 12  # px; shorter periods are JPEG's blocks, or an upsampling layer's pattern
_REPEATS = 0.6  # correlation of the columns with themselves, one cell further on
# The least step from one column to the next, against the columns' mean.
_SEAM, _GAP = 0.6, 0.2


def look_like(images: Sequence[np.ndarray]) -> bool:
    """Returns whether these uint8 [H, W, C] images are grids of equal cells, across and down."""
    ((shape, _),) = Counter(image.shape[:2] for image in images).most_common(1)
    grey = np.stack([one.mean(2, dtype=np.float32) for one in images if one.shape[:2] == shape])
    return _has_cells(grey) and _has_cells(grey.swapaxes(1, 2))


def _has_cells(grey: np.ndarray) -> bool:
    """Side by side. Seams show as edges; on a plain background, the gaps show in the brightness."""
    if grey.shape[2] < 4 * _SMALLEST_CELL:
        return False
    return _repeats(np.abs(np.diff(grey)).mean((0, 1)), _SEAM) or _repeats(grey.mean((0, 1)), _GAP)


def _repeats(columns: np.ndarray, least_step: float) -> bool:
    changes = np.diff(columns).astype(np.float64)
    if np.abs(changes).max() <= least_step * columns.mean():
        return False

    def likeness(lag: int) -> float:
        early, late = changes[:-lag], changes[lag:]
        return float(early @ late / (np.linalg.norm(early) * np.linalg.norm(late) or 1))

    short = max(map(likeness, range(3, _SMALLEST_CELL)))
    long = max(map(likeness, range(_SMALLEST_CELL, len(columns) // 2 + 2)))
    return long > _REPEATS and short < 0.8 * long
