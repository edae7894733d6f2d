"""Writes a model's images as files."""

from collections.abc import Iterator

import numpy as np

from components import storage
from components.generator import Generator
from pipeline.served import Request
from trainer import pictures, progress

_BATCH = 128


def _images(generator: Generator, request: Request) -> Iterator[np.ndarray]:
    for start in range(0, len(request.seeds), _BATCH):
        seeds = request.seeds[start : start + _BATCH]
        labels = None if request.label is None else [request.label] * len(seeds)
        yield from generator.images(seeds, labels)
        progress.advance("Sampling", start + len(seeds), len(request.seeds))


def write(model: str, request: Request) -> None:
    with storage.local_folder(model) as local:
        images = _images(Generator(local), request)
        if request.is_grid:
            storage.write(request.out, pictures.png(pictures.grid(np.stack(list(images)))))
            return
        for seed, image in zip(request.seeds, images, strict=True):
            storage.write(storage.join(request.out, f"{seed:06d}.png"), pictures.png(image))
