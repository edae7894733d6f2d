"""Deals images into shards, each a fair sample of the classes, and writes them on Beam."""

import contextlib
import itertools
import posixpath
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from components import beam_jobs
from components.ingest.index import Row
from components.io import image_records, storage
from components.io.image_records import ImageRecord
from components.settings import BeamSettings
from components.transform import fit, split
from trainer.common.pictures import ImageShape

_MIXED = 32  # chunks that one worker deals out together
_MIXED_FOR_TILES = 4  # each has many shards
_TILES_IN_SHARD = 256


@dataclass(frozen=True)
class _Job:
    decoded: str
    folder: str
    images: dict[str, list[tuple[int, int, int, str, str]]]  # position, top, left, label, shard
    shape: ImageShape
    how: str
    ground: str


def is_sorted_by_class(rows: Sequence[Row]) -> bool:
    """Returns whether the rows come mostly class by class, and so need mixing.

    Streamed training holds a few shards at a time, and would then see a few classes.
    """
    labels = [row.label for row in rows if not row.problem]
    by_chance = sum((count / len(labels)) ** 2 for count in Counter(labels).values())
    repeats = sum(a == b for a, b in itertools.pairwise(labels)) / max(1, len(labels) - 1)
    return repeats > (1 + by_chance) / 2


def write(
    rows: list[Row],
    decoded: str,
    folder: str,
    beam: BeamSettings,
    *,
    shape: ImageShape,
    how: str,
    ground: str,
    sides: Mapping[str, str],
    mix: bool,
) -> None:
    """Fits the used images to `shape`, and writes them to training and held-out shards.

    Each used row is replaced in its list, by one with its shard and its place there. `sides` holds
    each group's split.
    """
    numbers: dict[str, list[int]] = defaultdict(list)
    for number, row in enumerate(rows):
        if not row.problem:
            numbers[row.chunk].append(number)
    chunks, jobs = list(numbers), list[_Job]()
    count = (
        -(-len(chunks) // (_MIXED_FOR_TILES if how == "tiles" else _MIXED)) if mix else len(chunks)
    )
    for some in (chunks[first::count] for first in range(count)):  # from all over the source
        job, filled = _Job(decoded, folder, {}, shape, how, ground), Counter[str]()
        names = [posixpath.basename(chunk) for chunk in some]
        if how == "tiles":
            shards = -(-sum(len(numbers[chunk]) for chunk in some) // _TILES_IN_SHARD)
            names = [f"{len(jobs):05d}-{number:05d}.tfrecord" for number in range(shards)]
        turns = {side: itertools.cycle(names) for side in (split.TRAIN, split.HELD_OUT)}
        for chunk in some:
            for number in numbers[chunk]:
                row = rows[number]
                side = row.moved_to or sides[split.group(row)]
                shard = sys.intern(f"Split-{side}/{next(turns[side])}")
                place = row.position, row.top, row.left
                job.images.setdefault(chunk, []).append((*place, row.label or "", shard))
                rows[number] = row._replace(chunk=shard, position=filled[shard], moved_to="")
                filled[shard] += 1
        jobs.append(job)
    beam_jobs.run_each(beam, "Fit", _write, jobs)


def _write(job: _Job) -> None:
    with contextlib.ExitStack() as stack:
        writers = {
            shard: stack.enter_context(image_records.writer(storage.join(job.folder, shard)))
            for shard in {shard for images in job.images.values() for *_, shard in images}
        }
        for chunk, images in job.images.items():
            decoded = list(image_records.read(storage.join(job.decoded, chunk)))
            for position, top, left, label, shard in images:
                pixels = decoded[position].pixels
                if job.how == "tiles":
                    pixels = pixels[top:, left:][: job.shape[0], : job.shape[1]]
                pixels = fit.fit(pixels, job.shape, job.how, job.ground)
                writers[shard](ImageRecord(pixels, label))
