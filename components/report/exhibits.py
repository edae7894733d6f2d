"""The report's pictures: samples of each source and class, and the ones worth a closer look."""

import contextlib
from collections.abc import Sequence

import numpy as np
from PIL import Image

from components.evaluator.image_sets import Block
from components.evaluator.metrics import artifacts, pixels
from components.evaluator.reference import Collection, Reference, Source
from components.neighbours import nearest
from trainer.common import pictures
from trainer.common.errors import InputError

_LARGEST_TILE = 96  # px; with the counts below, even noise keeps the page under 5 MB
_GRID_SIDE = 480  # px
_SEARCHED, _SHOWN = 256, 12
_CLASSES, _ROW, _LARGEST_CLASS_TILE = 12, 5, 64
_CLOSE = 32  # px
OF_DATA = _REAL, _REAL_CLOSE, _REAL_MEAN = "Real", "A real image, close up", "The mean real image"


def _load(blocks: Sequence[Block]) -> np.ndarray:
    return np.stack([record.pixels for block in blocks for record in block.load()])


def tiled(images: np.ndarray, columns: int | None = None, tile: int = _LARGEST_TILE) -> bytes:
    """Returns a PNG of the images in a grid, each shrunk to at most `tile` px."""
    grid, scale = pictures.grid(images, columns), tile / max(images.shape[1:3])
    if scale < 1:
        size = round(grid.shape[1] * scale), round(grid.shape[0] * scale)
        grid = np.atleast_3d(np.asarray(Image.fromarray(grid.squeeze()).resize(size)))
    return pictures.png(grid)


def grids(reference: Reference, sources: dict[str, Source]) -> dict[str, bytes]:
    """Returns a PNG grid of real images, and one for each source that gives images.

    The checks say why another does not.
    """
    side = min(max(reference.training.dataset.shape[:2]), _LARGEST_TILE)
    count, found = min(8, _GRID_SIDE // side) ** 2, {}
    for title, source in {_REAL: reference.training, **sources}.items():
        with contextlib.suppress(InputError):
            found[title] = tiled(_load(reference.samples(source, count)))
    return found


def nearest_and_furthest(
    reference: Reference, candidate: Source
) -> tuple[list[bytes], list[bytes]]:
    """Returns PNGs of the samples nearest to a training image, each beside it, and the furthest."""
    try:
        samples = _load(reference.samples(candidate, _SEARCHED))
    except InputError:
        return [], []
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
    order = distances.argsort()
    pairs = [tiled(np.stack([samples[i], matches[i]]), 2) for i in order[:_SHOWN]]
    return pairs, [tiled(samples[[i]]) for i in order[::-1][:_SHOWN]]


def by_class(reference: Reference, candidate: Source) -> dict[str, tuple[bytes, bytes]]:
    """Returns a PNG row of real images and one of samples, for the first classes that both have."""
    real, found = reference.training, {}
    with contextlib.suppress(InputError):
        if isinstance(candidate, str):
            drawn = set(filter(None, reference.generator(candidate).labels))
        else:
            drawn = {row.label or "" for row in candidate.rows}
        for name in sorted(drawn & {row.label for row in real.rows if row.label})[:_CLASSES]:
            if isinstance(candidate, str):
                own = reference.drawn(candidate, [name] * _ROW)
            else:
                own = _of_class(candidate, name)
            found[name] = _row(_of_class(real, name)), _row(own)
    return found


def _of_class(images: Collection, name: str) -> list[Block]:
    return Collection(images.dataset, [row for row in images.rows if row.label == name]).blocks(
        _ROW
    )


def _row(blocks: Sequence[Block]) -> bytes:
    return tiled(_load(blocks), _ROW, _LARGEST_CLASS_TILE)


def shared(reference: Reference, candidate: Source) -> dict[str, bytes]:
    """Returns PNGs of what the `artifacts` check looks at, by title."""
    real, samples = (
        _load(reference.samples(s, _SEARCHED)) for s in (reference.training, candidate)
    )
    own, known = artifacts.mean_traces(samples), artifacts.mean_traces(real)
    waves = np.sqrt(artifacts.waves(own, known))
    centred = np.fft.fftshift(np.hstack([np.roll(waves[::-1, :0:-1], 1, 0), waves]), 0)

    def grey(levels: np.ndarray, white: float) -> np.ndarray:
        return (255 * levels / max(white, levels.max())).astype(np.uint8)[..., None]

    found = {
        _REAL_CLOSE: real[0, :_CLOSE, :_CLOSE],
        "A sample, close up": samples[0, :_CLOSE, :_CLOSE],
        _REAL_MEAN: real.mean(0).astype(np.uint8),
        "The mean sample": samples.mean(0).astype(np.uint8),
        "Fixed marks": grey(artifacts.marks(own, known), 60),
        "Extra frequencies: a dot is a pattern, a haze is noise": grey(centred, 20),
    }
    return {title: pictures.png(image) for title, image in found.items()}
