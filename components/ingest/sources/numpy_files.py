"""Arrays as a header and then their values: .npy, .npz, and IDX (the format of MNIST)."""

import contextlib
import gzip
import io
import itertools
import math
import posixpath
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from components.ingest.sources import arrays, base
from components.ingest.sources.arrays import ArrayFile, Header
from components.ingest.sources.base import Part
from components.io import storage
from components.io.storage import File

_IDX_BYTES = 0x08
_IDX_IMAGES = re.compile(r"[-.]idx3?(-ubyte)?(\.gz)?$", re.I)
_DAMAGE = (struct.error, zlib.error, zipfile.BadZipFile)


@dataclass(frozen=True)
class NumpyFile(ArrayFile):
    """The arrays of a .npy, .npz or IDX file, read as streams."""

    def headers(self) -> dict[str, Header]:
        with self._streams() as streams:
            return {key: self._header(stream())[0] for key, stream in streams.items()}

    def read(self, wanted: Sequence[tuple[str, range | None]]) -> Iterator[np.ndarray]:
        with self._streams() as streams:
            for key, requests in itertools.groupby(wanted, lambda request: request[0]):
                yield from self._blocks(streams[key](), [rows for _, rows in requests])

    def _blocks(self, stream: IO[bytes], wanted: list[range | None]) -> Iterator[np.ndarray]:
        (shape, dtype, _), is_fortran = self._header(stream)

        def take(*shape: int) -> np.ndarray:
            values = np.frombuffer(stream.read(math.prod(shape) * dtype.itemsize), dtype)
            return values.reshape(shape, order="F" if is_fortran else "C")

        if is_fortran or wanted[0] is None:
            whole = take(*shape)
            yield from (whole if r is None else whole[r.start : r.stop] for r in wanted)
            return
        if wanted[0].start:
            stream.seek(wanted[0].start * math.prod(shape[1:]) * dtype.itemsize, io.SEEK_CUR)
        yield from (take(len(rows), *shape[1:]) for rows in wanted if rows)

    @contextlib.contextmanager
    def _streams(self) -> Iterator[dict[str, Any]]:
        """A function that opens each array."""
        suffix = posixpath.splitext(self.file.path)[1].lower()
        with (
            base.reading(self.file, "an array", *_DAMAGE),
            storage.open_binary(self.file.path) as raw,
        ):
            if suffix == ".npz":
                archive = zipfile.ZipFile(raw)
                names = [name for name in archive.namelist() if name.endswith(".npy")]
                yield {name[:-4]: lambda name=name: archive.open(name) for name in names}
            else:
                yield {"": lambda: gzip.GzipFile(fileobj=raw) if suffix == ".gz" else raw}

    def _header(self, stream: IO[bytes]) -> tuple[Header, bool]:
        """And whether the values are in Fortran's order."""
        can_seek = not self.file.path.lower().endswith((".npz", ".gz"))
        if self.file.path.lower().endswith((".npy", ".npz")):
            is_first = npy.read_magic(stream) == (1, 0)
            read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            shape, is_fortran, dtype = read(stream)
            return Header(shape, dtype, can_seek and not is_fortran), is_fortran
        zeros, kind, rank = struct.unpack(">HBB", stream.read(4))
        if zeros or kind != _IDX_BYTES:
            raise ValueError("it is not an IDX file of bytes")
        shape = struct.unpack(f">{rank}I", stream.read(4 * rank))
        return Header(shape, np.dtype(np.uint8), can_seek), False


def labels_beside(file: File) -> File | None:
    """Returns the file of labels that goes with a file of images, if there is one.

    That is `y_train.npy` for `x_train.npy`, or `labels-idx1` for `images-idx3`.
    """
    folder, name = posixpath.split(file.path)
    guesses = []
    if _IDX_IMAGES.search(name):
        guesses = [name.replace("images", "labels").replace("idx3", "idx1")]
    elif name.lower().endswith(".npy"):
        words = arrays.LABEL_WORDS
        guesses = [re.sub(rf"(?<![a-zA-Z]){old}(?![a-zA-Z])", new, name) for old, new in words]
    found = (storage.stat(storage.join(folder, guess)) for guess in guesses if guess != name)
    return next(
        (one for one in found if one and len(NumpyFile(one).headers()[""].shape) <= 2), None
    )


def parts(file: File, prefix: str) -> list[Part]:
    """Divides a NumPy or IDX file into parts, with labels from any label file beside it."""
    labels = labels_beside(file)
    return arrays.parts(NumpyFile(file), prefix, (NumpyFile(labels), "") if labels else None)


def is_numpy(name: str) -> bool:
    return name.lower().endswith((".npy", ".npz"))


def hold_an_image_each(files: Sequence[File]) -> bool:
    """Returns whether these are NumPy files of one image each.

    The largest decides for all, since a stack's last shard may have the shape of one image.
    """
    candidates = [file for file in files if is_numpy(file.path)]
    if len(candidates) < 2 or 2 * len(candidates) < len(files) - 4:
        return False
    largest = max(candidates, key=lambda file: file.size)
    return bool(arrays.as_one_image(NumpyFile(largest), ""))
