"""The stored list of a model's images: one-way hashes, kept outside the model's own folder."""

import contextlib
import functools
import hashlib
import io
import posixpath
import zipfile
from typing import NamedTuple

import numpy as np

from components.io import model_folder, storage
from components.io.arrays import write_arrays
from trainer.common.errors import InputError

FORMAT = 2  # the first held the perceptual hashes themselves, which give an image's outline
FOLDER = "private"
FILE_NAME = "seen_images.npz"  # in a training run's folder
IN_RELEASED_MODEL = f"assets.extra/{FILE_NAME}"
_BANDS, _BITS = 32, 48  # two images 0.12 of their contrast apart share about five tokens


class Damaged(InputError):
    """Raised when a model's stored list of images cannot be read."""


class SeenList(NamedTuple):
    """Hashes of the images that a model trained on or held out."""

    split_rule: str
    content: np.ndarray  # uint64 [n], from each image's content hash
    tokens: np.ndarray  # uint32 [n, 32]; see `tokens_of`
    trained: np.ndarray  # bool [n], by this model or one that it started from; else held out


@functools.cache
def _planes(size: int) -> np.ndarray:
    """Random signs, which NumPy's generators might change between releases."""
    digest = hashlib.shake_128(b"wgan tokens").digest(size * _BANDS * _BITS // 8)
    return np.unpackbits(np.frombuffer(digest, np.uint8)).reshape(size, -1) * np.float32(2) - 1


def tokens_of(perceptual: np.ndarray) -> np.ndarray:
    """Returns one-way, locality-sensitive hashes of these perceptual hashes.

    Near-duplicates share some tokens. Unequal tokens say nothing of how two images differ, so no
    map leads from them to pixels. A flat image's are zero.
    """
    tokens = np.zeros((len(perceptual), _BANDS), np.uint32)
    for place in np.flatnonzero(perceptual.any(1)):
        signs = perceptual[place] @ _planes(perceptual.shape[1]) > 0
        bands = np.packbits(signs.reshape(_BANDS, _BITS), axis=1)
        digests = b"".join(hashlib.blake2s(band, digest_size=4).digest() for band in bands)
        tokens[place] = np.frombuffer(digests, "<u4")
    return tokens


def save(path: str, seen: SeenList) -> None:
    arrays = {name: np.asarray(values) for name, values in seen._asdict().items()}
    write_arrays(path, {"format": np.array(FORMAT), **arrays})


def load(path: str) -> SeenList:
    """Reads a stored list, or raises Damaged."""
    try:
        with np.load(io.BytesIO(storage.read(path))) as stored:
            if stored["format"] > FORMAT:
                raise InputError(
                    f"{path} was written by a newer wgan-pipeline. Upgrade to open it."
                )
            tokens = tokens_of(stored["perceptual"]) if stored["format"] == 1 else stored["tokens"]
            return SeenList(str(stored["split_rule"]), stored["content"], tokens, stored["trained"])
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError, RuntimeError) as error:
        raise Damaged(
            f"{path}, the list of what that model trained on, is damaged. Restore it."
        ) from error


def is_sound(path: str) -> bool:
    """Returns whether the list at `path` exists and can be read."""
    with contextlib.suppress(OSError, Damaged):
        return bool(load(path))
    return False


def path_in(parent: str, identity: str) -> str:
    """Returns the path of the list for a model whose folder is in `parent`."""
    return storage.join(parent, FOLDER, f"{identity}.npz")


def find_list(model: str) -> str | None:
    """Returns the path of a model's list, or None if it has none."""
    places = [storage.join(model, IN_RELEASED_MODEL)]
    if key := model_folder.read_if_sound(model, model_folder.TRAINING).get("run_key"):
        whole = model.rstrip("/") if storage.is_remote(model) else posixpath.realpath(model)
        parent = posixpath.dirname(whole).removesuffix("/staged")
        places.insert(0, path_in(parent, key))
    return next(filter(storage.is_file, places), None)


def hand_on(model: str, parent: str, identity: str) -> None:
    """Copies a model's list, if it has one, for a copy of that model in `parent`."""
    if (source := find_list(model)) and source != path_in(parent, identity):
        save(path_in(parent, identity), load(source))
