"""A second data set that needs no download: one coloured disc, square or triangle per image."""

import numpy as np
from PIL import Image, ImageDraw

_COUNT, _SIDE, _OVERSAMPLING = 4_000, 16, 4
_COLORS = ((220, 50, 47), (38, 139, 210), (70, 160, 60), (240, 180, 20))


def images() -> np.ndarray:
    random, side, drawn = np.random.default_rng(0), _SIDE * _OVERSAMPLING, []
    for _ in range(_COUNT):
        canvas = Image.new("RGB", (side, side), "white")
        circle = (*random.uniform(0.35, 0.65, 2) * side, random.uniform(0.22, 0.35) * side)
        corners, color = int(random.choice([3, 4, 32])), _COLORS[random.integers(len(_COLORS))]
        ImageDraw.Draw(canvas).regular_polygon(circle, corners, random.uniform(0, 360), color)
        drawn.append(np.asarray(canvas.reduce(_OVERSAMPLING)))
    return np.stack(drawn)
