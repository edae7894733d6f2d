"""Decoded images from the last read of a source, so that a run decodes only what changed.

Workers write packs of outcomes, and the launcher a catalog of which packs hold which units. Each
file is named by the hash of its content, and one that does not match its name is as good as absent.
Every run hashes all of it, so the hash is a quick one, against damage and not forgery.
"""

import contextlib
import dataclasses
import functools
import hashlib
import heapq
import json
import math
import posixpath
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xxhash

from components.ingest import background, code_version, values
from components.ingest.index import Row
from components.ingest.prepare import Outcome, Reading
from components.ingest.sources.base import Part
from components.io import deletion, storage
from trainer.common.errors import WganError
from trainer.common.hashes import DIGEST, digest

FORMAT = 1
KEPT_DAYS = 30  # of a source that is no longer read
_OUR_FILES = r"[0-9a-f]{32}\.(pack|catalog)"
_PACK_BYTES = 4 << 20
_OPEN_PACKS = 32
_PACK_ENTRIES = 4096
_WORTH_READING = 1 / 8  # of a pack's units, that a part wants
_EDGES = 2  # packs that a part only touches, since new files have moved its ends

Pack = tuple[str, Sequence[int]]  # its name, and its units' short keys


def _save(folder: str, suffix: str, header: Any, body: list[Any], known: Sequence[str] = ()) -> str:
    """A line of JSON, and then the bytes of the arrays in `body`."""
    content = b"".join([json.dumps({"format": FORMAT, **header}).encode(), b"\n", *body])
    name = f"{xxhash.xxh128_hexdigest(content)}.{suffix}"
    if name not in known:
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            storage.write(storage.join(folder, name), content)
    return name


def _load(folder: str, name: str) -> dict[str, Any] | None:
    try:
        content = storage.read(storage.join(folder, name))
    except OSError:
        return None
    if xxhash.xxh128_hexdigest(content) != name[:32]:
        return None
    end = content.index(b"\n")
    return json.loads(content[:end]) | {"body": np.frombuffer(content, np.uint8, offset=end + 1)}


def keys(part: Part, reading: Reading, decoder: str) -> list[str]:
    """Returns the cache key of each of the part's units."""
    how = ascii((decoder, dataclasses.replace(reading, ranges={})))
    return [hashlib.sha256((how + unit).encode()).hexdigest()[:32] for unit in part.units()]


def _short(key: str) -> int:
    return int(key[:15], 16)


def newest_first(root: str) -> list[deletion.Proof]:
    """Returns a deletion proof for each source's cached files, newest first."""
    return deletion.newest_first(storage.join(root, "decoded"), DIGEST, _OUR_FILES)


@dataclasses.dataclass(frozen=True)
class Share:
    """The part of the cache that one worker needs."""

    folder: str
    decoder: str
    packs: Sequence[str]


class Catalog:
    """The launcher's index of which cached packs hold which units of a source."""

    def __init__(self, root: str, path: str, side: int) -> None:
        self._root = root
        self._folder = storage.join(root, "decoded", digest([FORMAT, path, side]))
        self._decoder = code_version.digest()
        found = [f for f in storage.files_under(self._folder) if f.path.endswith(".catalog")]
        newest = max(found, key=lambda file: file.stamp, default=None)
        stored = newest and _load(self._folder, posixpath.basename(newest.path))
        self._stored = stored or {"packs": [], "ranges": {}, "body": b""}
        # Each unit's short key, in order, and the number of a pack that holds it.
        self._keys, self._places = np.frombuffer(bytes(self._stored["body"]), "<i8").reshape(2, -1)
        self._sizes = np.bincount(self._places)

    @property
    def ranges(self) -> values.Ranges:
        return {kind: tuple(scale) for kind, scale in self._stored["ranges"].items()}

    @property
    def ground(self) -> str:
        return self._stored.get("ground", background.USUAL)

    def share(self, part: Part, reading: Reading) -> Share:
        """Returns the packs that are worth reading for this part."""
        wanted: Counter[int] = Counter()
        if self._stored["packs"]:
            short = list(map(_short, keys(part, reading, self._decoder)))
            ends = (np.searchsorted(self._keys, short, s) for s in ("left", "right"))
            wanted.update(place for a, b in zip(*ends, strict=True) for place in self._places[a:b])
        # If an archive was shuffled, reading every pack for a unit or two costs more than it saves.
        worth = {at for at in wanted if wanted[at] >= _WORTH_READING * self._sizes[at]}
        worth.update(heapq.nlargest(_EDGES, wanted.keys() - worth, key=wanted.__getitem__))
        return Share(
            self._folder, self._decoder, [self._stored["packs"][at] for at in sorted(worth)]
        )

    def replace(self, packs: Sequence[Pack], reading: Reading) -> None:
        """Keeps only these packs, and removes other sources that are past their time."""
        names = [name for name, _ in packs]
        short = np.concatenate([np.zeros(0, np.int64), *(some for _, some in packs)])
        places = np.repeat(np.arange(len(packs)), [len(some) for _, some in packs])
        order = np.argsort(short, kind="stable")
        table = np.stack([short[order], places[order]]).astype("<i8")
        header = {"packs": names, "ranges": reading.ranges, "ground": reading.ground}
        kept = {_save(self._folder, "catalog", header, [table.tobytes()])}
        kept.update(names)
        for proof in newest_first(self._root):
            if proof.path.startswith(self._folder):
                old = (file for file in proof.files if posixpath.basename(file.path) not in kept)
                deletion.remove(dataclasses.replace(proof, files=tuple(old)))
            elif proof.stamp < time.time() - KEPT_DAYS * 86_400:
                deletion.remove(proof)


