"""Reads a source on Beam into decoded images and an index that accounts for every file."""

from components import beam_jobs, deletion, storage
from components.ingest import index, worker
from components.ingest.index import Row
from components.ingest.sources.find import find
from components.settings import BeamSettings, DataSettings
from trainer import progress
from trainer.errors import InputError, WganError


def ingest(settings: DataSettings, side: int, beam: BeamSettings, folder: str) -> list[Row]:
    """Keeps enough of each image to make one of `side` pixels."""
    parts = find(settings.path).parts
    jobs = [worker.Job(part, i, len(parts), side, folder) for i, part in enumerate(parts)]
    with deletion.scratch(storage.join(folder, "parts")):
        beam_jobs.run_each(beam, "Decode", worker.run, jobs)
        rows = index.with_labels([row for job in jobs for row in _reported_rows(job)])
    _require_readable(rows, settings)
    index.save(folder, rows)
    skipped = sum(bool(row.problem) for row in rows)
    progress.finish("Ingest", f"{len(rows) - skipped:,} images read, {skipped:,} files skipped")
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
