"""Thumbnails, their perceptual hashes, and how far two thumbnails differ."""

import functools
import hashlib
from typing import NamedTuple

import numpy as np
import scipy.ndimage
from PIL import Image

HASH_BYTES = 32
HASH_UNIT = 32 * HASH_BYTES**0.5  # a hash's usual length; unrelated ones are 1.2 of it apart
_FINE, _COARSE, _COLOR_SIDE = 32, 16, 4
_FLAT = 2  # levels of contrast, below which there is no picture to recognise
_MOST_GAIN = 2  # that an edit gives contrast or saturation


class Thumbnails(NamedTuple):
    """Small grey and colour versions of images, by which they are compared."""

    grey: np.ndarray  # uint8 [n, 32, 32]
    color: np.ndarray  # uint8 [n, 4, 4, 3]


class Difference(NamedTuple):
    """How each pair differs, once matched in tone and turned or mirrored to fit."""

    overall: np.ndarray  # as a share of their contrast
    detail: np.ndarray  # likewise, without the broad shapes that look-alikes share
    local: np.ndarray  # in levels, where they differ most
    color: np.ndarray  # in levels; 0 if one is grey


def thumbnails(images: list[np.ndarray]) -> Thumbnails:
    """Shrinks uint8 images [H, W, C] to their grey and colour thumbnails."""
    grey, color = [], []
    for pixels in images:
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        # At least halved, which averages out the noise of sensors and of compression.
        side = min(_FINE, max(1, min(image.size) // 2))
        small = image.resize((side, side), Image.Resampling.BILINEAR)
        grey.append(np.asarray(small.convert("L").resize((_FINE,) * 2, Image.Resampling.BICUBIC)))
        patches = small.resize((_COLOR_SIDE,) * 2, Image.Resampling.BOX)
        color.append(np.asarray(patches.convert("RGB")))
    return Thumbnails(np.stack(grey), np.stack(color))


def _centred(grey: np.ndarray) -> np.ndarray:
    return grey - grey.mean((1, 2), np.float32, keepdims=True)


def _coarse(fine: np.ndarray) -> np.ndarray:
    return (fine[:, ::2, ::2] + fine[:, 1::2, ::2] + fine[:, ::2, 1::2] + fine[:, 1::2, 1::2]) / 4


def _rms(planes: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("nyx,nyx->n", planes, planes) / (planes.shape[1] * planes.shape[2]))


@functools.cache
def _directions() -> np.ndarray:
    """Random signs. Models store hashes, and NumPy's generators may change between releases."""
    count = HASH_BYTES * _COARSE**2 // 2
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b"wgan").digest(count // 8), np.uint8))
    return (bits.reshape(-1, HASH_BYTES) * np.float32(2) - 1) / np.float32(_COARSE**2 / 2) ** 0.5


def hashes(grey: np.ndarray) -> np.ndarray:
    """Returns perceptual hashes of grey thumbnails, as int8 [n, 32].

    They are random projections, which keep distances, and so an image's outline. Brightness,
    contrast and mirroring leave them as they are. A flat image's are zero.
    """
    planes = _coarse(_centred(grey))
    contrast = _rms(planes)[:, None, None]
    planes *= (contrast >= _FLAT) / np.maximum(contrast, _FLAT)
    left, right = planes[:, :, : _COARSE // 2], planes[:, :, : _COARSE // 2 - 1 : -1]
    even, odd = (one.reshape(len(grey), -1) / 2**0.5 for one in (left + right, left - right))
    first, second = np.split(_directions(), 2, axis=1)
    projections = np.concatenate([even @ first, np.abs(odd @ second)], 1)
    return np.rint(32 * projections).clip(-127, 127).astype(np.int8)


def turned_hashes(grey: np.ndarray) -> np.ndarray:
    """Returns the hashes of each quarter turn, as int8 [n, 4, 32].

    With mirroring, these cover vertical flips too.
    """
    return np.stack([hashes(np.rot90(grey, turns, (1, 2))) for turns in range(4)], 1)


def _poses(images: np.ndarray) -> np.ndarray:
    """[8, n, side, side, ...]: each quarter turn, and its mirror image."""
    turned = [np.rot90(images, turns, (1, 2)) for turns in range(4)]
    return np.stack([*turned, *(one[:, :, ::-1] for one in turned)])


def difference(one: Thumbnails, other: Thumbnails) -> Difference:
    """Measures how each pair of thumbnails differs, in the turn or mirroring that fits best."""
    a, poses = _centred(one.grey), _poses(_centred(other.grey))
    best = np.einsum("nyx,pnyx->pn", a, poses).argmax(0), np.arange(len(a))
    b = poses[best]
    coarse = _coarse(a), _coarse(b)
    detail = (one - scipy.ndimage.uniform_filter(one, (1, 3, 3)) for one in coarse)

    colors = _poses(other.color)[best]
    tint, other_tint = (
        (rgb - rgb.mean(3, np.float32, keepdims=True)).reshape(len(rgb), -1, 3)
        for rgb in (one.color, colors)
    )
    have_color = np.minimum(_rms(tint), _rms(other_tint)) > 1
    return Difference(
        _share_unexplained(*coarse),
        _share_unexplained(*detail),
        np.abs(_unexplained(a, b)).max((1, 2)),
        np.abs(_unexplained(tint, other_tint)).max((1, 2)) * have_color,
    )


def _share_unexplained(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _rms(_unexplained(a, b)) / np.sqrt(_rms(a) * _rms(b) + 1e-6)


def _unexplained(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Their difference once they meet halfway in strength."""
    gain = ((_rms(a) + 1e-3) / (_rms(b) + 1e-3)).clip(1 / _MOST_GAIN, _MOST_GAIN)
    half = np.sqrt(gain)[:, None, None]
    return a / half - b * half
