"""Works out what kind of source a path is, and lists it without decoding any image."""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import replace

from components.ingest.sources import (
    base,
    containers,
    files,
    listing,
    manifest,
    numpy_files,
    pixel_table,
    tables,
)
from components.ingest.sources.base import Entry, Part, Source
from components.ingest.sources.manifest import Listed
from components.io import storage
from components.io.storage import File
from trainer.common.errors import InputError
from trainer.common.names import private


def find(path: str, exclude: Sequence[str] = (), key: str = "", group: str = "auto") -> Source:
    """Lists the source at `path`, and divides it into parts for the workers.

    With a cache `key` that holds a fingerprint, it finds those very files or fails.
    """
    try:
        listed = _list(path, group)
        entries = [
            Entry(entry.name, entry.path, problem=base.EXCLUDED, label=entry.label, kind="excluded")
            if base.is_excluded(entry.name, exclude)
            else entry
            for entry in listed.entries
        ]
        if half := next((e for e in entries if _is_half_a_set(e)), None):
            raise InputError(
                f"{private(posixpath.dirname(half.path))} holds only part of a set of samples, "
                "since `wgan sample` has not finished there. Run that command again."
            )
        source = _from_entries(path, listing.as_promised(path, entries, key))
    except OSError as error:
        raise InputError(f"{path} cannot be listed: {private(error)}") from error
    if not source.parts:
        raise InputError(f"{path} is empty: it holds no image files.")
    return replace(
        source,
        parts=[part.grouped_by(group) for part in source.parts],
        label_origin=listed.label_origin,
        label_warnings=listed.label_warnings,
        subject_column=listed.subject_column,
    )


def _is_half_a_set(entry: Entry) -> bool:
    return posixpath.basename(entry.name) == base.UNFINISHED_SET and not entry.problem


def _list(path: str, group: str) -> Listed:
    if file := storage.stat(path):
        if listing.is_list(file) or (tables.is_table(path) and not pixel_table.parts(file, "")):
            return manifest.read(file, group)
        both = filter(None, [file, numpy_files.labels_beside(file)])
        return Listed([Entry(base.printable(posixpath.basename(one.path)), *one) for one in both])
    entries = files.in_folder(path) if storage.is_remote(path) or os.path.isdir(path) else []
    if entries or os.path.isdir(path):
        return Listed(entries)
    if not files.is_pattern(path):
        raise InputError(
            f"{path} does not exist. Name a folder, an archive or a manifest of images."
        )
    if entries := files.matching(path):
        return Listed(entries)
    raise InputError(f"No file matches {path}. Check the pattern.")


def _from_entries(path: str, entries: list[Entry]) -> Source:
    """Archives and arrays are opened only where there are no loose images beside them."""
    fingerprint = listing.fingerprint(entries)
    if any(entry.label is not None for entry in entries):  # a manifest's
        return Source(files.parts(entries, declared_images=True), fingerprint)
    if any(base.has_image_suffix(e.name) and e.kind != "excluded" for e in entries):
        return _loose_images(entries, fingerprint)
    sound = [entry for entry in entries if not entry.problem]
    if numpy_files.hold_an_image_each([entry.file for entry in sound]):
        return Source(files.parts(entries), fingerprint, nested=True)

    opened: dict[Entry, Sequence[Part]] = {}
    label_files: set[File | None] = set()
    for entry in sound:
        prefix = "" if entry.path == path else f"{entry.name}/"
        if (opener := containers.opener(entry.name)) and (parts := opener(entry.file, prefix)):
            opened[entry] = parts
            label_files.add(numpy_files.labels_beside(entry.file))
    opened |= {entry: [] for entry in sound if entry.file in label_files}
    loose = files.parts([entry for entry in entries if entry not in opened])
    return Source(loose + [p for some in opened.values() for p in some], fingerprint, list(opened))


def _loose_images(entries: list[Entry], fingerprint: str) -> Source:
    image_bytes, shut = 0, []
    for position, entry in enumerate(entries):
        if base.has_image_suffix(entry.name):
            image_bytes += entry.size
        elif not (entry.problem or tables.is_table(entry.name)) and containers.opener(entry.name):
            entries[position] = entry._replace(problem=base.AMONG_IMAGES)
            shut.append(entry)
    warnings = []
    if sum(entry.size for entry in shut) > 2 * image_bytes:  # more than a zip of the same images
        warnings.append(
            f"Only the loose images are used, but most of the data is in files such as "
            f"{private(shut[0].name)}. To read those, leave the images out with "
            "data.exclude."
        )
    return Source(files.parts(entries), fingerprint, warnings=warnings)
