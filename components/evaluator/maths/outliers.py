"""Finds samples that lie far outside the data, and not merely at its edge as a GAN's often do."""

import numpy as np

_TAIL = 0.01  # the share of real images that is let off as odd
_FAR = 1.25  # times the distance at which that tail begins
_FLAT = np.log(1.5)  # below the tail's contrast
_GRAINY = np.log(1.5)  # above the tail's detail


def far(distances: np.ndarray, of_real: np.ndarray) -> np.ndarray:
    """By the distance to the tenth nearest training image, which one twin cannot shorten."""
    return distances > _FAR * np.quantile(of_real, 1 - _TAIL)


def flat(contrast: np.ndarray, of_real: np.ndarray) -> np.ndarray:
    return contrast < np.quantile(of_real, _TAIL) - _FLAT


def grainy(detail: np.ndarray, of_real: np.ndarray) -> np.ndarray:
    return detail > np.quantile(of_real, 1 - _TAIL) + _GRAINY


def blurred(detail: np.ndarray, of_real: np.ndarray) -> np.ndarray:
    return detail < np.quantile(of_real, _TAIL)


def colour_excess(palette: np.ndarray, of_real: np.ndarray) -> float:
    """The share of pixels that would have to change colour to match the data's palette."""
    return float(np.abs(palette - of_real).sum() / 2)
