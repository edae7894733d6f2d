"""The report's pictures: samples of each source, and samples beside their nearest real images."""

import contextlib
from collections.abc import Sequence

import numpy as np
from PIL import Image

from components.evaluator.image_sets import Block
from components.evaluator.maths import pixels
from components.evaluator.maths.neighbours import nearest
from components.evaluator.scoring import Collection, Reference
from trainer import pictures
from trainer.errors import InputError

Source = Collection | str  # generated images, or a SavedModel's folder

_LARGEST_TILE = 96  # px; with the counts below, even noise keeps the page under 5 MB
_GRID_SIDE = 480  # px
_SEARCHED, _SHOWN = 256, 12


def _load(blocks: Sequence[Block]) -> np.ndarray:
    return np.stack([record.pixels for block in blocks for record in block.load()])


def _tiled(images: np.ndarray, columns: int | None = None) -> bytes:
    grid, scale = pictures.grid(images, columns), _LARGEST_TILE / max(images.shape[1:3])
    if scale < 1:
        size = round(grid.shape[1] * scale), round(grid.shape[0] * scale)
        grid = np.atleast_3d(np.asarray(Image.fromarray(grid.squeeze()).resize(size)))
    return pictures.png(grid)


def grids(reference: Reference, sources: dict[str, Source]) -> dict[str, bytes]:
    """A PNG for each source that gives images. The checks say why another does not."""
    side = min(max(reference.training.dataset.shape[:2]), _LARGEST_TILE)
    count, found = min(8, _GRID_SIDE // side) ** 2, {}
    for title, source in {"Real": reference.training, **sources}.items():
        with contextlib.suppress(InputError):
            found[title] = _tiled(_load(reference.samples(source, count)))
    return found


def nearest_pairs(reference: Reference, candidate: Source) -> list[bytes]:
    """The samples that lie nearest to a training image, each as a PNG of the two."""
    try:
        samples = _load(reference.samples(candidate, _SEARCHED))
    except InputError:
        return []
    thumbnails = pixels.shrink(samples, pixels.THUMBNAIL_SIDE)
    distances, matches = np.full(len(samples), np.inf), np.zeros_like(samples)
    seen = reference.held_out.blocks() if reference.held_out_was_seen else []
    for block in reference.training.blocks() + seen:  # one shard at a time, so memory stays flat
        known = _load([block])
        small = pixels.shrink(known, pixels.THUMBNAIL_SIDE)
        found, places = nearest(thumbnails, np.concatenate([small, small[:, :, ::-1]]), 1)
        is_nearer = found[:, 0] < distances
        distances[is_nearer] = found[is_nearer, 0]
        matches[is_nearer] = known[places[is_nearer, 0] % len(known)]
    return [_tiled(np.stack([samples[i], matches[i]]), 2) for i in distances.argsort()[:_SHOWN]]
