"""Reads a source on Beam. A part is read again if the whole shows that it was read another way."""

import heapq
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from components import beam_jobs
from components.ingest import background, cache, values
from components.ingest.cache import Catalog
from components.ingest.prepare import Findings, Outcome, Reading, prepare
from components.ingest.sources import containers, listing
from components.ingest.sources.base import FILES_PER_PART, Item, Part, Source
from components.io import deletion, image_records, storage
from components.io.image_records import ImageRecord
from components.settings import BeamSettings, DataSettings
from trainer.common import progress
from trainer.common.errors import InputError, WganError
from trainer.common.names import private

# Pillow releases the GIL while it decodes, which pays only for large files.
_THREADS = min(4, os.cpu_count() or 1)
_THREADED_BYTES = 200_000
_CHUNK_BYTES = 128 << 20  # a worker holds a chunk, and images for tiles are kept whole


@dataclass(frozen=True)
class Job:
    """One part of a source for a worker to decode, and where its results go."""

    part: Part
    number: int
    total: int
    reading: Reading
    folder: str
    report_path: str
    cached: cache.Share | None


def _work(job: Job) -> None:
    """A worker prepares each image of one part, and stores it."""
    try:
        report = vars(_store(job))
    except WganError as error:  # a runner would bury it in a traceback of its own
        report = {"error": str(error), "kind": type(error).__name__}
    storage.write(job.report_path, json.dumps(report).encode())
    progress.advance("Reading images", job.number + 1, job.total)


def _store(job: Job) -> Findings:
    found = Findings()
    outcomes = _through_cache(job, job.cached, found) if job.cached else _afresh(job)
    for number in itertools.count():
        chunk = f"images/{job.number:05d}-{number:05d}.tfrecord"
        records: list[ImageRecord] = []
        before, size = len(found.rows), 0
        for outcome in itertools.islice(outcomes, FILES_PER_PART):
            found.add(outcome, chunk, len(records))
            if outcome.pixels is not None:
                records.append(ImageRecord(outcome.pixels))
                if (size := size + outcome.pixels.size) > _CHUNK_BYTES:
                    break
        if len(found.rows) == before:
            break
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
            is_lasting &= outcome.row.kind != "unread"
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


class Read(NamedTuple):
    """What reading a source found, with the value ranges and background that were chosen."""

    found: list[Findings]  # of each part
    scales: dict[str, tuple[values.Range, str]]  # for each kind of number, with any warning
    ground: str


@dataclass(frozen=True)
class Rounds:
    """Decodes a source on Beam, and repeats the parts for which a first guess proves wrong."""

    source: Source
    settings: DataSettings
    beam: BeamSettings
    folder: str
    catalog: Catalog | None

    def read(self, side: int, on: str | None) -> Read:
        """Decodes every part, and returns the findings.

        Without a background to lay transparency `on`, it takes the one that suits the source.
        """
        settings, everything = self.settings, range(len(self.source.parts))
        guess = values.first_guess(settings.range, self.catalog.ranges if self.catalog else {})
        likely = on or (self.catalog.ground if self.catalog else background.USUAL)
        reading = Reading(side, settings.exclude, self.source.nested, guess, likely, settings.group)
        found, earlier = self._round(reading, everything), {}
        if not reading.nested and _holds_only_containers(found.values()):
            reading = replace(reading, nested=True)
            found, earlier = self._round(reading, everything), found

        scales = {}
        for kind in sorted({kind for one in found.values() for kind in one.extents}):
            extents = np.concatenate([f.extents[kind] for f in found.values() if kind in f.extents])
            scales[kind] = values.decide(kind, extents, settings.range, settings.path)
        wrong = {kind: scale for kind, (scale, _) in scales.items() if scale != guess[kind]}
        reading = replace(reading, ranges={**guess, **wrong})
        found |= self._round(reading, [i for i in found if wrong.keys() & found[i].extents.keys()])

        on = on or background.choose(row for one in found.values() for row in one.rows)
        if on != likely:
            reading = replace(reading, ground=on)
            found = self._round(reading, everything)
        for entry in self.source.containers:
            if storage.stat(entry.path) != entry.file:
                raise listing.DataChanged(settings.path, f"{private(entry.name)} was written")
        if self.catalog:
            both = itertools.chain(earlier.values(), found.values())
            self.catalog.replace([pack for one in both for pack in one.packs], reading)
        return Read(list(found.values()), scales, on)

    def _round(self, reading: Reading, numbers: Iterable[int]) -> dict[int, Findings]:
        parts = self.source.parts
        with deletion.scratch(storage.join(self.folder, "parts")) as reports:
            jobs = [
                Job(
                    parts[number],
                    number,
                    len(parts),
                    reading,
                    self.folder,
                    storage.join(reports, f"{number:05d}.json"),
                    self.catalog.share(parts[number], reading) if self.catalog else None,
                )
                for number in numbers
            ]
            beam_jobs.run_each(self.beam, "Decode", _work, jobs)
            return {job.number: _reported(job) for job in jobs}


def _holds_only_containers(found: Iterable[Findings]) -> bool:
    rows = [row for one in found for row in one.rows]
    return all(row.problem for row in rows) and any(containers.opener(row.name) for row in rows)


def _reported(job: Job) -> Findings:
    try:
        report = storage.read_json(job.report_path)
    except FileNotFoundError:
        raise WganError(
            f"Beam reported success but lost part {job.number + 1} of {job.total} of the images. "
            "Check the runner in beam.args, and that its workers share the work folder."
        ) from None
    if "error" in report:
        raise (InputError if report["kind"] == InputError.__name__ else WganError)(report["error"])
    return Findings.from_json(report)
