"""The sets of images that the gate looks at, in blocks that a Beam worker can load by itself."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from components.generator import Generator, Reading
from components.ingest.index import Row
from components.io import image_records, storage
from components.io.image_records import ImageRecord
from components.transform.fit import fit
from trainer.common.hashes import digest
from trainer.common.pictures import ImageShape

_BLOCK_SIZE = 250
_GAUSSIAN_BLOCK = 2_500  # larger, because each block fits the Gaussian again
_GAUSSIAN_VALUES = 2**26  # bounds the memory of the images that the Gaussian is fitted to


class Block(Protocol):
    """A batch of images that a Beam worker can load by itself."""

    @property
    def count(self) -> int: ...

    @property
    def groups(self) -> Sequence[int]:
        """Returns a number for each image, which is the same within a group."""

    def load(self) -> Iterator[ImageRecord]: ...


@dataclass(frozen=True)
class StoredBlock:
    """Some of the images in one TFRecord file."""

    path: str
    labels: dict[int, str]  # by position in the file
    groups: Sequence[int]

    @property
    def count(self) -> int:
        return len(self.labels)

    def load(self) -> Iterator[ImageRecord]:
        for position, record in enumerate(image_records.read(self.path)):
            if position in self.labels:
                yield ImageRecord(record.pixels, self.labels[position])


open_generator = functools.lru_cache(maxsize=2)(Generator)  # candidate and baseline, once a worker


@dataclass(frozen=True)
class GeneratedBlock:
    """A model's samples for some seeds, cropped and resized to the data's shape."""

    model: str
    reading: Reading
    seeds: Sequence[int]
    labels: Sequence[str]  # one per seed, for a conditional model
    shape: ImageShape

    @property
    def count(self) -> int:
        return len(self.seeds)

    @property
    def groups(self) -> Sequence[int]:
        return self.seeds

    def load(self) -> Iterator[ImageRecord]:
        generator = open_generator(self.model, self.reading)
        known, numbers = generator.classes.offered, None
        if known:  # a class that this model has never seen gets one that it has
            pairs = zip(self.seeds, self.labels, strict=True)
            numbers = [generator.classes.for_seed(seed, label) for seed, label in pairs]
        for image, label in zip(generator.images(self.seeds, numbers), self.labels, strict=True):
            yield ImageRecord(fit(image, self.shape, "crop"), label if known else "")


@dataclass(frozen=True)
class GaussianBlock:
    """Samples of a Gaussian with the pixels' mean and covariance, which is never formed."""

    fitted_to: Sequence[Block]
    start: int  # of the one stream of samples that all blocks share
    count: int

    @property
    def groups(self) -> Sequence[int]:
        return range(self.start, self.start + self.count)

    def load(self) -> Iterator[ImageRecord]:
        images = np.stack([record.pixels for block in self.fitted_to for record in block.load()])
        mean = images.mean(0, dtype=np.float32)
        centred = (images - mean) / math.sqrt(len(images) - 1)
        random = np.random.default_rng(0)
        for _ in range(self.start):
            random.standard_normal(len(images), np.float32)
        for start in range(0, self.count, _BLOCK_SIZE):
            size = (min(_BLOCK_SIZE, self.count - start), len(images))
            samples = mean + np.tensordot(random.standard_normal(size, np.float32), centred, 1)
            yield from map(ImageRecord, np.rint(samples).clip(0, 255).astype(np.uint8))


def subsample(rows: Sequence[Row], count: int) -> list[Row]:
    """Returns `count` random rows, the same for the same images however named or ordered.

    Each repeat of an image draws its own lot, so that a collapse keeps its true share.
    """
    seen: dict[str, int] = defaultdict(int)

    def lot(row: Row) -> str:
        seen[row.content_hash] += 1
        return digest([row.content_hash, seen[row.content_hash]])

    return sorted(rows, key=lot)[:count]


def in_turns(rows: Sequence[Row], group: Callable[[Row], Hashable]) -> list[Row]:
    """Orders the rows so that each group's first comes first, then each one's second, and so on."""
    counters: dict[Hashable, Iterator[int]] = defaultdict(itertools.count)
    return sorted(rows, key=lambda row: next(counters[group(row)]))


def as_read(rows: Sequence[Row]) -> list[Row]:
    """Returns the rows in the order in which their blocks load them."""
    return sorted(rows, key=lambda row: (row.chunk, row.position))


def stored(folder: str, rows: Sequence[Row]) -> list[Block]:
    """Returns blocks that load these rows' images, one for each file."""

    def group(row: Row) -> int:
        """A repeated sample counts each time, or a collapse would seem to be thin evidence."""
        alone = digest([row.content_hash, row.chunk, row.position])
        return int((row.group or row.picture or alone)[:15], 16)

    blocks: list[Block] = []
    for chunk, some in itertools.groupby(as_read(rows), lambda row: row.chunk):
        own = list(some)
        labels = {row.position: row.label or "" for row in own}
        blocks.append(StoredBlock(storage.join(folder, chunk), labels, list(map(group, own))))
    return blocks


def generated(
    model: str,
    reading: Reading,
    labels: Sequence[str],
    shape: ImageShape,
    seeds: Sequence[int] | None = None,
) -> list[Block]:
    """Returns blocks that draw one image per label, by default from seeds 0, 1, 2 and so on."""
    seeds = range(len(labels)) if seeds is None else seeds
    cuts = [slice(start, start + _BLOCK_SIZE) for start in range(0, len(labels), _BLOCK_SIZE)]
    return [GeneratedBlock(model, reading, seeds[cut], labels[cut], shape) for cut in cuts]


def gaussian(folder: str, training: Sequence[Row], shape: ImageShape, count: int) -> list[Block]:
    """Returns blocks of `count` samples of a Gaussian that is fitted to training images."""
    fitted = min(2_000, _GAUSSIAN_VALUES // math.prod(shape))
    blocks, starts = stored(folder, subsample(training, fitted)), range(0, count, _GAUSSIAN_BLOCK)
    return [GaussianBlock(blocks, start, min(_GAUSSIAN_BLOCK, count - start)) for start in starts]
