"""Reads a source on Beam into decoded images and an index that accounts for every file."""

from components import beam_jobs, deletion, storage
from components.ingest import index, worker
from components.ingest.index import Row
from components.ingest.sources import listing
from components.ingest.sources.base import PASSING, Source
from components.ingest.sources.find import find
from components.settings import BeamSettings, DataSettings
from trainer import progress
from trainer.errors import InputError, WganError


def ingest(
    settings: DataSettings, side: int, beam: BeamSettings, folder: str, *, key: str = ""
) -> list[Row]:
    """Keeps enough of each image to make one of `side` pixels.

    `key` is what the result will be cached under. If it holds the source's fingerprint, reading
    anything but those files is a failure, because no runner lets a step that succeeds opt out.
    """
    source = find(settings.path, key)
    parts = source.parts
    jobs = [worker.Job(part, i, len(parts), side, folder) for i, part in enumerate(parts)]
    with deletion.scratch(storage.join(folder, "parts")):
        beam_jobs.run_each(beam, "Decode", worker.run, jobs)
        rows = index.with_labels([row for job in jobs for row in _reported_rows(job)])
    if listing.is_promise(key):
        _require_as_listed(settings.path, source, rows)
    _require_readable(rows, settings)
    index.save(folder, rows)
    progress.finish("Ingest", f"{sum(not row.problem for row in rows):,} images read")
    return rows


def _reported_rows(job: worker.Job) -> list[Row]:
    report = storage.read_json(job.report_path) if storage.is_file(job.report_path) else {}
    if "error" in report:
        raise InputError(report["error"])
    if "rows" not in report or job.part.count not in (None, len(report["rows"])):
        raise WganError(
            f"Beam reported success but lost part {job.number + 1} of {job.of} of the images. "
            "Check the runner in beam.args, and that its workers share the work folder."
        )
    return [Row(*row) for row in report["rows"]]


def _require_as_listed(path: str, source: Source, rows: list[Row]) -> None:
    for row in rows:
        if row.problem.startswith(PASSING) and listing.matters(row.name):
            raise listing.DataChanged(path, f"{row.name} was {row.problem}")
    for entry in source.containers:
        if storage.stat(entry.path) != (entry.path, entry.size, entry.stamp):
            raise listing.DataChanged(path, f"{entry.name} was written")


def _require_readable(rows: list[Row], settings: DataSettings) -> None:
    unreadable = [row for row in rows if row.unreadable]
    readable = sum(not row.problem for row in rows)
    if not readable:
        found = f": {index.commonest_problems(rows)}" if rows else ""
        raise InputError(f"{settings.path} holds no readable image{found}.")
    images = readable + len(unreadable)
    if len(unreadable) > settings.max_unreadable * images:
        raise InputError(
            f"{len(unreadable):,} of the {images:,} images in {settings.path} are unreadable, more "
            f"than data.max_unreadable ({settings.max_unreadable:g}) allows: "
            f"{index.commonest_problems(unreadable)}. Repair them or raise the setting."
        )
