"""Tells which of a model's outputs is the image that it is for."""

from collections.abc import Mapping

import numpy as np

_CHANNELS = (1, 3, 4)
_LONGEST = 8  # times its other side; feature maps and style vectors are longer


def as_images(output: np.ndarray) -> np.ndarray | None:
    """[n, H, W, C], from channels first, last or absent."""
    output = output[..., None] if output.ndim == 3 else output
    if output.ndim != 4:
        return None
    if output.shape[1] in _CHANNELS and output.shape[3] > max(3, output.shape[1]):
        return output.transpose(0, 2, 3, 1)
    return output if output.shape[3] in _CHANNELS else None


def ranked(outputs: Mapping[str, np.ndarray]) -> list[str]:
    """Those that could be images, the largest first. The smaller ones only serve training."""
    ranks = {}
    for name, output in outputs.items():
        if (images := as_images(output)) is not None:
            _, height, width, channels = images.shape
            is_picture = max(height, width) <= _LONGEST * min(height, width)
            ranks[name] = is_picture, output.ndim, height * width, name == "image", channels
    return sorted(ranks, key=ranks.__getitem__, reverse=True)