class Packs:
    """A worker's view of the cache, which gives the units held whole and stores this run's."""

    def __init__(self, share: Share, ranges: values.Ranges) -> None:
        self._share, self._ranges = share, ranges
        self._open = functools.lru_cache(_OPEN_PACKS)(functools.partial(_load, share.folder))
        self._places: dict[str, dict[int, tuple[str, int]]] = defaultdict(dict)
        self._lengths: dict[str, int] = {}
        self._contents: dict[str, Counter[str]] = {}  # of large packs: each unit's entries
        self._sound = [name for name in share.packs if self._survey(name)]
        self.written: list[Pack] = []
        self._start_pack()

    def _survey(self, name: str) -> bool:
        if not (pack := self._open(name)):
            return False
        self._lengths |= pack["lengths"]
        if len(pack["body"]) >= _PACK_BYTES / 4 and pack["ranges"] == json.loads(
            json.dumps(self._ranges)
        ):
            self._contents[name] = Counter(entry[0] for entry in pack["entries"])
        for position, (key, number, _, extent, *_) in enumerate(pack["entries"]):
            if not extent or tuple(pack["ranges"][extent[0]]) == self._ranges[extent[0]]:
                self._places[key][number] = name, position
        return True

    def holds(self, key: str) -> bool:
        return self._lengths.get(key) == len(self._places.get(key, ()))

    def keep(self, keys: Sequence[str]) -> set[str]:
        """Keeps each pack that holds only whole units of these, and returns its units.

        One whose units now lie far apart is packed again, so that few need be open at once.
        """
        places, kept = {key: place for place, key in enumerate(keys)}, set[str]()
        for name, units in self._contents.items():
            if all(key in places and self._lengths.get(key) == units[key] for key in units):
                at = [places[key] for key in units]
                if max(at) - min(at) < 2 * len(at):
                    kept.update(units)
                    self.written.append((name, list(map(_short, units))))
        return kept

    def outcomes(self, key: str) -> Iterator[Outcome]:
        for _, (name, position) in sorted(self._places[key].items()):
            if not (pack := self._open(name)):
                raise WganError(f"{self._share.folder} was cleared while in use. Run again.")
            _, _, row, extent, note, labels, start, shape = pack["entries"][position]
            pixels = pack["body"][start:][: math.prod(shape)].reshape(shape) if shape else None
            yield Outcome(Row(*row), pixels, extent and values.Extent(*extent), note, labels)

    def add(self, key: str, number: int, outcome: Outcome) -> None:
        if self._bytes > _PACK_BYTES or len(self._entries) >= _PACK_ENTRIES:
            self.flush()
        row, pixels, *rest = outcome
        shape = None if pixels is None else pixels.shape
        self._entries.append((key, number, row, *rest, self._bytes, shape))
        if pixels is not None:
            self._pixels.append(pixels.ravel())
            self._bytes += pixels.size

    def finish(self, key: str, length: int) -> None:
        """Marks a unit as whole. Until then it will not be used."""
        self._finished[key] = length

    def flush(self) -> None:
        if self._entries:
            header = {"entries": self._entries, "lengths": self._finished, "ranges": self._ranges}
            name = _save(self._share.folder, "pack", header, self._pixels, self._sound)
            self.written.append((name, list({_short(entry[0]) for entry in self._entries})))
        self._start_pack()

    def _start_pack(self) -> None:
        self._entries: list[tuple[Any, ...]] = []
        self._finished: dict[str, int] = {}
        self._pixels: list[np.ndarray] = []
        self._bytes = 0
