"""Works out what kind of source a path is, and lists it without reading any image."""

import os
import posixpath
import re
from collections.abc import Callable, Sequence

from components import storage
from components.ingest.sources import archives, files, listing, manifest
from components.ingest.sources.arrays import Arrays
from components.ingest.sources.base import Entry, Part, Source, has_image_suffix, printable
from components.ingest.sources.tfrecords import TFRecords
from components.storage import File
from trainer.errors import InputError

Opener = Callable[[File, str], Sequence[Part]]  # the file, and a prefix for its items' names

_CONTAINERS: dict[str, Opener] = {
    r"\.zip$": archives.zip_parts,
    r"\.(tar(\.(gz|bz2|xz))?|tgz|tbz2|txz)$": lambda *where: [archives.Tar(*where)],
    r"(\.np[yz]|[-.]idx3?(-ubyte)?(\.gz)?)$": lambda *where: [Arrays(*where)],
    r"[._]tfrec(ords?)?(-\d+-of-\d+)?(\.gz)?$": lambda *where: [TFRecords(*where)],
}


def _opener(name: str) -> Opener | None:
    return next((o for pattern, o in _CONTAINERS.items() if re.search(pattern, name, re.I)), None)


def find(path: str, key: str = "") -> Source:
    """With a cache `key` that holds a fingerprint, it finds those very files or fails."""
    try:
        entries = listing.as_promised(path, _list(path), key)
        source = _from_entries(path, entries)
    except OSError as error:
        raise InputError(f"{path} cannot be listed: {error}") from error
    if not source.parts:
        raise InputError(f"{path} is empty: it holds no image files.")
    return source


def _list(path: str) -> list[Entry]:
    if file := storage.stat(path):
        if path.lower().endswith(manifest.SUFFIXES):
            return manifest.entries(file)
        return [Entry(printable(posixpath.basename(path)), *file)]
    entries = files.in_folder(path) if storage.is_remote(path) or os.path.isdir(path) else []
    if entries or os.path.isdir(path):
        return entries
    if not files.is_pattern(path):
        raise InputError(
            f"{path} does not exist. Name a folder, an archive or a manifest of images."
        )
    if entries := files.matching(path):
        return entries
    raise InputError(f"No file matches {path}. Check the pattern.")


def _from_entries(path: str, entries: list[Entry]) -> Source:
    """Archives and arrays are opened only where there are no loose images beside them."""
    fingerprint = listing.fingerprint(entries)
    if any(entry.label is not None for entry in entries):
        return Source(files.parts(entries, declared_images=True), fingerprint)
    has_images = any(has_image_suffix(entry.name) for entry in entries)
    loose: list[Entry] = []
    containers: list[Entry] = []
    parts: list[Part] = []
    for entry in entries:
        opener = None if entry.problem else _opener(entry.name)
        if not opener:
            loose.append(entry)
        elif has_images:
            loose.append(entry._replace(problem="an archive or array among loose images"))
        else:
            containers.append(entry)
            prefix = "" if entry.path == path else f"{entry.name}/"
            parts += opener(File(entry.path, entry.size, entry.stamp), prefix)
    return Source(files.parts(loose) + parts, fingerprint, containers)
