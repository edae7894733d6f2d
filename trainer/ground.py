"""Tells objects on a plain background, such as digits and catalogue photographs, from the rest."""

import numpy as np

ENOUGH_IMAGES = 256
_SAME_TONE = 4  # levels; a JPEG's flat areas vary by about this much
_OTHER_TONE = 16  # levels; past a JPEG's ringing around an object
_PLAIN_SHARE = 0.5  # Fashion-MNIST has over 0.8, and photographs of scenes under 0.01
_FLAT_SHARE = 0.13  # catalogue photographs have 0.01 to 0.08, and emoji 0.2 or more from 32 px


def suits_pixels_alone(images: np.ndarray) -> bool:
    """Returns whether the images show objects on a plain background, and are not drawings.

    They are uint8 [n, H, W, C]. On such images, the recipe with feature critics drops rare shapes
    and colours. Coloured drawings keep it, since emoji are blocked without those critics.
    """
    borders = np.concatenate([images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]], 1)
    ground = np.median(borders, (0, 1)).astype(np.int16)
    if np.mean(np.abs(borders - ground).max(2) <= _SAME_TONE) <= _PLAIN_SHARE:
        return False
    return images.shape[3] == 1 or not _are_drawings(images, ground)


def _are_drawings(images: np.ndarray, ground: np.ndarray) -> bool:
    """Whether an object's neighbouring pixels often have the very same colour."""
    objects = np.abs(images - ground).max(3) > _OTHER_TONE
    pairs = objects[:, :, 1:] & objects[:, :, :-1]
    same = (images[:, :, 1:] == images[:, :, :-1]).all(3)
    return bool(same[pairs].sum() > _FLAT_SHARE * pairs.sum())
