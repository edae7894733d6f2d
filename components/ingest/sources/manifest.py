"""The files that a table names, when the table is itself the source."""

import os
import posixpath
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from components.ingest import problems
from components.ingest.sources import files, tables
from components.ingest.sources.base import OWN_LABELS, Entry, has_image_suffix
from components.ingest.sources.finder import Finder
from components.io import storage
from components.io.storage import File
from trainer.common.errors import InputError


def _entry(folder: str, name: str, remote_files: dict[str, dict[str, File]]) -> Entry:
    path = name if storage.is_remote(name) else storage.join(folder, name)
    if not storage.is_remote(path):
        # macOS writes accents as separate characters; editors write them joined.
        spellings = (path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path))
        return files.local_entry(name, next(filter(os.path.exists, spellings), path))
    parent = posixpath.dirname(path)
    if parent not in remote_files:  # one listing per folder, not one request per file
        remote_files[parent] = {file.path: file for file in storage.files_under(parent)}
    file = remote_files[parent].get(path)
    return Entry(name, *file) if file else Entry(name, path, problem="missing file")


class Listed(NamedTuple):
    """A source's files, with where their labels and subjects came from."""

    entries: list[Entry]
    label_origin: str = OWN_LABELS
    label_warnings: Sequence[str] = ()
    subject_column: str = ""


def read(file: File, group: str = "auto") -> Listed:
    """Lists the files that a manifest names, with their labels and subjects."""
    if file.size > problems.MAX_MANIFEST_BYTES:
        raise InputError(
            f"{file.path} is past the limit of {problems.MAX_MANIFEST_BYTES >> 20} MB."
        )
    folder, own_name = posixpath.split(file.path)
    table = tables.read(file.path, storage.read(file.path), group)
    tries = (_files(folder, own_name, keys) for keys in table.keys)
    found = next((some for some in tries if any(not row[0].problem for row in some)), None)
    found = found or _files(folder, own_name, table.keys[0])  # each with why it is missing
    labels = table.labels or [""] * len(found)
    subjects = table.subjects or [""] * len(found)
    why = table.doubt or table.hint
    return Listed(
        [
            entry._replace(label=label, subject=subject)
            for row, label, subject in zip(found, labels, subjects, strict=True)
            for entry in row
        ],
        f"{own_name} ({table.column})" if table.column else OWN_LABELS,
        [f"Labels are not used: {own_name} {why}."] if why else [],
        table.subject_column,
    )


def _files(folder: str, table: str, keys: list[str]) -> list[list[Entry]]:
    """For each key. A bare id may mean a photo and its mask, which differ only in their suffix."""
    remote_files: dict[str, dict[str, File]] = {}
    listed = [_entry(folder, key, remote_files) for key in keys]
    if not (listed and all(entry.problem for entry in listed)):
        return [[entry] for entry in listed]
    images = {e.name: e for e in files.in_folder(folder or ".") if has_image_suffix(e.name)}
    found = Finder(images).resolve(table, keys)
    if any("/" in key and has_image_suffix(key) for key in keys):
        # A whole path may lose its start, as one from another machine must. It never gains a
        # folder: that could find a backup of one that is away.
        found = {k: names for k, names in found.items() if k.endswith(f"/{names[0]}")}
    else:
        why = "missing file, or in several folders"
        listed = [entry._replace(problem=why) for entry in listed]
    return [[images[name] for name in found.get(entry.name, ())] or [entry] for entry in listed]
