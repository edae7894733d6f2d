"""Tells grey objects on a plain ground, such as digits and catalogue cut-outs, from the rest."""

import numpy as np

ENOUGH_IMAGES = 256
_SAME_TONE = 4  # levels; a JPEG's flat areas vary by about this much
_PLAIN_SHARE = 0.5  # Fashion-MNIST has over 0.8, and photographs of scenes under 0.01


def is_plain(images: np.ndarray) -> bool:
    """Whether most of the borders of uint8 [n, H, W, 1] images have one tone."""
    borders = np.concatenate([images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]], 1)
    share = np.mean(np.abs(borders - np.median(borders)) <= _SAME_TONE)
    return bool(share > _PLAIN_SHARE)
