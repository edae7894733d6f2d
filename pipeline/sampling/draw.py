"""Writes a model's images as files, holding one batch at a time."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from components import model_folder, storage
from components.generator import Generator
from pipeline.sampling.request import Request
from trainer import pictures, progress
from trainer.export import latent_of_seed

_BATCH = 128

Named = Iterator[tuple[str, np.ndarray]]


def great_circle(start: np.ndarray, end: np.ndarray, count: int) -> np.ndarray:
    """[count, size]. A straight line would pass through shorter vectors than training ever saw."""
    cosine = start @ end / np.linalg.norm(start) / np.linalg.norm(end)
    turn = np.arccos(np.clip(cosine, -1, 1)) / np.pi
    shares = np.linspace(0, 1, count)[:, None]
    weights = [share * np.sinc(share * turn) / np.sinc(turn) for share in (1 - shares, shares)]
    return np.asarray(weights[0] * start + weights[1] * end, np.float32)


def _samples(model: str, request: Request) -> Named:
    generator, label = Generator(model), request.label_number(model)
    for start in range(0, len(request.seeds), _BATCH):
        seeds = request.seeds[start : start + _BATCH]
        labels = None if label is None else [label] * len(seeds)
        yield from zip((f"{s:06d}" for s in seeds), generator.images(seeds, labels), strict=True)


def _interpolations(model: str, request: Request, frames: int) -> Named:
    loaded, classes = tf.saved_model.load(model), len(model_folder.labels(model))
    size = model_folder.read(model, model_folder.DESCRIPTION)["latent_size"]
    asked = request.label_number(model)
    for seed in request.seeds:
        ends = (
            latent_of_seed(tf.constant(one, tf.int64), size).numpy() for one in (seed, seed + 1)
        )
        inputs = {"latent": tf.constant(great_circle(next(ends), next(ends), frames))}
        if classes:
            label = seed % classes if asked is None else asked
            inputs["label"] = tf.constant([label] * frames, tf.int64)
        for frame, image in enumerate(loaded.signatures["from_latent"](**inputs)["image"].numpy()):
            yield f"{seed:06d}-{frame:03d}", image


def write(model: str, request: Request) -> np.ndarray | None:
    """Returns the images, uint8 [n, H, W, C], if the request names no place for them."""
    with storage.local_folder(model) as local:
        frames, tiles = request.frames, []
        named = _interpolations(local, request, frames) if frames else _samples(local, request)
        for done, (name, image) in enumerate(named):
            if request.folder:
                storage.write(storage.join(request.folder, f"{name}.png"), pictures.png(image))
            else:
                tiles.append(image)
            if done % _BATCH == 0:
                progress.advance("Sampling", done, request.count)
    if not request.out:
        return np.stack(tiles)
    if tiles:
        storage.write(request.out, pictures.png(pictures.grid(np.stack(tiles), frames)))
    return None
