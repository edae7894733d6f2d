"""The fingerprint of a listing. Caches are keyed by it, so it must be true of what is read."""

import hashlib
import re
from collections.abc import Sequence

from components.ingest.sources.base import Entry, inode
from trainer.common.errors import WganError

# Never images or labels, and a scheduled run's own log may grow beside the images.
_NOTES = (".log", ".out", ".err", ".txt", ".md")
_FINGERPRINT = re.compile(r"listed:[0-9a-f]{20}@(\d+\.\d+)")  # ends with the newest file's time


class DataChanged(WganError):
    def __init__(self, path: str, how: str) -> None:
        super().__init__(
            f"{path} changed while the run was reading it: {how}. Nothing was kept. Run again once "
            "it is still."
        )


def matters(name: str) -> bool:
    return not name.lower().endswith(_NOTES)


def fingerprint(entries: Sequence[Entry]) -> str:
    """Cheap, and changes when any file does."""
    inodes = [inode(e.path) for e in entries if matters(e.name) and e.kind != "excluded"]
    return f"{_promise(entries)}+{hashlib.sha256(ascii(inodes).encode()).hexdigest()[:12]}"


def _promise(entries: Sequence[Entry]) -> str:
    """Of names, sizes and change times, which unlike inodes are the same on every mount."""
    content, newest = hashlib.sha256(), 0.0
    for entry in entries:
        if matters(entry.name) and entry.kind != "excluded":
            content.update(ascii(entry[:-1]).encode())
            newest = max(newest, entry.stamp)
    return f"listed:{content.hexdigest()[:20]}@{float(newest)!r}"


def is_promise(key: str) -> bool:
    """A cache key holds one of our fingerprints, or is any text of the caller's own."""
    return _FINGERPRINT.search(key) is not None


def as_promised(path: str, entries: list[Entry], key: str) -> list[Entry]:
    """The entries that the key's fingerprint stands for. Later arrivals wait for the next run."""
    promised = _FINGERPRINT.search(key)
    if not promised:
        return entries
    newest = float(promised[1])
    kept = [entry for entry in entries if entry.stamp <= newest or not matters(entry.name)]
    if _promise(kept) != promised[0]:
        newer = next((e.name for e in entries if e.stamp > newest and matters(e.name)), None)
        raise DataChanged(path, f"{newer} was written" if newer else "files were moved or removed")
    return kept
