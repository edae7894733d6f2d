"""Decodes, measures and shrinks one image."""

import hashlib

import numpy as np
from PIL import Image

from components.ingest import decode
from components.ingest.index import Row
from components.ingest.sources.base import Item, has_image_suffix

_MEASURED_SIDE = 32

Outcome = tuple[Row, np.ndarray | None]


def prepare(item: Item, side: int) -> Outcome:
    expected = item.declared_image or has_image_suffix(item.name)
    if item.content is None:
        return Row.skipped(item, item.problem, expected and "link" not in item.problem), None
    try:
        if isinstance(item.content, bytes):
            image, (width, height) = decode.decode(item.content)
        else:
            image, (width, height) = decode.from_array(item.content)
    except decode.Unreadable as error:
        unreadable = expected or not isinstance(error, decode.NotAnImage)
        return Row.skipped(item, str(error), unreadable), None

    # Of pixels, not bytes: retagging a photo must not move it to the other split.
    content = hashlib.sha256(f"{width}x{height}".encode())
    content.update(image.convert("RGB").tobytes())
    small = image.reduce(max(1, min(image.size) // _MEASURED_SIDE))
    measured = np.atleast_3d(np.asarray(small))
    row = Row(
        item.name,
        item.label,
        content_hash=content.hexdigest()[:32],
        width=width,
        height=height,
        brightness=round(float(measured.mean()) / 255, 4),
        colourfulness=round(float(np.ptp(measured, axis=2).mean()) / 255, 4),
    )
    return row, np.atleast_3d(np.asarray(_shrink(image, side)))


def _shrink(image: Image.Image, side: int) -> Image.Image:
    """Leaves twice the pixels that the final resize needs, so two resizes look like one."""
    scale = 2 * side / min(image.size)
    if scale > 0.5:
        return image
    size = (round(image.width * scale), round(image.height * scale))
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
