"""What a Beam worker does with one part of a source: prepare each image, and store it."""

import itertools
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from components import image_records, storage
from components.image_records import ImageRecord
from components.ingest.index import Row
from components.ingest.prepare import Outcome, prepare
from components.ingest.sources.base import FILES_PER_PART, Item, Part
from trainer import progress
from trainer.errors import InputError

# Pillow releases the GIL while it decodes, which pays only for large files.
_THREADS = min(4, os.cpu_count() or 1)
_THREADED_BYTES = 200_000


@dataclass(frozen=True)
class Job:
    part: Part
    number: int
    of: int
    side: int  # keep enough pixels to make an image of this size
    folder: str

    @property
    def report_path(self) -> str:
        return storage.join(self.folder, "parts", f"{self.number:05d}.json")


def run(job: Job) -> None:
    try:
        report: dict[str, object] = {"rows": list(_store(job))}
    except InputError as error:  # a runner would bury it in a traceback of its own
        report = {"error": str(error)}
    storage.write_json(job.report_path, report)
    progress.advance("Reading images", job.number + 1, job.of)


def _store(job: Job) -> Iterator[Row]:
    outcomes = _prepare_all(job.part.items(), job.side)
    for number in itertools.count():
        chunk = f"images/{job.number:05d}-{number:05d}.tfrecord"
        records: list[ImageRecord] = []
        batch = list(itertools.islice(outcomes, FILES_PER_PART))
        if not batch:
            return
        for row, pixels in batch:
            yield row if pixels is None else row._replace(chunk=chunk, position=len(records))
            if pixels is not None:
                records.append(ImageRecord(pixels))
        image_records.write(storage.join(job.folder, chunk), records)


def _prepare_all(items: Iterator[Item], side: int) -> Iterator[Outcome]:
    with ThreadPoolExecutor(_THREADS) as pool:
        while batch := list(itertools.islice(items, 2 * _THREADS)):
            sizes = [len(item.content) for item in batch if isinstance(item.content, bytes)]
            apply = pool.map if max(sizes, default=0) > _THREADED_BYTES else map
            yield from apply(prepare, batch, itertools.repeat(side))
