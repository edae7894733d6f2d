"""Tells from an array's shape whether it is one image, many, or none."""

from typing import Any, NamedTuple

import numpy as np

_MOST_CHANNELS = 4


class Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    can_seek: bool = True  # a row can be reached without reading those before it

    @property
    def has_numbers(self) -> bool:
        return self.dtype.kind in "buif" and 0 not in self.shape

    @property
    def element(self) -> Any:
        """What h5py's values of varying length are made of."""
        return dict(self.dtype.metadata or {}).get("vlen")


def is_one_image(header: Header, among_others: bool) -> bool:
    """Alone, [3, H, W] is three grey images and [H, W] a table. Among many like it, an image."""
    shape = header.shape
    if not header.has_numbers:
        return False
    if len(shape) == 3 and shape[2] <= _MOST_CHANNELS < min(shape[:2]):
        return True
    if len(shape) == 2:
        return among_others and min(shape) >= 8 and max(shape) <= 4 * min(shape)
    return among_others and is_stack(header) and shape[0] in ((1, 3, 4), (1,))[len(shape) - 3]


def is_stack(header: Header) -> bool:
    shape = header.shape
    is_coloured = len(shape) == 4 and min(shape[1], shape[3]) <= _MOST_CHANNELS
    return header.has_numbers and (len(shape) == 3 or is_coloured)


def doubt(shape: tuple[int, ...]) -> str:
    """Images are far more often square than exactly as tall as they are many."""
    if len(shape) != 3 or not shape[0] == shape[1] != shape[2]:
        return ""
    return (
        f"An array of shape {list(shape)} is read as {shape[0]} images of {shape[2]}×{shape[1]}. "
        "If its last axis counts images or bands, save it with that axis first"
    )


def as_image(array: np.ndarray) -> np.ndarray:
    """To [H, W, C]."""
    if array.ndim == 4:
        array = array[0]
    if array.ndim == 2:
        return array[..., None]
    return array.transpose(1, 2, 0) if array.shape[2] > _MOST_CHANNELS else array
