"""Reads a source on Beam. A part is read again if the whole shows that it was read another way."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from components import beam_jobs
from components.ingest import values, worker
from components.ingest.cache import Catalog
from components.ingest.findings import Findings
from components.ingest.prepare import Reading
from components.ingest.sources import containers, listing
from components.ingest.sources.base import Source
from components.io import deletion, storage
from components.settings import BeamSettings, DataSettings
from trainer.common.errors import InputError, WganError


@dataclass(frozen=True)
class Rounds:
    source: Source
    settings: DataSettings
    beam: BeamSettings
    folder: str
    catalog: Catalog | None

    def read(self, side: int) -> tuple[list[Findings], dict[str, tuple[values.Range, str]]]:
        """Each part's findings, and for each kind of number its scale and any warning."""
        settings, everything = self.settings, range(len(self.source.parts))
        guess = values.first_guess(settings.range, self.catalog.ranges if self.catalog else {})
        reading = Reading(side, settings.exclude, self.source.nested, guess)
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

        for entry in self.source.containers:
            if storage.stat(entry.path) != entry.file:
                raise listing.DataChanged(settings.path, f"{entry.name} was written")
        if self.catalog:
            both = itertools.chain(earlier.values(), found.values())
            self.catalog.replace([pack for one in both for pack in one.packs], reading.ranges)
        return list(found.values()), scales

    def _round(self, reading: Reading, numbers: Iterable[int]) -> dict[int, Findings]:
        parts = self.source.parts
        with deletion.scratch(storage.join(self.folder, "parts")) as reports:
            jobs = [
                worker.Job(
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
            beam_jobs.run_each(self.beam, "Decode", worker.run, jobs)
            return {job.number: _reported(job) for job in jobs}


def _holds_only_containers(found: Iterable[Findings]) -> bool:
    rows = [row for one in found for row in one.rows]
    return all(row.problem for row in rows) and any(containers.opener(row.name) for row in rows)


def _reported(job: worker.Job) -> Findings:
    try:
        report = storage.read_json(job.report_path)
    except FileNotFoundError:
        raise WganError(
            f"Beam reported success but lost part {job.number + 1} of {job.of} of the images. "
            "Check the runner in beam.args, and that its workers share the work folder."
        ) from None
    if "error" in report:
        raise (InputError if report["kind"] == InputError.__name__ else WganError)(report["error"])
    return Findings.from_json(report)
