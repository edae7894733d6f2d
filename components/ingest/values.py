"""Which values mean black and white in arrays and deep images: one scale for the collection."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from trainer.common.errors import InputError

Range = tuple[float, float]
Ranges = Mapping[str, Range]  # by kind of number

_BYTES, _SHORTS, _INTEGERS, _FLOATS = "bytes", "16-bit values", "integers", "floats"
USUAL: Ranges = {_BYTES: (0, 255), _SHORTS: (0, 65_535), _INTEGERS: (0, 255), _FLOATS: (0, 1)}
_WHITES = (255, 1023, 4095, 65_535, 2**31 - 1)
_OVERSHOOT = 0.25  # of a range; resampling, or a generator with no tanh, goes this far past it
_DIMMEST_WHITE = 16  # floats that stay below it are not from 0 to 255
_SET_IT = "Set data.range to the values that mean black and white"


class Extent(NamedTuple):
    """The kind of number in one image, and its least and greatest value."""

    kind: str
    least: float
    most: float


def extent(values: np.ndarray) -> Extent:
    """Returns an array's kind of number, and its least and greatest finite value."""
    if values.dtype.kind == "f":
        kind, values = _FLOATS, values[np.isfinite(values)]
    elif values.dtype == np.uint8:
        kind = _BYTES
    else:
        kind = _SHORTS if values.dtype.itemsize == 2 else _INTEGERS
    return Extent(kind, *((float(values.min()), float(values.max())) if values.size else (0, 0)))


def to_bytes(values: np.ndarray, scale: Range) -> np.ndarray:
    """Scales values from (black, white) to uint8, clipping any outside that range.

    The order of these operations decides the rounding, and so an image's hash and split.
    """
    black, white = scale
    if values.dtype == np.uint8 and scale == (0, 255):
        return values
    exact: Any = np.float64 if white > 2**24 else np.float32
    shifted = np.clip(np.nan_to_num(values.astype(exact)), black, white) - exact(black)
    return np.rint(shifted * np.float32(255 / (white - black))).astype(np.uint8)


def first_guess(setting: Range | str, last_run: Ranges) -> Ranges:
    """Returns the ranges to try first: the setting's, else the last run's, else the usual ones."""
    given = (
        {} if isinstance(setting, str) else dict.fromkeys((_SHORTS, _INTEGERS, _FLOATS), setting)
    )
    return {**USUAL, **last_run, **given}


def decide(kind: str, extents: np.ndarray, setting: Range | str, path: str) -> tuple[Range, str]:
    """Returns the values of black and white for one kind of number, and a warning or "".

    `extents` is each image's least and most, as [n, 2].
    """
    least, most = extents[:, 0].min(), extents[:, 1].max()
    seen = f"The {kind} in {path} go from {least:,.6g} to {most:,.6g}"
    # 8-bit samples may be judged against deep images, under the same settings.
    if not isinstance(setting, str) and (kind != _BYTES or most <= setting[1] <= 255):
        scale, is_unusual = setting, False
    elif kind == _BYTES:
        scale, is_unusual = ((0, 1), True) if most == 1 else ((0, 255), False)
    elif fitting := _fitting(kind, extents):
        scale = fitting
        is_unusual = scale[1] in (1023, 4095) or (kind == _SHORTS and scale[1] != 65_535)
    else:
        raise InputError(f"{seen}, which is no usual range. {_SET_IT}, such as [0, 4095].")

    black, span = scale[0], scale[1] - scale[0]
    dark = np.mean(extents[:, 1] < black + span / 8)
    if scale != (0, 255) or kind != _BYTES:
        read = f"{seen}, and are read as {described(scale)}"
        if dark >= 0.25 or most <= black + span / 4:
            return scale, f"{read}, which leaves many images nearly black. {_SET_IT}."
        is_clipped = max(black - least, most - scale[1]) > span / 20 and isinstance(setting, str)
        if is_unusual or is_clipped:
            return scale, f"{read}{' and clipped' * bool(is_clipped)}. {_SET_IT}, if that is wrong."
    return scale, ""


def _fitting(kind: str, extents: np.ndarray) -> Range | None:
    if kind == _FLOATS:  # a few images with a stray value do not decide for all
        low, high = np.quantile(extents[:, 0], 0.1), np.quantile(extents[:, 1], 0.9)
        over = _OVERSHOOT
    else:
        low, high, over = extents[:, 0].min(), extents[:, 1].max(), 0
    scales: list[Range] = [(0, 1), (-1, 1)]
    if kind != _FLOATS or high > _DIMMEST_WHITE:
        scales += [(0, white) for white in _WHITES if high <= white * (1 + over)][:1]
    for black, white in scales:
        span = white - black
        if black - _OVERSHOOT * span <= low and high <= white + over * span:
            return black, white
    return None


def described(scale: Range) -> str:
    return f"{scale[0]:,.10g} to {scale[1]:,.10g}"
