"""Which neighbours are near copies. How alike they must be depends on what else is around.

Trousers, or parts on a production line, are closer to each other than a photograph is to its own
edit. So among look-alikes, a copy may differ by little more than noise.
"""

from typing import NamedTuple

import numpy as np

from components.transform.near_copies.likeness import Difference
from components.transform.near_copies.search import Neighbours

# Distances between hashes, and overall differences: both are shares of an image's contrast.
_CLOSE, _FAR = 0.12, 0.35
_ROUNDING = 0.008  # of a hash's bytes, within which nothing stands out
_EMPTY = 0.4  # an image has no look-alikes if its last neighbour is this far
_GAP = 0.5  # a copy's distance, over that of the neighbours beyond it
_WIDE_GAP = 1 / 3  # which allows for a camera that has moved a little
_DETAIL, _MOVED_DETAIL = 0.35, 0.75
_CHECKED = 5  # of an image's close neighbours; the others are reached through them
# Local differences, in levels.
_NOISE, _COMPRESSION = 6, 16
_TINT = 24
# A picture with this many images, and this share of a class or of all, is what the data looks like.
_CROWDS = (20, 1 / 2), (50, 1 / 10)


class Suspects(NamedTuple):
    pairs: np.ndarray  # [n, 2]
    before_gap: np.ndarray  # the next neighbours are much further
    gap: np.ndarray  # its distance over the last neighbour's; 1 among look-alikes

    @property
    def stand_out(self) -> np.ndarray:
        """Which pairs are much closer than their other neighbours, and not merely close."""
        return self.before_gap | (self.gap < _GAP)

    def some(self, which: np.ndarray | slice) -> "Suspects":
        return Suspects(*(column[which] for column in self))


def _surroundings(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`before_gap` and `gap`, for each neighbour."""
    distances = distances.clip(_ROUNDING, 1)
    last = distances[:, -1:]
    is_gap = distances < _GAP * np.concatenate([distances[:, 1:], last], 1)
    before_gap = np.logical_or.accumulate((is_gap & (distances < _CLOSE))[:, ::-1], 1)[:, ::-1]
    return before_gap, np.where(
        (last > _EMPTY) & (distances < _FAR), distances / last.clip(_EMPTY), 1
    )


def suspects(found: Neighbours) -> Suspects:
    """From a search of hashes among themselves, in which each finds itself first."""
    distances, places = found.distances[:, 1:], found.places[:, 1:]
    own = np.arange(len(places))[:, None]
    places = np.where(places == own, found.places[:, :1], places)  # unless another is equal
    before_gap, gap = _surroundings(distances)
    is_close = (distances < _CLOSE) & (np.arange(places.shape[1]) < _CHECKED)
    rows, columns = np.nonzero((is_close | before_gap | (gap < _GAP)) & np.isfinite(distances))
    pairs = np.stack([rows, places[rows, columns]], 1)
    return Suspects(pairs, before_gap[rows, columns], gap[rows, columns])


def confirmed(suspected: Suspects, difference: Difference) -> np.ndarray:
    overall, detail, local, color = difference
    allowed = np.where(suspected.before_gap, _COMPRESSION, _NOISE)
    is_same = (overall < _CLOSE) & (local < allowed) & (color < allowed)
    has_same_detail = detail < np.where(suspected.gap < _WIDE_GAP, _MOVED_DETAIL, _DETAIL)
    is_edit = (suspected.gap < _GAP) & (overall < _FAR) & has_same_detail & (color < _TINT)
    return is_same | is_edit


def crowded(leaders: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which images were merged only because they all look alike, as parts under one camera do."""
    (least, of_class), (least_of_all, of_all) = _CROWDS
    pairs = leaders * (labels.max() + 1) + labels
    _, pair, together = np.unique(pairs, return_inverse=True, return_counts=True)
    fills_class = (together[pair] >= least) & (
        together[pair] > of_class * np.bincount(labels)[labels]
    )
    sizes = np.bincount(leaders)[leaders]
    is_large = (sizes >= least_of_all) & (sizes > of_all * len(leaders))
    return np.isin(leaders, leaders[fills_class | is_large])
