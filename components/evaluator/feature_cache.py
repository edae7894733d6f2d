"""Features of images seen before, by the images' content and the extractor's weights."""

import functools
import hashlib
from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from components import storage
from components.evaluator.extractors.catalog import Choice

FORMAT = 1
_MOST_BYTES = 400 << 20

Cache = dict[bytes, np.ndarray]


def path_in(folder: str, choice: Choice) -> str:
    name = f"features-{FORMAT}-{choice.name}-{choice.digest}-{choice.precision}.safetensors"
    return storage.join(folder, name)


def key(image: np.ndarray) -> bytes:
    return hashlib.sha256(repr(image.shape).encode() + image.tobytes()).digest()[:16]


@functools.lru_cache(maxsize=1)
def _read(file: storage.File) -> Cache:
    try:
        stored = safetensors.numpy.load(storage.read(file.path))
        return dict(zip(map(bytes, stored["keys"]), stored["features"], strict=True))
    except (safetensors.SafetensorError, KeyError, ValueError):  # it can all be computed again
        return {}


def read(path: str) -> Cache:
    file = storage.stat(path)
    return _read(file) if file else {}


def update(path: str, keys: Sequence[np.ndarray], features: Sequence[np.ndarray]) -> None:
    """Earlier entries of the arguments are kept first, and older ones dropped first."""
    known = read(path)
    merged: Cache = {}
    for some_keys, some_features in zip(keys, features, strict=True):
        merged.update(zip(map(bytes, some_keys), some_features, strict=True))
    if not merged.keys() <= known.keys():
        merged.update({name: value for name, value in known.items() if name not in merged})
        kept = list(merged)[: _MOST_BYTES // features[0][0].nbytes]
        arrays = {
            "keys": np.frombuffer(b"".join(kept), np.uint8).reshape(len(kept), -1),
            "features": np.stack([merged[name] for name in kept]),
        }
        storage.write(path, safetensors.numpy.save(arrays))
    _read.cache_clear()
