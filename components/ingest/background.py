"""The background that transparent images are laid on: one for the collection, on which it shows."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

from components.ingest.index import Row
from trainer.common.names import private

LEVELS = {"white": 255, "black": 0, "grey": 128}  # in order of preference
USUAL = "white"
_SEEN = 32  # levels between a pixel and the background
_SHOWING = 0.02  # of an image's shape, that must stand out
_CLEAR = 0.1  # of an image; with less transparency than this, the background hardly matters
_STRAYS = 0.02  # of the images, which may be lost without changing the pixels of all the others
_MEASURED_SIDE = 128


def lay(image: Image.Image, alpha: Image.Image, ground: str) -> Image.Image:
    """Returns the image composited onto a plain background of that colour."""
    level = (LEVELS[ground],) * len(image.getbands())
    return Image.composite(image, Image.new(image.mode, image.size, level), alpha)


def lost_on(image: Image.Image, alpha: Image.Image) -> str | None:
    """Returns the background that would hide the image's shape, or "", or None if it is opaque."""
    if alpha.getextrema()[0] == 255:
        return None
    step = max(1, min(image.size) // _MEASURED_SIDE)
    weights = np.asarray(alpha)[::step, ::step] / 255
    if not 0 < weights.mean() < 1 - _CLEAR:
        return ""
    pixels = np.atleast_3d(np.asarray(image))[::step, ::step].astype(np.int16)
    for ground, level in LEVELS.items():
        if np.average(np.abs(pixels - level).max(2) > _SEEN, weights=weights) < _SHOWING:
            return ground
    return ""


def choose(rows: Iterable[Row]) -> str:
    """Returns the background that hides the fewest images, which is white unless it hides many."""
    lost = Counter(row.lost_on for row in rows if not row.problem)
    return min(LEVELS, key=lambda ground: max(lost[ground], _STRAYS * lost.total()))


def warnings(rows: Sequence[Row], ground: str) -> list[str]:
    """Returns warnings of an unusual background, and of images that hardly show on it."""
    found = []
    if ground != USUAL and any(row.lost_on is not None for row in rows):
        found.append(f"Transparency is laid on {ground}, since white would hide the data's shapes.")
    if lost := [row.name for row in rows if row.lost_on == ground]:
        found.append(
            f"{len(lost):,} images, such as {private(min(lost))}, are {ground} shapes and "
            f"hardly show on the {ground} that transparency is laid on. Give them a background, "
            "or leave them out with data.exclude."
        )
    return found
