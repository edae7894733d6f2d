"""Finds what a set of images shares and the data does not, from a few general statistics.

Each is blind to a smooth lack of detail, which makes a model rough but not faulty.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy.fft
import scipy.ndimage

NAMES = (
    "level", "level_squared", "spectrum", "edge_rows", "edge_columns", "grid",
    "tones", "unevenness",
)  # fmt: skip
Traces = Mapping[str, np.ndarray]  # by name, means over a set's images

_AT_ONCE = 2**21  # values
_LEVELS_A_TONE = 4  # finer steps than these cannot be seen
_TONES = 256 // _LEVELS_A_TONE
_JPEG_BLOCK = 8  # px
_QUIET = 0.1  # squared levels; rounding to bytes leaves about this much at every frequency
_MORE_POWER = 1.5  # times the data's; up to here, a frequency is merely well used
_FEWEST_CYCLES = 3  # across the image; slower waves are its content
_TYPICAL_TO_MEAN = 1.78  # of an exponentially distributed power
# Brightness and two colour differences, each scaled so that their powers add up to a channel's.
_OPPONENTS = np.array(
    [[1, 1, 1], [1, 0, -1], [1, -2, 1]] / np.sqrt([[9], [6], [18]]), dtype=np.float32
)


class Excess(NamedTuple):
    """How much more of an artifact the samples have than the data, and where."""

    size: float
    where: tuple[float, ...] = ()


def sums(images: np.ndarray) -> dict[str, np.ndarray]:
    """Returns each artifact statistic, summed over uint8 images [n, H, W, C]."""
    parts = [_sums(some) for some in np.array_split(images, -(-images.size // _AT_ONCE))]
    return {name: np.sum([part[name] for part in parts], 0, np.float64) for name in NAMES}


def mean_traces(images: np.ndarray) -> Traces:
    """Returns each artifact statistic, averaged over uint8 images [n, H, W, C]."""
    return {name: total / len(images) for name, total in sums(images).items()}


def _sums(images: np.ndarray) -> dict[str, np.ndarray]:
    channels = np.ascontiguousarray(np.moveaxis(images, 3, 1))  # [n, C, H, W]
    levels = channels.astype(np.float32)
    planes = np.einsum("kc,nchw->nkhw", _OPPONENTS, levels) if levels.shape[1] == 3 else levels
    tones = _tones(channels)
    around = scipy.ndimage.convolve1d(tones, np.array([1, 2, 3, 2, 1]) / 9, mode="reflect")
    rows, columns = _edges(channels), _edges(channels.swapaxes(2, 3))
    each = {
        "level": levels,
        "level_squared": np.square(levels),
        # In logarithms: what all images share shows best in the quiet ones.
        "spectrum": np.log(_power(planes, (2, 3)) + _QUIET),
        "edge_rows": _edge_power(rows),
        "edge_columns": _edge_power(columns),
        "grid": np.stack([_on_the_grid(rows), _on_the_grid(columns)], 1),
        "tones": tones.mean(1),
        "unevenness": np.abs(tones - around).sum(2).mean(1) / 2,
    }
    return {name: values.sum(0, np.float64) for name, values in each.items()}


def _power(values: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """The variance of white noise that would be as strong, at each frequency."""
    window = np.ones(1, np.float32)
    for axis in axes:
        window = np.multiply.outer(window, np.hanning(values.shape[axis] + 2)[1:-1].astype("f"))
    waves = scipy.fft.rfftn((values - values.mean(axes, keepdims=True)) * window, axes=axes)
    return (np.square(waves.real) + np.square(waves.imag)) / np.square(window).sum()


def _edges(channels: np.ndarray) -> np.ndarray:
    """[n, H - 1]: the logarithm of the steps from each row to the next."""
    steps = np.abs(np.diff(channels.astype(np.int16, order="C"), axis=2)).sum(1, np.int16)
    logarithms = np.log1p(np.arange(255 * channels.shape[1] + 1, dtype="f") / channels.shape[1])
    return logarithms.take(steps).mean(2)  # a table is several times quicker


def _edge_power(edges: np.ndarray) -> np.ndarray:
    """[n, frequencies]: how the strength of edges swings from one row to the next."""
    return _power(edges, (1,)) if edges.shape[1] >= 3 else np.zeros((len(edges), 1))


def _on_the_grid(edges: np.ndarray) -> np.ndarray:
    """[n]: the edges between JPEG's blocks, less those in the blocks' middles.

    An upsampling pattern of 2 or 4 px falls on both alike.
    """
    between, within = (edges[:, at - 1 :: _JPEG_BLOCK] for at in (_JPEG_BLOCK, _JPEG_BLOCK // 2))
    return between.mean(1) - within.mean(1) if between.size else np.zeros(len(edges))


def _tones(channels: np.ndarray) -> np.ndarray:
    """[n, C, tones]: each channel's histogram."""
    planes = (channels // _LEVELS_A_TONE).reshape(math.prod(channels.shape[:2]), -1)
    counts = np.array([np.bincount(plane, minlength=_TONES) for plane in planes], np.float32)
    return counts.reshape(*channels.shape[:2], _TONES) / planes.shape[1]


def marks(own: Traces, real: Traces) -> np.ndarray:
    """Returns how far each place is from the data's and its surroundings, as [H, W] in levels."""

    def deviation(traces: Traces) -> np.ndarray:
        return np.sqrt(np.maximum(traces["level_squared"] - np.square(traces["level"]), 0))

    gaps = np.concatenate([own["level"] - real["level"], deviation(own) - deviation(real)])
    side = max(gaps.shape[1:])
    gaps -= scipy.ndimage.gaussian_filter(gaps, (0, side / 6, side / 6))
    squares = np.square(gaps).sum(0) / len(own["level"])
    return np.sqrt(np.maximum(scipy.ndimage.uniform_filter(squares, max(2, side // 24)), 0))


def mark(own: Traces, real: Traces) -> Excess:
    """Measures the strongest fixed mark, in levels. `where` is its row and column."""
    found = marks(own, real)
    return Excess(
        float(found.max()), tuple(map(int, np.unravel_index(found.argmax(), found.shape)))
    )


def _frequencies(traces: Traces) -> np.ndarray:
    height, width = traces["level"].shape[1:]
    return np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))


def waves(own: Traces, real: Traces) -> np.ndarray:
    """Returns the power beyond the data's, [H, W // 2 + 1], whose mean is in squared levels."""
    excess = np.exp(own["spectrum"]) - _MORE_POWER * np.exp(real["spectrum"])
    is_fine = _frequencies(own) * max(own["level"].shape[1:]) >= _FEWEST_CYCLES
    return np.maximum(excess, 0).sum(0) * is_fine


def texture(own: Traces, real: Traces) -> Excess:
    """Measures a repeating pattern or noise beyond the data's, in levels.

    `where` is the period in px, unless the power is spread as that of noise is.
    """
    excess = waves(own, real)
    strongest = np.sort(excess, None)[-max(12, excess.size // 50) :]
    is_periodic = strongest.sum() > excess.sum() / 2
    period = (float(1 / _frequencies(own).flat[excess.argmax()]),) if is_periodic else ()
    return Excess(float(np.sqrt(excess.mean() * (1 if is_periodic else _TYPICAL_TO_MEAN))), period)


def lines(own: Traces, real: Traces) -> Excess:
    """Measures by what share the edges of whole rows or columns stand out beyond the data's."""
    excesses = (own[name] - _MORE_POWER * real[name] for name in ("edge_rows", "edge_columns"))
    fine = (one[min(_FEWEST_CYCLES, len(one) - 1) :] for one in excesses)
    return Excess(max(float(np.sqrt(np.maximum(one, 0).mean())) for one in fine))


def blocks(own: Traces, real: Traces) -> Excess:
    """Measures how much stronger than the data's the edges on JPEG's grid are, as a share.

    It takes the lesser of the two directions.
    """
    return Excess(max(0.0, float(np.expm1((own["grid"] - real["grid"]).min()))))


def few_tones(own: Traces, real: Traces) -> Excess:
    """Measures how much more bunched an image's tones are than the data's.

    The figure is the extra share of its values that must move to smooth its histogram.
    """
    return Excess(max(0.0, float(own["unevenness"] - real["unevenness"])))


def pile(own: Traces, real: Traces) -> Excess:
    """Measures the share of all values, beyond the data's, on one tone. `where` is its level."""
    excess = own["tones"] - _MORE_POWER * scipy.ndimage.maximum_filter1d(real["tones"], 3)
    excess -= np.maximum(scipy.ndimage.median_filter(excess, 7, mode="mirror"), 0)
    return Excess(max(0.0, float(excess.max())), (int(excess.argmax()) * 255 / (_TONES - 1),))


MEASURES = {one.__name__: one for one in (mark, texture, lines, blocks, few_tones, pile)}
