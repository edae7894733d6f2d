"""The first pass on Beam: each image becomes features, a thumbnail and a few pixel traits."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from components import beam_jobs
from components.evaluator import feature_cache
from components.evaluator.extractors import extractor
from components.evaluator.extractors.catalog import Choice
from components.evaluator.image_sets import Block
from components.evaluator.metrics import artifacts, pixels
from components.generator import BrokenModel, NotFinite
from components.io import storage
from components.io.arrays import Described, write_arrays
from components.settings import BeamSettings
from trainer.common import progress
from trainer.common.errors import WganError

_BATCH = 250


@dataclass(frozen=True)
class ImageSet:
    blocks: Sequence[Block]
    with_features: bool = True
    with_pixels: bool = True
    with_traces: bool = False


@dataclass(frozen=True)
class Broken:
    reason: str
    not_finite: bool = False


@dataclass(frozen=True)
class _Job:
    block: Block
    choice: Choice | None  # None when no features are wanted
    with_pixels: bool
    with_traces: bool
    cache: str | None
    path: str
    share_done: float


def _features(
    images: list[np.ndarray], choice: Choice, cache_path: str | None
) -> dict[str, np.ndarray]:
    cache = feature_cache.read(cache_path) if cache_path else {}
    keys = [feature_cache.key(image) for image in images]
    missing = {key: image for key, image in zip(keys, images, strict=True) if key not in cache}
    computed = extractor.load(choice)(list(missing.values())) if missing else np.empty(0)
    fresh = dict(zip(missing, computed, strict=True))
    return {
        "keys": np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), -1),
        "features": np.stack([fresh[key] if key in fresh else cache[key] for key in keys]),
    }


def _describe(job: _Job) -> None:
    parts = []
    try:
        records = job.block.load()
        while batch := list(itertools.islice(records, _BATCH)):
            images = [record.pixels for record in batch]
            part = {"labels": np.array([record.label for record in batch])}
            if job.choice:
                part |= _features(images, job.choice, job.cache)
            if job.with_pixels:
                part |= pixels.describe(np.stack(images))
            if job.with_traces:
                part |= {
                    name: total[None] for name, total in artifacts.sums(np.stack(images)).items()
                }
            parts.append(part)
    except BrokenModel as error:  # a broken model is a verdict, not a crash
        report = {"reason": str(error), "not_finite": isinstance(error, NotFinite)}
    else:
        write_arrays(
            job.path, {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}
        )
        report = {"count": sum(len(part["labels"]) for part in parts)}
    storage.write_json(f"{job.path}.json", report)
    progress.advance("Scoring", job.share_done, 1)


def describe(
    sets: Mapping[str, ImageSet],
    choice: Choice,
    beam: BeamSettings,
    folder: str,
    cache_folder: str | None,
) -> dict[str, Described | Broken]:
    if cache := cache_folder and feature_cache.path_in(cache_folder, choice):
        feature_cache.set_aside_if_damaged(cache)

    def cost(images: ImageSet, block: Block) -> int:
        return block.count * (20 if images.with_features else 1)

    total = sum(cost(images, block) for images in sets.values() for block in images.blocks)
    jobs: dict[str, list[_Job]] = {name: [] for name in sets}
    done = 0
    for name, images in sets.items():
        for number, block in enumerate(images.blocks):
            done += cost(images, block)
            path = storage.join(folder, name, f"{number:05d}.npz")
            wanted = choice if images.with_features else None
            more = images.with_pixels, images.with_traces
            jobs[name].append(_Job(block, wanted, *more, cache, path, done / total))
    beam_jobs.run_each(beam, "Describe", _describe, [job for some in jobs.values() for job in some])

    results = {name: _collect(some) for name, some in jobs.items()}
    featured = [r for n, r in results.items() if sets[n].with_features and isinstance(r, Described)]
    if cache:
        feature_cache.update(cache, _keyed_features(featured))
    return results


def _keyed_features(sets: list[Described]) -> Iterator[tuple[bytes, np.ndarray]]:
    """A file at a time, since the cache may be full long before the last."""
    for images in sets:
        for keys, features in zip(images.parts("keys"), images.parts("features"), strict=True):
            yield from zip(map(bytes, keys), features, strict=True)


def _collect(jobs: list[_Job]) -> Described | Broken:
    for job in jobs:
        report = (
            storage.read_json(f"{job.path}.json") if storage.is_file(f"{job.path}.json") else {}
        )
        if "reason" in report:
            return Broken(**report)
        if report.get("count") != job.block.count:
            raise WganError(
                "Beam reported success but lost images that were to be scored. Check the runner "
                "in beam.args, and that its workers share the work folder."
            )
    return Described.of({job.path: job.block.count for job in jobs})
