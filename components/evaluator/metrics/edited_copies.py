"""Distances to known images, after the shift, crop, mirroring and tone that suit each pair best.

A grid of edits finds the likeliest pairs, and their tangent distance (Simard et al. 1993) covers
the edits in between. Only brightness counts, so a change of colours hides nothing.
"""

import itertools
from dataclasses import dataclass

import numpy as np

_CELLS = 8  # along a window's side
_WINDOW = 0.68  # of a known image's side: the middle, which a shift or a crop leaves
_SHIFTS = np.linspace(-1 / 8, 1 / 8, 5)  # of the side
_EDITS = np.array(list(itertools.product((1, 1.12, 1.25), _SHIFTS, _SHIFTS)))  # zoom, down, right
_NUDGES = np.vstack([np.zeros(3), np.diag([0.04, 0.02, 0.02])])
_FLAT = 2  # levels; a window with less contrast than this matches nothing
_SHORTLIST = 40


@dataclass(frozen=True)
class Shortlist:
    """Each image's most similar known images. Shortlists add up over blocks of known images."""

    likeness: np.ndarray  # [n, at most 40], at the best edit of the grid
    distances: np.ndarray  # in hundredths of the known image's contrast

    def __add__(self, other: "Shortlist") -> "Shortlist":
        likeness = np.hstack([self.likeness, other.likeness])
        distances = np.hstack([self.distances, other.distances])
        kept = np.argsort(-likeness, axis=1)[:, :_SHORTLIST]
        return Shortlist(*(np.take_along_axis(one, kept, 1) for one in (likeness, distances)))

    def nearest(self, count: int) -> np.ndarray:
        """Returns each image's least distances, rising, as [n, at most count]."""
        return np.sort(self.distances, axis=1)[:, :count]


def shortlist(
    known: np.ndarray, thumbnails: np.ndarray, excluded: np.ndarray | None = None
) -> Shortlist:
    """Returns each thumbnail's most similar known images, allowing for edits.

    Both sets are uint8 [n, H, W, C]. `excluded` is [n, known], for the pairs to pass over.
    """
    excluded = np.zeros((len(thumbnails), len(known)), bool) if excluded is None else excluded
    # With the images last, each window is two large matrix products and not many small ones.
    theirs, own = (one.mean(3, np.float32).transpose(1, 2, 0).copy() for one in (known, thumbnails))
    middles = _windows(theirs, 1, 0, 0).T.copy()
    edits = list(itertools.product((own, own[:, ::-1].copy()), _EDITS, _NUDGES))
    edited = np.empty((len(thumbnails), len(edits), _CELLS**2), np.float32)
    for number, (images, edit, nudge) in enumerate(edits):
        edited[:, number] = _windows(images, *(edit + nudge)).T
    edited = edited.reshape(len(edited), -1, len(_NUDGES), _CELLS**2)
    rows = (_of_one(own, middles, out) for own, out in zip(edited, excluded, strict=True))
    return Shortlist(*map(np.stack, zip(*rows, strict=True)))


def _of_one(
    windows: np.ndarray, middles: np.ndarray, excluded: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`windows` is [edits, nudges, cells²], and `middles` is [known, cells²]."""
    likeness = windows[:, 0] @ middles.T
    best = np.maximum(likeness.max(0), -likeness.min(0))  # a negative is a copy too
    best[excluded] = -1
    count = min(_SHORTLIST, len(best))
    chosen = np.argpartition(-best, count - 1)[:count]
    spans = windows[np.abs(likeness[:, chosen]).argmax(0)].astype(np.float64)
    dots = spans @ middles[chosen, :, None]
    grams = spans @ spans.swapaxes(1, 2) + 1e-6 * np.eye(len(_NUDGES))
    explained = (dots * np.linalg.solve(grams, dots)).sum((1, 2))
    return best[chosen], 100 * np.sqrt(np.maximum(1 - explained * ~excluded[chosen], 0))


def _windows(brightness: np.ndarray, zoom: float, down: float, right: float) -> np.ndarray:
    """From [H, W, n] to [cells², n], each centred and at most of length 1."""
    rows, columns = (
        _weights(size, 0.5 + shift, _WINDOW * zoom)
        for size, shift in zip(brightness.shape[:2], (down, right), strict=True)
    )
    cells = (columns @ np.tensordot(rows, brightness, 1)).reshape(_CELLS**2, -1)
    cells -= cells.mean(0)
    return cells / np.maximum(np.linalg.norm(cells, axis=0), _FLAT * _CELLS)


def _weights(size: int, centre: float, span: float) -> np.ndarray:
    """[cells, size]: smooth, so that a window still matches one that lies half a shift away."""
    middles = centre + span * ((np.arange(_CELLS) + 0.5) / _CELLS - 0.5)
    gaps = (np.arange(size) + 0.5) / size - middles[:, None]
    weights = np.exp(-0.5 * np.square(gaps / max(0.5 * span / _CELLS, 0.5 / size)))
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)
