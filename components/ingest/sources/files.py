"""Images that are files of their own: in a folder, matched by a pattern or named in a manifest."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from components.ingest import problems
from components.ingest.sources.base import (
    UNREAD,
    Entry,
    Item,
    Part,
    in_parts,
    inode,
    is_litter,
    matches,
    most_images,
    printable,
)
from components.io import storage
from components.io.buckets import REQUESTS_AT_ONCE

WORKDIR_MARKER = "wgan-workdir.json"  # a folder that holds it is our output, never input
BROKEN_LINK = "broken link"
_BYTES_AT_ONCE = 256 << 20


@dataclass(frozen=True)
class Files(Part):
    """A part that reads some loose files, local or remote."""

    entries: Sequence[Entry]
    declared_images: bool

    @property
    def count(self) -> int | None:
        names = [entry.name for entry in self.entries]
        return len(names) if all(entry.problem for entry in self.entries) else most_images(names)

    def units(self) -> list[str]:
        return [ascii((*entry, inode(entry.path))) for entry in self.entries]

    def items(self) -> Iterator[Item]:
        return (item for _, item in self.items_of(range(len(self.entries))))

    def items_of(self, units: Sequence[int]) -> Iterator[tuple[int, Item]]:
        return zip(units, self._read_all([self.entries[unit] for unit in units]), strict=True)

    def _read_all(self, entries: list[Entry]) -> Iterator[Item]:
        if not any(storage.is_remote(entry.path) for entry in entries):
            yield from map(self._item, entries)
            return
        yield self._item(entries[0])  # alone, or each thread would build a client
        largest = max(1, *(entry.size for entry in entries))
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            for some in in_parts(entries[1:], max(1, _BYTES_AT_ONCE // largest)):
                yield from pool.map(self._item, some)

    def _item(self, entry: Entry) -> Item:
        problem = problems.FILE_TOO_LARGE if entry.size > problems.MAX_FILE_BYTES else entry.problem
        content, kind = None, entry.kind
        if not problem:
            try:
                content = _read(entry)
            except OSError as error:
                problem, kind = UNREAD + _reason(error), "unread"
        return Item(
            entry.name, content, problem, entry.label, self.declared_images, "", kind, entry.subject
        )


def _read(entry: Entry) -> bytes:
    content = storage.read(entry.path)
    # An object that is replaced never gets its old time back, so a bucket need not be asked.
    if not storage.is_remote(entry.path) and storage.stat(entry.path) != entry.file:
        raise OSError(0, "it was being written")
    return content


def parts(entries: Sequence[Entry], declared_images: bool = False) -> list[Part]:
    """Divides the files into parts, in the order of their names' hashes."""
    # In hash order each shard is a fair sample of the classes, which streamed training needs.
    mixed = sorted(entries, key=lambda entry: hashlib.sha256(entry.name.encode()).digest())
    return [Files(some, declared_images) for some in in_parts(mixed)]


def _reason(error: OSError) -> str:
    return (error.strerror or "cannot be read").lower()


def local_entry(name: str, path: str) -> Entry:
    """Returns a local file's entry, with the problem if it cannot be read."""
    if file := storage.stat(path):
        return Entry(name, *file, problem="" if os.access(path, os.R_OK) else "permission denied")
    if os.path.exists(path):
        return Entry(name, path, problem="not a regular file")
    if os.path.islink(path):
        return Entry(name, path, problem=BROKEN_LINK)
    return Entry(name, path, problem="missing file")


def in_folder(folder: str) -> list[Entry]:
    """Lists the files at any depth under a folder, without system clutter or local work folders."""
    if storage.is_remote(folder):
        found = (
            (storage.relative(file.path, folder), file) for file in storage.files_under(folder)
        )
        return [Entry(name, *file) for name, file in found if not is_litter(name)]
    entries: list[Entry] = []
    visited: set[str] = set()
    # Links wait until the real folders are done, so that a file keeps its real name and label.
    folders = [(folder, "")]
    links: list[tuple[str, str]] = []
    while folders or links:
        path, prefix = folders.pop() if folders else links.pop(0)
        if os.path.realpath(path) in visited:
            entries.append(
                Entry(
                    prefix[:-1], path, problem="link to a folder that is already read", kind="link"
                )
            )
            continue
        visited.add(os.path.realpath(path))
        try:
            children = sorted(os.scandir(path), key=lambda child: child.name)
        except OSError as error:
            entries.append(Entry(prefix[:-1] or ".", path, problem=_reason(error)))
            continue
        for child in children:
            name = prefix + printable(child.name)
            if is_litter(child.name):
                continue
            if not os.path.isdir(child.path):
                entries.append(local_entry(name, child.path))
            elif not os.path.exists(os.path.join(child.path, WORKDIR_MARKER)):
                (links if child.is_symlink() else folders).append((child.path, name + "/"))
    return sorted(entries)


def is_pattern(path: str) -> bool:
    return any(character in path for character in "*?[")


def split_pattern(path: str) -> tuple[str, list[str]]:
    """Splits a glob into its fixed start and the pieces to match below that.

    A path that exists is taken literally.
    """
    pieces = path.split("/")
    fixed = len(pieces)
    while is_pattern(root := "/".join(pieces[:fixed])) and not os.path.exists(root):
        fixed -= 1
    return root or ("/" if fixed else "."), pieces[fixed:]


def matching(pattern: str) -> list[Entry]:
    """Lists the files that match a glob pattern."""
    root, pieces = split_pattern(pattern)
    if not storage.is_remote(root) and not os.path.isdir(root):
        return []
    return [entry for entry in in_folder(root) if matches(entry.name.split("/"), pieces)]
