"""Which of a generator's output values mean black and white."""

import numpy as np
from PIL import Image

from components.ingest import background
from components.ingest.values import Range, to_bytes

_USUAL: tuple[Range, ...] = ((0, 1), (-1, 1), (0, 255))
_OVERSHOOT, _STRAYS = 0.25, 0.05  # a range may leave out this share of values by this much of it
_BLACK = 4  # levels of 255
_QUANTILES = np.linspace(0, 1, 1_001)[1:-1]


def plausible(values: np.ndarray) -> list[Range]:
    """Returns the usual ranges that hold nearly all values, narrowest first, or else all three."""

    def strays(low: float, high: float) -> float:
        return float(np.mean(abs(values - (low + high) / 2) > (0.5 + _OVERSHOOT) * (high - low)))

    fitting = [one for one in _USUAL if strays(*one) <= _STRAYS] or list(_USUAL)
    # Under 0 to 255 any other output is black, which dark data would take for a match.
    return [one for one in fitting if one[1] == 1 or values.max() > _BLACK] or [(-1, 1)]


def as_shown(values: np.ndarray, ends: Range, on: str) -> np.ndarray:
    """Converts output in the range `ends` to uint8 pixels.

    A fourth channel is alpha, in the same range, and is laid `on` that background.
    """
    pixels = to_bytes(values, ends)
    if pixels.shape[-1] != 4:
        return pixels
    image = Image.fromarray(pixels.reshape(1, -1, 4))
    laid = background.lay(image.convert("RGB"), image.getchannel("A"), on)
    return np.asarray(laid).reshape(*pixels.shape[:-1], 3)


def likeliest(values: np.ndarray, real: np.ndarray, on: str = background.USUAL) -> Range:
    """Returns the range under which the values' levels are most like those of real uint8 images.

    Extremes cannot tell: a sound model may overshoot, have one bright pixel, or draw pale images.
    """
    wanted = np.quantile(real, _QUANTILES)

    def gap(ends: Range) -> float:
        return float(np.abs(np.quantile(as_shown(values, ends, on), _QUANTILES) - wanted).mean())

    return min(plausible(values), key=gap)
