"""Images as rows of an array: .npy, .npz, and IDX (the format of MNIST)."""

import gzip
import math
import posixpath
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from components import storage
from components.ingest.sources import base
from components.ingest.sources.base import Item
from components.storage import File
from trainer.errors import InputError

_LABEL_KEYS = (("images", "labels"), ("image", "label"), ("x", "y"), ("X", "y"), ("data", "labels"))
_IDX_BYTES = 0x08

Named = tuple[str, np.ndarray, np.ndarray | None]  # name prefix, images, labels


def _holds_images(array: np.ndarray) -> bool:
    if array.dtype.kind not in "buif" or not array.size:
        return False
    return array.ndim == 3 or (array.ndim == 4 and min(array.shape[1], array.shape[3]) <= 4)


def _pixel_scale(images: np.ndarray, path: str) -> Callable[[np.ndarray], np.ndarray]:
    """Maps one row to uint8 [H, W, C], by the range that the whole array uses."""
    low, high = 0.0, 255.0
    if images.dtype != np.uint8:
        least, most = float(images.min()), float(images.max())
        ranges = [(0, 1), (-1, 1), (0, 255)] + [(0, 65_535)] * (images.dtype.kind in "ui")
        fitting = [(a, b) for a, b in ranges if a - 1e-3 <= least and most <= b + 1e-3]
        if not fitting:
            raise InputError(
                f"{path} holds values from {least:g} to {most:g}. Save pixels as uint8, or as "
                "floats from 0 to 1 or from -1 to 1."
            )
        low, high = fitting[0]

    def convert(row: np.ndarray) -> np.ndarray:
        if row.ndim == 2:
            row = row[..., None]
        elif row.shape[2] > 4:  # channels first
            row = row.transpose(1, 2, 0)
        return np.rint((row.astype(np.float32) - low) * (255 / (high - low))).astype(np.uint8)

    return convert


def _read_npz(local: str, file: File) -> Iterator[Named]:
    with zipfile.ZipFile(local) as archive:
        base.check_expansion(file.path, file.size, sum(m.file_size for m in archive.infolist()))
    with np.load(local) as arrays:
        for key in arrays:
            if _holds_images(images := arrays[key]):
                guesses = [key.replace(old, new, 1) for old, new in _LABEL_KEYS if old in key]
                labels = next((arrays[guess] for guess in guesses if guess in arrays), None)
                yield f"{key}/", images, labels


def _read_idx(file: File) -> np.ndarray:
    with storage.open_binary(file.path) as raw:
        stream = gzip.GzipFile(fileobj=raw) if file.path.lower().endswith(".gz") else raw
        zeros, kind, rank = struct.unpack(">HBB", stream.read(4))
        if zeros or kind != _IDX_BYTES:
            raise ValueError("it is not an IDX file of bytes")
        shape = struct.unpack(f">{rank}I", stream.read(4 * rank))
        base.check_expansion(file.path, file.size, math.prod(shape))
        return np.frombuffer(stream.read(math.prod(shape)), np.uint8).reshape(shape)


def _idx_labels(file: File) -> np.ndarray | None:
    folder, name = posixpath.split(file.path)
    sibling = storage.join(folder, name.replace("images", "labels").replace("idx3", "idx1"))
    found = storage.stat(sibling) if sibling != file.path else None
    return _read_idx(found) if found else None


@dataclass(frozen=True)
class Arrays:
    file: File
    prefix: str
    count = None

    def items(self) -> Iterator[Item]:
        try:
            with storage.local_file(self.file.path) as local:
                for prefix, images, labels in self._arrays(local):
                    yield from self._rows(self.prefix + prefix, images, labels)
        except (
            ValueError,
            EOFError,
            OSError,
            struct.error,
            zlib.error,
            zipfile.BadZipFile,
        ) as error:
            raise InputError(f"{self.file.path} cannot be read as an array: {error}") from error

    def _arrays(self, local: str) -> Iterator[Named]:
        suffix = self.file.path.lower()[-4:]
        if suffix == ".npz":
            yield from _read_npz(local, self.file)
        elif suffix == ".npy":
            yield "", np.load(local, mmap_mode="r"), None
        else:
            yield "", _read_idx(self.file), _idx_labels(self.file)

    def _rows(self, prefix: str, images: np.ndarray, labels: np.ndarray | None) -> Iterator[Item]:
        if not _holds_images(images):
            problem = f"an array of shape {list(images.shape)}, not [n, H, W] or [n, H, W, C]"
            yield Item(posixpath.basename(self.file.path), problem=problem)
            return
        if labels is not None and labels.size != len(images):
            raise ValueError(f"it has {len(images)} images but {labels.size} labels")
        convert = _pixel_scale(images, self.file.path)
        for index, row in enumerate(images):
            label = "" if labels is None else str(labels.flat[index])
            yield Item(f"{prefix}{index:06d}", convert(row), label=label, declared_image=True)
