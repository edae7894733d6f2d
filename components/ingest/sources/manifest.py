"""The files that a table names, when the table is itself the source."""

import os
import posixpath
import unicodedata

from components.ingest import problems
from components.ingest.sources import files, tables
from components.ingest.sources.base import Entry, has_image_suffix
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


def entries(file: File) -> list[Entry]:
    if file.size > problems.MAX_MANIFEST_BYTES:
        raise InputError(
            f"{file.path} is past the limit of {problems.MAX_MANIFEST_BYTES >> 20} MB."
        )
    folder, own_name = posixpath.split(file.path)
    remote_files: dict[str, dict[str, File]] = {}
    listed = [
        _entry(folder, name, remote_files)._replace(label=label)
        for name, label in tables.read(file.path, storage.read(file.path))
    ]
    # Whole paths are not looked for elsewhere: that could find a backup of a folder that is away.
    are_ids = all(e.problem and not ("/" in e.name and has_image_suffix(e.name)) for e in listed)
    if not (listed and are_ids):
        return listed
    images = {e.name: e for e in files.in_folder(folder or ".") if has_image_suffix(e.name)}
    found = tables.resolve(own_name, (entry.name for entry in listed), images)
    return [
        images[found[entry.name]]._replace(label=entry.label)
        if entry.name in found
        else entry._replace(problem="missing file, or one of several with that name")
        for entry in listed
    ]
