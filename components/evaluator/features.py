"""The first pass on Beam: images become features, thumbnails or traces, in scratch files."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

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

Arrays = dict[str, np.ndarray]
Kind = Choice | Literal["pixels", "traces"]  # of description: a network's features, or these
_BATCH = 250


class Broken(Exception):
    """Raised when a model gives no images, which leads to a verdict and not a crash."""

    def __init__(self, reason: str, not_finite: bool = False) -> None:
        super().__init__(reason)
        self.not_finite = not_finite


@dataclass(frozen=True)
class Workers:
    """Runs the gate's jobs on Beam. The caller holds `scratch_folder`, where results are left."""

    beam: BeamSettings
    evaluation_folder: str  # for TFMA's files
    cache_folder: str | None  # for features, from run to run
    _calls: Iterator[int] = field(default_factory=itertools.count, repr=False)

    @property
    def scratch_folder(self) -> str:
        return storage.join(self.evaluation_folder, "scratch")

    def each(self, name: str, work: Callable[[Any], None], jobs: Sequence[Any]) -> None:
        beam_jobs.run_each(self.beam, name, work, jobs)

    def gather(
        self, name: str, work: Callable[..., Arrays], jobs: Sequence[tuple[int, tuple[Any, ...]]]
    ) -> Described:
        """Runs `work` on each job, and returns the arrays that it wrote.

        A job is its number of images and its arguments.
        """
        folder = storage.join(self.scratch_folder, f"{name.lower()}_{next(self._calls)}")
        paths = [storage.join(folder, f"{number:05d}.npz") for number in range(len(jobs))]
        shares = np.cumsum([count for count, _ in jobs]) / max(1, sum(count for count, _ in jobs))
        calls = zip(jobs, paths, shares.tolist(), strict=True)
        self.each(name, _work, [(name, work, job[1], path, share) for job, path, share in calls])
        for path in paths:
            if not storage.is_file(f"{path}.json"):
                raise WganError(
                    "Beam reported success but lost images that were to be scored. Check the "
                    "runner in beam.args, and that its workers share the work folder."
                )
            if fault := storage.read_json(f"{path}.json"):
                raise Broken(**fault)
        return Described.from_counts({path: job[0] for path, job in zip(paths, jobs, strict=True)})

    def describe(self, blocks: Sequence[Block], kind: Kind) -> Described:
        """Computes the images' features, pixel statistics or traces, with `labels` and `groups`."""
        if not isinstance(kind, Choice):
            return self.gather("Measuring", _describe, [(b.count, (b, kind, "")) for b in blocks])
        cache = feature_cache.path_in(self.cache_folder or self.scratch_folder, kind)
        feature_cache.set_aside_if_damaged(cache)
        found = self.gather("Scoring", _describe, [(b.count, (b, kind, cache)) for b in blocks])
        # A file at a time, since the cache may be full long before the last.
        parts = zip(found.parts("keys"), found.parts("features"), strict=True)
        feature_cache.update(
            cache, (one for k, f in parts for one in zip(map(bytes, k), f, strict=True))
        )
        return found


def _work(job: tuple[str, Callable[..., Arrays], tuple[Any, ...], str, float]) -> None:
    name, work, arguments, path, share_done = job
    fault = {}
    try:
        write_arrays(path, work(*arguments))
    except BrokenModel as error:
        fault = {"reason": str(error), "not_finite": isinstance(error, NotFinite)}
    storage.write_json(f"{path}.json", fault)
    progress.advance(name, share_done, 1)


def _describe(block: Block, kind: Kind, cache: str) -> Arrays:
    records, parts = block.load(), []
    while batch := list(itertools.islice(records, _BATCH)):
        images = [record.pixels for record in batch]
        keys = [feature_cache.key(image) for image in images]
        part = {
            "labels": np.array([record.label for record in batch]),
            "keys": np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), -1),
        }
        if isinstance(kind, Choice):
            part["features"] = _features(dict(zip(keys, images, strict=True)), keys, kind, cache)
        elif kind == "pixels":
            part |= pixels.describe(np.stack(images))
        else:
            part |= {name: total[None] for name, total in artifacts.sums(np.stack(images)).items()}
        parts.append(part)
    if sum(len(part["labels"]) for part in parts) != block.count:
        raise WganError("A file of images holds fewer than were written to it. Run again.")
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return joined | {"groups": np.array(block.groups, np.int64)}


def _features(
    images: dict[bytes, np.ndarray], keys: list[bytes], choice: Choice, cache_path: str
) -> np.ndarray:
    cache = feature_cache.read(cache_path)
    missing = {key: image for key, image in images.items() if key not in cache}
    computed = extractor.load(choice)(list(missing.values())) if missing else np.empty(0)
    fresh = dict(zip(missing, computed, strict=True))
    return np.stack([fresh[key] if key in fresh else cache[key] for key in keys])
