"""Chooses the images' common shape, and brings each image to it."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from components.ingest import background
from components.ingest.index import GREY, Row
from components.settings import AUTO_SIDE, DataSettings
from trainer.common.pictures import ImageShape

_SMALLEST_USUAL_SIDE = 16
_MOST_CROPPED = 0.5  # of an image
_ALIKE = 0.13  # in the logarithm of proportions: 3:2 is like 4:3


def choose_shape(rows: Sequence[Row], settings: DataSettings) -> ImageShape:
    """Returns the height, width and channels to train at, from the settings or else the images."""
    sizes = {(row.height, row.width) for row in rows}
    height, width = settings.sides or (AUTO_SIDE, AUTO_SIDE)
    if settings.size == "auto" and len(sizes) == 1 and max(max(sizes)) <= AUTO_SIDE:
        ((height, width),) = sizes
    elif settings.size == "auto" and _cropped_away(rows, 1, settings) > _MOST_CROPPED:
        height, width = usual_proportions(rows) or (height, width)
    is_grey = all(row.colourfulness < GREY for row in rows)
    grey = settings.color == "gray" or (settings.color == "auto" and is_grey)
    return height, width, 1 if grey else 3


def usual_proportions(rows: Sequence[Row]) -> tuple[int, int] | None:
    """Returns a height and width to suggest where most images are oblong in one way, or None."""
    sides = np.array([(row.height, row.width) for row in rows])
    ratios = np.log(sides[:, 1] / sides[:, 0])
    ratio = np.median(ratios)
    if abs(ratio) < _ALIKE or np.mean(np.abs(ratios - ratio) < _ALIKE) < 2 / 3:
        return None
    stretch = np.exp(abs(ratio))
    short = min(AUTO_SIDE, np.median(sides.min(1)), 256 / stretch)
    short, long = (
        max(_SMALLEST_USUAL_SIDE, 4 * round(one / 4)) for one in (short, short * stretch)
    )
    return (short, long) if ratio > 0 else (long, short)


def _cropped_away(rows: Sequence[Row], proportions: float, settings: DataSettings) -> float:
    """The share of the usual image that is cut off, for a shape of that width over height."""
    ratios = np.log([row.width / row.height / proportions for row in rows])
    return float(1 - np.exp(-np.median(np.abs(ratios)))) if settings.fit == "crop" else 0


def on_shape(shape: ImageShape, rows: Sequence[Row], settings: DataSettings) -> list[str]:
    """Returns a warning if the shape is very small, or crops most of the usual image away.

    `auto` keeps any size, and a very small one is more often a mistake than meant.
    """
    height, width, _ = shape
    if min(height, width) < _SMALLEST_USUAL_SIDE:
        return [f"The images are only {width}×{height} px, and stay so unless data.size is set."]
    if (lost := _cropped_away(rows, width / height, settings)) > _MOST_CROPPED:
        return [
            f"To make {width}×{height} px, {lost:.0%} of the usual image is cut off. To keep it, "
            "set data.size to the images' proportions, or data.fit to pad, stretch or tiles."
        ]
    return []


def fit(pixels: np.ndarray, shape: ImageShape, how: str, on: str = background.USUAL) -> np.ndarray:
    """Crops, pads or stretches uint8 [h, w, c] to `shape`, antialiased.

    Padding has the colour of the background `on`, like transparency.
    """
    if pixels.shape == shape:
        return pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image = image.convert("L" if shape[2] == 1 else "RGB")
    size, method = (shape[1], shape[0]), Image.Resampling.LANCZOS
    if how in ("crop", "tiles"):  # a tile has its size already
        image = ImageOps.fit(image, size, method)
    elif how == "stretch":
        image = image.resize(size, method)
    else:
        scale = min(size[0] / image.width, size[1] / image.height)
        inner = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        canvas = Image.new(image.mode, size, (background.LEVELS[on],) * shape[2])
        corner = (size[0] - inner[0]) // 2, (size[1] - inner[1]) // 2
        canvas.paste(image.resize(inner, method), corner)
        image = canvas
    return np.atleast_3d(np.asarray(image))
