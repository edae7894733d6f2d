"""Drawn stand-ins for photographs and for parts on a production line, and copies of them."""

import io

import numpy as np
from PIL import Image

from tests.support import encoded


def scenes(count, seed=0, side=48):
    """Smooth, and nothing like each other."""
    coarse = np.random.default_rng(seed).integers(30, 226, (count, 6, 6, 3), np.uint8)
    return np.stack([Image.fromarray(one).resize((side, side)) for one in coarse])


def as_jpeg(images, quality=80):
    files = (io.BytesIO(encoded(one, "JPEG", quality=quality)) for one in images)
    return np.stack([np.atleast_3d(Image.open(file)) for file in files])


def noisy(images, levels=3, seed=0):
    grain = np.random.default_rng(seed).normal(0, levels, images.shape)
    return (images + grain).clip(0, 255).astype(np.uint8)


def washers(count):
    """One part in one place under one light. Each has a faint scratch of its own."""
    y, x = np.mgrid[-32:32, -32:32]
    radius = np.hypot(x, y)
    parts = np.tile(50 + 130 * (20 - radius).clip(0, 1) * (radius - 6).clip(0, 1), (count, 1, 1))
    random = np.random.default_rng(0)
    for part in parts:
        ends = random.uniform(16, 48, (2, 2))
        part[tuple(np.linspace(*ends, 40).astype(int).T)] -= 45
    return noisy(parts[..., None])


def saved(path, *sets):
    np.save(path, np.concatenate(sets))
    return path
