"""What a Beam worker does with one part of a source: prepare each image, and store it."""

import heapq
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from operator import itemgetter

from components.ingest import cache
from components.ingest.findings import Findings
from components.ingest.prepare import Outcome, Reading, prepare
from components.ingest.sources.base import FILES_PER_PART, PASSING, Item, Part
from components.io import image_records, storage
from components.io.image_records import ImageRecord
from trainer.common import progress
from trainer.common.errors import WganError

# Pillow releases the GIL while it decodes, which pays only for large files.
_THREADS = min(4, os.cpu_count() or 1)
_THREADED_BYTES = 200_000


@dataclass(frozen=True)
class Job:
    part: Part
    number: int
    of: int
    reading: Reading
    folder: str
    report_path: str
    cached: cache.Share | None


def run(job: Job) -> None:
    try:
        report = vars(_store(job))
    except WganError as error:  # a runner would bury it in a traceback of its own
        report = {"error": str(error), "kind": type(error).__name__}
    storage.write(job.report_path, json.dumps(report).encode())
    progress.advance("Reading images", job.number + 1, job.of)


def _store(job: Job) -> Findings:
    found = Findings()
    outcomes = _through_cache(job, job.cached, found) if job.cached else _afresh(job)
    for number in itertools.count():
        chunk = f"images/{job.number:05d}-{number:05d}.tfrecord"
        records: list[ImageRecord] = []
        batch = list(itertools.islice(outcomes, FILES_PER_PART))
        if not batch:
            break
        for outcome in batch:
            found.add(outcome, chunk, len(records))
            if outcome.pixels is not None:
                records.append(ImageRecord(outcome.pixels))
        image_records.write(storage.join(job.folder, chunk), records)
    return found


def _afresh(job: Job) -> Iterator[Outcome]:
    items = ((0, item) for item in job.part.items())
    return (outcome for _, outcome in _prepare_all(items, job.reading))


def _through_cache(job: Job, share: cache.Share, found: Findings) -> Iterator[Outcome]:
    packs = cache.Packs(share, job.reading.ranges)
    keys = cache.keys(job.part, job.reading, share.decoder)
    kept = packs.keep(keys)
    wanted = [unit for unit, key in enumerate(keys) if not packs.holds(key)]
    fresh = _prepare_all(job.part.items_of(wanted), job.reading)
    held = (
        (unit, one)
        for unit, key in enumerate(keys)
        if packs.holds(key)
        for one in packs.outcomes(key)
    )
    in_order = heapq.merge(fresh, held, key=itemgetter(0))
    for unit, outcomes in itertools.groupby(in_order, itemgetter(0)):
        if keys[unit] in kept:
            yield from (outcome for _, outcome in outcomes)
            continue
        length, is_lasting = 0, True
        for _, outcome in outcomes:
            packs.add(keys[unit], length, outcome)
            length += 1
            is_lasting &= not outcome.row.problem.startswith(PASSING)
            yield outcome
        if is_lasting:
            packs.finish(keys[unit], length)
    packs.flush()
    found.packs = packs.written


def _prepare_all(
    items: Iterable[tuple[int, Item]], reading: Reading
) -> Iterator[tuple[int, Outcome]]:
    def prepared(numbered: tuple[int, Item]) -> Iterator[tuple[int, Outcome]]:
        return ((numbered[0], outcome) for outcome in prepare(numbered[1], reading))

    rest = iter(items)
    with ThreadPoolExecutor(_THREADS) as pool:
        while batch := list(itertools.islice(rest, 1 if reading.nested else 2 * _THREADS)):
            sizes = [len(item.content) for _, item in batch if isinstance(item.content, bytes)]
            each: Iterable[Iterable[tuple[int, Outcome]]] = map(prepared, batch)
            if max(sizes, default=0) > _THREADED_BYTES and not reading.nested:
                each = pool.map(list, each)
            yield from itertools.chain.from_iterable(each)
