"""Features of images seen before, by the images' content and the extractor's weights."""

import functools
import hashlib
import itertools
import posixpath
from collections.abc import Iterable

import numpy as np
import safetensors.numpy

from components.evaluator.extractors.catalog import Choice
from components.io import damage, storage

FORMAT = 2  # in the name. The first held no hash, so its files are never read.
_MOST_BYTES = 400 << 20

Cache = dict[bytes, np.ndarray]


def path_in(folder: str, choice: Choice) -> str:
    """Returns the path of that extractor's cache file in `folder`."""
    name = f"features-{FORMAT}-{choice.name}-{choice.digest}-{choice.precision}.safetensors"
    return storage.join(folder, name)


def key(image: np.ndarray) -> bytes:
    """Returns an image's cache key, a hash of its shape and pixels."""
    return hashlib.sha256(repr(image.shape).encode() + image.tobytes()).digest()[:16]


def _seal(path: str, keys: np.ndarray, features: np.ndarray) -> bytes:
    """Covers the file's name too, which says whose features they are."""
    seal = hashlib.sha256(f"{posixpath.basename(path)} {features.dtype} {features.shape}".encode())
    seal.update(keys.data)
    seal.update(features.data)
    return seal.digest()


@functools.lru_cache(maxsize=2)
def _read(file: storage.File) -> Cache | None:
    """None if it is damaged."""
    try:
        stored = safetensors.numpy.load(storage.read(file.path))
        keys, features, seal = stored["keys"], stored["features"], bytes(stored["sha256"])
    except (safetensors.SafetensorError, KeyError, ValueError):
        return None
    if seal != _seal(file.path, keys, features):
        return None
    return dict(zip(map(bytes, keys), features, strict=True))


def read(path: str) -> Cache:
    """Returns the cached features by key, which are none if the file is missing or damaged."""
    file = storage.stat(path)
    return (_read(file) if file else None) or {}


def set_aside_if_damaged(path: str) -> None:
    """Sets a damaged cache file aside, with a warning.

    Call it before the workers start, which would ignore the file silently.
    """
    if (file := storage.stat(path)) and _read(file) is None:
        damage.set_aside(path, "Its features are computed again.")


def update(path: str, used: Iterable[tuple[bytes, np.ndarray]]) -> None:
    """Adds the features just `used` to the cache, and drops older entries past its size limit."""
    known = read(path)
    kept: Cache = {}
    for name, features in itertools.chain(used, known.items()):
        if (len(kept) + 1) * features.nbytes > _MOST_BYTES:
            break
        kept.setdefault(name, features)
    if not kept.keys() <= known.keys():
        keys = np.frombuffer(b"".join(kept), np.uint8).reshape(len(kept), -1)
        features = np.stack(list(kept.values()))
        seal = np.frombuffer(_seal(path, keys, features), np.uint8)
        arrays = {"keys": keys, "features": features, "sha256": seal}
        storage.write(path, safetensors.numpy.save(arrays))
        _read.cache_clear()
