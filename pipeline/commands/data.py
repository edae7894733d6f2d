"""`wgan data`: what a run would use, on which side of the split, and what it would skip."""

import csv
import io
import os

from components.ingest.index import Row
from components.io import storage
from components.report import notices
from components.settings import DataSettings
from components.transform import split
from pipeline import preflight
from pipeline.commands.job import Job
from pipeline.config import Config
from pipeline.results import Data, DataFile
from pipeline.workdir import overlap
from trainer.common import progress
from trainer.common.errors import InputError

_SIDES = {split.TRAIN: "train", split.HELD_OUT: "holdout"}
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def data(job: Job, config: Config, export: str | None, listing: str | None = None) -> Data:
    """`listing` is the CSV file to write, with a row for each file of the data."""
    if export:
        preflight.require_writable(export, "--export")
        overlap.check_export(export, job.workdir, config)
    if listing is not None:
        _check_listing(listing, job, config)
    with job.scratch(config) as scratch:
        preflight.require_room_for_tiles(config.data, scratch.folder)
        from components.transform import export as exporter
        from components.transform import groups
        from components.transform.transform import prepare

        dataset = prepare(config.data, config.beam, scratch.folder, scratch.cache)
        if export:
            exporter.export(dataset, export)
    try:
        split.require_enough_rows(config.data, *map(dataset.used, _SIDES))
    except InputError as too_few:
        progress.warn(str(too_few))
    files = _files(dataset.rows, groups.conflicts(dataset.rows), config.data)
    if listing:
        storage.write(listing, _as_csv(files))
    summary = dataset.summary() | {"warnings": notices.sentences(dataset.warnings)}
    return Data(**summary, files=files)


def _check_listing(path: str, job: Job, config: Config) -> None:
    if not path.lower().endswith(".csv") or os.path.isdir(path):
        raise InputError(f"--list {path}: name a file that ends in .csv.")
    preflight.require_writable(path if storage.is_remote(path) else os.path.dirname(path), "--list")
    serving = job.workdir.serving(config).path
    overlap.check_output(path, "--list", job.workdir, serving, [config.data.model_dump()])


def _files(rows: list[Row], conflicts: list[list[Row]], settings: DataSettings) -> list[DataFile]:
    """A file stands for all its tiles. A group and a picture are named by their first file."""

    def name(row: Row) -> str:
        is_tile = settings.fit == "tiles" and row.name.endswith(f"#{row.left},{row.top}")
        return row.name.rpartition("#")[0] if is_tile else row.name

    rows = sorted(rows, key=lambda row: (bool(row.problem), row.name))
    groups: dict[str, str] = {}
    pictures: dict[str, str] = {}
    for row in sorted((row for row in rows if row.content_hash), key=lambda row: not row.subject):
        groups.setdefault(split.group(row), row.subject or name(row))
    for row in (row for row in rows if row.content_hash):
        pictures.setdefault(split.picture(row), name(row))
    rivals = {
        name(row): {one.label for one in some} - {row.label} for some in conflicts for row in some
    }
    files: dict[str, DataFile] = {}
    for row in rows:
        original = pictures.get(split.picture(row), "")
        files[name(row)] = files.get(name(row)) or DataFile(
            path=name(row),
            label=row.label or "",
            group=groups.get(split.group(row), ""),
            split="" if row.problem else _SIDES[split.side(row)],
            copy_of="" if original == name(row) else original,
            skipped=row.problem,
            conflict=", ".join(sorted(map(str, rivals.get(name(row), ())))),
        )
    return sorted(files.values())


def _as_csv(files: list[DataFile]) -> bytes:
    """`conflict` is there only if some row has one."""

    def as_text(cell: str) -> str:
        is_formula = cell.startswith(_FORMULA) and not cell.lstrip("+-").isdigit()
        return f"'{cell}" if is_formula else cell

    columns = slice(None if any(file.conflict for file in files) else -1)
    rows = (map(as_text, row[columns]) for row in (DataFile._fields, *files))
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")
