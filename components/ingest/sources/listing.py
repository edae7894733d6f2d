"""The fingerprint of a listing. Caches are keyed by it, so it must be true of what is read."""

import contextlib
import functools
import hashlib
import heapq
import re
from collections.abc import Sequence

from components.ingest.sources import base, tables
from components.ingest.sources.base import Entry
from components.io.storage import File
from trainer.common.errors import WganError
from trainer.common.names import private

# Never images, and a scheduled run's own log may grow beside the images.
_NOTES = (".log", ".out", ".err", ".txt", ".md")
_TEXTS_LOOKED_AT = 32  # since there may be one for each image, and each costs a request
_FINGERPRINT = re.compile(r"listed:[0-9a-f]{20}@(\d+\.\d+)")  # ends with the newest file's time


class DataChanged(WganError):
    """Raised when a source's files change while a run is reading them."""

    def __init__(self, path: str, how: str) -> None:
        super().__init__(
            f"{path} changed while the run was reading it: {how}. Nothing was kept. Run again once "
            "it is still."
        )


def matters(name: str) -> bool:
    """Returns whether a file could affect the result, which logs and notes do not."""
    return not name.lower().endswith(_NOTES)


@functools.lru_cache(_TEXTS_LOOKED_AT)
def is_list(file: File) -> bool:
    """Returns whether the file is a `.txt` that lists images with their labels."""
    with contextlib.suppress(OSError):
        is_text = file.path.lower().endswith(".txt")
        return is_text and tables.is_list(file.path, base.head(file, tables.LIST_HEAD_BYTES))
    return False


def _watched(entries: Sequence[Entry]) -> list[Entry]:
    """Those that a result depends on, which include text files that list labels."""
    texts = (e for e in entries if e.name.lower().endswith(".txt") and not e.problem)
    largest = heapq.nlargest(_TEXTS_LOOKED_AT, texts, key=lambda entry: entry.size)
    lists = {entry.name for entry in largest if is_list(entry.file)}
    return [e for e in entries if (matters(e.name) or e.name in lists) and e.kind != "excluded"]


def fingerprint(entries: Sequence[Entry]) -> str:
    """Returns a cheap hash of the listing, which changes when any file that matters does."""
    inodes = [base.inode(entry.path) for entry in _watched(entries)]
    return f"{_promise(entries)}+{hashlib.sha256(ascii(inodes).encode()).hexdigest()[:12]}"


def _promise(entries: Sequence[Entry]) -> str:
    """Of names, sizes and change times, which unlike inodes are the same on every mount."""
    content, newest = hashlib.sha256(), 0.0
    for entry in _watched(entries):
        content.update(ascii(entry[:-2] + (entry.subject,) * bool(entry.subject)).encode())
        newest = max(newest, entry.stamp)
    return f"listed:{content.hexdigest()[:20]}@{float(newest)!r}"


def is_promise(key: str) -> bool:
    """Returns whether a cache key holds one of our fingerprints, and not just the caller's text."""
    return _FINGERPRINT.search(key) is not None


def as_promised(path: str, entries: list[Entry], key: str) -> list[Entry]:
    """Returns the entries that the key's fingerprint stands for, or raises DataChanged.

    Later arrivals wait for the next run.
    """
    promised = _FINGERPRINT.search(key)
    if not promised:
        return entries
    newest = float(promised[1])
    later = dict.fromkeys(entry.name for entry in _watched(entries) if entry.stamp > newest)
    kept = [entry for entry in entries if entry.name not in later]
    if _promise(kept) != promised[0]:
        newer = next(iter(later), None)
        how = f"{private(newer)} was written" if newer else "files were moved or removed"
        raise DataChanged(path, how)
    return kept
