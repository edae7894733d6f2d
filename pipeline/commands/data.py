"""`wgan data`: what a run would use, on which side of the split, and what it would skip."""

import csv
import io
import os
from typing import NamedTuple

import click
from pydantic import Field
from rich.console import Console

from components.ingest.index import Row
from components.io import storage
from components.report import notices
from components.results import DataSummary
from components.settings import DataSettings
from components.transform import split
from pipeline import preflight
from pipeline.config import Config
from pipeline.frontend.arguments import WORKDIR, Images, Path, Settings, checked_arguments
from pipeline.frontend.child import Child
from pipeline.frontend.job import Job
from pipeline.frontend.session import Session, in_session_with_settings
from pipeline.frontend.terminal import print_warnings
from pipeline.workdir import overlap
from trainer.common import progress
from trainer.common.errors import InputError

_SIDES = {split.TRAIN: "train", split.HELD_OUT: "holdout"}
_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_MOST_SKIPPED_SHOWN = 10


class DataFile(NamedTuple):
    """Describes one file, as a row of `wgan data --list`. What does not apply is empty."""

    path: str
    label: str
    group: str
    split: str  # train or holdout
    copy_of: str
    skipped: str  # why
    conflict: str  # the other labels that its copies have


class Data(DataSummary):
    """Holds the summary of a data set, and a row for each of its files."""

    files: list[DataFile] = Field([], exclude=True, repr=False)


@click.command()
@click.argument("data_or_config", metavar="DATA")
@click.option("--export", metavar="DIR", help="Write every used image there, as training sees it.")
@click.option(
    "--list", "listing", metavar="FILE.csv", help="Write each file's label, group and side there."
)
@in_session_with_settings
def command(session: Session, data_or_config: str, export: str | None, listing: str | None) -> None:
    """Read a collection of images, and say what is used and what is skipped."""
    summary = _read(session, session.config(data_or_config), export, listing)
    session.report({"data": summary.to_dict()}, lambda console, _: show_data(console, summary))


@checked_arguments
def data(
    data: Images,
    *,
    settings: Settings | None = None,
    workdir: Path = WORKDIR,
    quiet: bool = False,
) -> Data:
    """Reads the images as a run would, and returns what is used and what is skipped.

    The result's `files` has each file's label, group and side of the split.
    """
    with Child(workdir, quiet) as child:
        return child.call(_read, child.config("data", data, settings), None)


def _read(job: Job, config: Config, export: str | None, listing: str | None = None) -> Data:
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
        is_tile = settings.is_tiled and row.name.endswith(f"#{row.left},{row.top}")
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


def show_data(console: Console, summary: DataSummary) -> None:
    """Prints how many images are used, the first few skipped files, and the warnings."""
    skipped = summary.skipped
    console.print(f"{summary.used:,} images used, {len(skipped):,} files skipped.", style="bold")
    for file in skipped[:_MOST_SKIPPED_SHOWN]:
        console.print(f"  {file.path}: {file.reason}".replace("\n", "\\n"), soft_wrap=True)
    if len(skipped) > _MOST_SKIPPED_SHOWN:
        console.print(f"In all: {summary.skip_reasons}. --json lists every file.")
    print_warnings(console, summary.warnings)
