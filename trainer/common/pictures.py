"""Images for people to look at."""

import io
import math

import numpy as np
from PIL import Image

ImageShape = tuple[int, int, int]  # height, width, channels


def grid(images: np.ndarray, columns: int | None = None) -> np.ndarray:
    """Tiles uint8 [n, H, W, C] into one image, with a grey line between tiles."""
    count, height, width, channels = images.shape
    columns = columns or math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    tiles = np.full((rows * columns, height + 1, width + 1, channels), 128, np.uint8)
    tiles[:count, :height, :width] = images
    tiled = tiles.reshape(rows, columns, height + 1, width + 1, channels).swapaxes(1, 2)
    return tiled.reshape(rows * (height + 1), columns * (width + 1), channels)[:-1, :-1]


def png(image: np.ndarray) -> bytes:
    """Encodes a uint8 image [H, W, C] as a PNG."""
    buffer = io.BytesIO()
    Image.fromarray(image[..., 0] if image.shape[2] == 1 else image).save(buffer, "PNG")
    return buffer.getvalue()
