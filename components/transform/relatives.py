"""Finds out whether held-out images have close relatives in training, though no copies.

Neighbouring slices, frames and overlapping patches match in some part far better than any other
image does. Images that only look alike match several others about equally well.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import scipy.ndimage

from components import beam_jobs
from components.ingest.index import Row
from components.io import deletion, image_records, storage
from components.io.arrays import read_arrays, write_arrays
from components.settings import MIN_HELD_OUT, BeamSettings
from components.transform import split
from components.transform.dataset import Dataset
from components.transform.near_duplicates import likeness
from trainer.common.names import private

_HELD_OUT, _TRAINING = 200, 4_000  # images that are looked at
_SIDE, _STEP = 16, 2  # px, of a window on a thumbnail of 32
_CORNERS = (0, 0), (0, 16), (16, 0), (16, 16), (8, 8)
_FLAT = 4  # levels of contrast, below which a window matches anything
_RANK = 20  # past the relatives that one image has
_CLOSE = 0.35  # of the distance to that other
_MANY = 0.25  # of the held-out images
_AT_ONCE = 500


def _windows(grey: np.ndarray, corners: Sequence[tuple[int, int]]) -> np.ndarray:
    """[n, corners, 64], each of length 1, or 0 where it is flat."""
    smooth = scipy.ndimage.gaussian_filter(grey.astype(np.float32), (0, 0.8, 0.8))
    cut = [smooth[:, y : y + _SIDE : _STEP, x : x + _SIDE : _STEP] for y, x in corners]
    windows = np.stack(cut, 1).reshape(len(grey), len(corners), -1)
    windows -= windows.mean(2, keepdims=True)
    lengths = np.linalg.norm(windows, axis=2, keepdims=True)
    return windows / np.where(lengths > _FLAT * _SIDE / _STEP, lengths, np.inf)


def closeness(queries: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns how closely each thumbnail matches a known one in some part, and which one.

    The figure is the distance to the nearest over that to the twentieth nearest.
    """
    asked = _windows(queries, _CORNERS).reshape(-1, (_SIDE // _STEP) ** 2)
    places = [(y, x) for y in range(0, _SIDE + 1, _STEP) for x in range(0, _SIDE + 1, _STEP)]
    best = []
    for start in range(0, len(known), _AT_ONCE):
        windows = _windows(known[start : start + _AT_ONCE], places).swapaxes(0, 1)
        best.append(functools.reduce(np.maximum, (asked @ one.T for one in windows)))
    distances = np.sqrt(np.maximum(2 - 2 * np.hstack(best), 0)) + 0.02
    ratios = distances.min(1) / np.sort(distances, 1)[:, min(_RANK, len(known)) - 1]
    corner = np.arange(len(queries)), ratios.reshape(len(queries), -1).argmin(1)
    return ratios.reshape(len(queries), -1)[corner], distances.argmin(1).reshape(-1, len(_CORNERS))[
        corner
    ]


def warnings(dataset: Dataset, beam: BeamSettings) -> list[str]:
    """Returns a warning if many held-out images have a close relative in training."""
    held_out = split.distinct(dataset.used(split.HELD_OUT))
    training = split.distinct(dataset.used(split.TRAIN))
    if min(len(held_out), len(training)) < MIN_HELD_OUT:
        return []
    # Of a large set, one stretch of names: relatives are mostly stored together.
    if len(training) > _TRAINING:
        training = sorted(training)[:_TRAINING]
        among = [row for row in held_out if row.name < training[-1].name]
        held_out = among if len(among) >= MIN_HELD_OUT else held_out
    held_out = sorted(held_out, key=lambda row: row.content_hash[::-1])[:_HELD_OUT]
    with deletion.scratch(storage.join(dataset.folder, "scratch")) as scratch:
        path = storage.join(scratch, "parts", "00000.npz")
        beam_jobs.run_each(
            beam, "Relatives", _measure, [(dataset.folder, held_out, training, path)]
        )
        found = read_arrays(path)
    if (share := np.mean(found["ratios"] < _CLOSE)) < _MANY:
        return []
    closest = found["ratios"].argmin()
    pair = held_out[closest].name, training[found["places"][closest]].name
    return [
        f"{share:.0%} of the held-out images have a close relative in training, such as "
        f"{private(pair[0])} and {private(pair[1])}, as slices, frames and overlapping patches do. "
        "They are then not new, and flatter every figure. Say what they share with data.group."
    ]


def _measure(job: tuple[str, list[Row], list[Row], str]) -> None:
    folder, held_out, training, path = job
    wanted: dict[str, list[Row]] = defaultdict(list)
    for row in (*held_out, *training):
        wanted[row.chunk].append(row)
    grey: dict[Row, np.ndarray] = {}
    for chunk, rows in wanted.items():
        images = [one.pixels for one in image_records.read(storage.join(folder, chunk))]
        thumbnails = likeness.thumbnails([images[row.position] for row in rows])
        grey |= zip(rows, thumbnails.grey, strict=True)
    ratios, places = closeness(*(np.stack([grey[row] for row in some]) for some in job[1:3]))
    write_arrays(path, {"ratios": ratios, "places": places})
