"""The kernel inception distance (Bińkowski et al. 2018), as each example's part in it."""

import numpy as np


def kernel(dots: np.ndarray, features: int) -> np.ndarray:
    """Computes (x·y / features + 1)³ in place, from float32 dot products."""
    dots /= np.float32(features)
    dots += 1
    dots *= np.square(dots)
    return dots


def terms(within: np.ndarray, across: np.ndarray, own_count: int, other_count: int) -> np.ndarray:
    """Returns each row's part in KID, from its kernel sums over its own set and over the other.

    KID is the mean of this over the real rows plus its mean over the fake rows.
    """
    return within / (own_count - 1) - across / other_count
