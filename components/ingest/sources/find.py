"""Works out what kind of source a path is, and lists it without reading any image."""

import os
import posixpath
import re
from collections.abc import Callable, Sequence

from components import storage
from components.ingest.sources import archives, files, manifest
from components.ingest.sources.arrays import Arrays
from components.ingest.sources.base import Part, Source, has_image_suffix, printable
from components.ingest.sources.files import Entry
from components.ingest.sources.tfrecords import TFRecords
from components.storage import File
from trainer.errors import InputError
from trainer.settings import digest

Opener = Callable[[File, str], Sequence[Part]]  # the file, and a prefix for its items' names

_CONTAINERS: dict[str, Opener] = {
    r"\.zip$": archives.zip_parts,
    r"\.(tar(\.(gz|bz2|xz))?|tgz|tbz2|txz)$": lambda *where: [archives.Tar(*where)],
    r"(\.np[yz]|[-.]idx3?(-ubyte)?(\.gz)?)$": lambda *where: [Arrays(*where)],
    r"\.tfrec(ords?)?(-\d+-of-\d+)?(\.gz)?$": lambda *where: [TFRecords(*where)],
}


def _opener(name: str) -> Opener | None:
    return next((o for pattern, o in _CONTAINERS.items() if re.search(pattern, name, re.I)), None)


def find(path: str) -> Source:
    try:
        source = _find(path)
    except OSError as error:
        raise InputError(f"{path} cannot be listed: {error}") from error
    if not source.parts:
        raise InputError(f"{path} is empty: it holds no image files.")
    return source


def _find(path: str) -> Source:
    if file := storage.stat(path):
        if path.lower().endswith(manifest.SUFFIXES):
            entries = manifest.entries(file)
            return Source(files.parts(entries, declared_images=True), digest(entries))
        if opener := _opener(path):
            return Source(opener(file, ""), digest(file))
        return _from_entries([Entry(printable(posixpath.basename(path)), *file)])
    entries = files.in_folder(path) if storage.is_remote(path) or os.path.isdir(path) else []
    if entries or os.path.isdir(path):
        return _from_entries(entries)
    if not files.is_pattern(path):
        raise InputError(
            f"{path} does not exist. Name a folder, an archive or a manifest of images."
        )
    if entries := files.matching(path):
        return _from_entries(entries)
    raise InputError(f"No file matches {path}. Check the pattern.")


def _from_entries(entries: list[Entry]) -> Source:
    """Archives and arrays are opened only where there are no loose images beside them."""
    has_images = any(has_image_suffix(entry.name) for entry in entries)
    loose: list[Entry] = []
    parts: list[Part] = []
    for entry in entries:
        opener = None if entry.problem else _opener(entry.name)
        if not opener:
            loose.append(entry)
        elif has_images:
            loose.append(entry._replace(problem="an archive or array among loose images"))
        else:
            parts += opener(File(entry.path, entry.size, entry.stamp), f"{entry.name}/")
    return Source(files.parts(loose) + parts, digest(entries))
