"""Takes a caller's arrays to the child process, and leaves none behind however the caller ends.

The caller, whose signals are not ours to catch, writes them to files with no name. Ingest needs
paths, so the child makes named copies, and removes them when it ends.
"""

import atexit
import contextlib
import numbers
import os
import reprlib
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np

from components.io import deletion
from trainer.common.errors import InputError


class Parcel:
    """Holds a caller's arrays in unnamed temporary files, for the child process to inherit."""

    def __init__(self) -> None:
        self._folder = os.path.join(tempfile.gettempdir(), f"wgan-arrays-{secrets.token_hex(16)}")
        self._files: dict[str, IO[bytes]] = {}

    def add(self, name: str, images: Any) -> str:
        """Takes an array, or a pair of images and labels, and returns its path in the child."""
        if not (isinstance(images, tuple) and len(images) == 2):
            file, path = self._new_file(f"{name}.npy")
            np.save(file, _pixels(name, images))
            return path
        pixels, labels = _pixels(name, images[0]), _labels(name, images[1])
        if labels.size != len(pixels):
            raise InputError(f"{name} has {len(pixels):,} images but {labels.size:,} labels.")
        file, path = self._new_file(f"{name}.npz")
        np.savez(file, images=pixels, labels=labels)
        return path

    def _new_file(self, name: str) -> tuple[IO[bytes], str]:
        path = os.path.join(self._folder, name)
        self._files[path] = tempfile.TemporaryFile()  # noqa: SIM115
        return self._files[path], path

    @contextlib.contextmanager
    def descriptors(self) -> Iterator[dict[str, int]]:
        """Yields the files' descriptors by path, and then closes them to free their space."""
        try:
            for file in self._files.values():
                file.flush()
            yield {path: file.fileno() for path, file in self._files.items()}
        finally:
            self._close()

    def discard(self) -> None:
        self._close()
        _remove(self._folder)  # the child may have been killed

    def _close(self) -> None:
        for file in self._files.values():
            file.close()


def unpack(descriptors: Mapping[str, int]) -> None:
    """Copies each inherited file to its path, in the child process, and removes it at exit."""
    for folder in {os.path.dirname(path) for path in descriptors}:
        atexit.register(_remove, folder)
        os.mkdir(folder, 0o700)
    for path, descriptor in descriptors.items():
        with open(descriptor, "rb") as source, open(path, "xb") as target:
            source.seek(0)
            shutil.copyfileobj(source, target)


def _remove(folder: str) -> None:
    deletion.remove(deletion.by_name(folder, r"wgan-arrays-[0-9a-f]{32}", r"\w+\.np[yz]"))


def _labels(name: str, given: Any) -> np.ndarray:
    wanted = f"The labels of {name} should be one name or number for each image"
    try:
        labels = np.asarray(given).ravel()
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{wanted}: {error}") from None
    if labels.dtype != object:
        return labels
    for one in labels:  # as pandas holds text; as text, a missing value would be a class
        if isinstance(one, bool) or not isinstance(one, str | numbers.Integral):
            raise InputError(f"{wanted}, but one is {reprlib.repr(one)}.")
    return labels.astype(str)


def _pixels(name: str, images: Any) -> np.ndarray:
    wanted = "should be a path, or an array of images [n, H, W] or [n, H, W, C]"
    try:
        pixels = np.asarray(images)
    except (ValueError, TypeError, RuntimeError) as error:  # mixed sizes, or a tensor on a GPU
        raise InputError(f"{name} {wanted}: {error}") from None
    if pixels.dtype.kind not in "buif":
        raise InputError(f"{name} is {reprlib.repr(images)}, but {wanted}.")
    is_one_image = pixels.ndim == 3 and pixels.shape[2] <= 4
    if pixels.ndim not in (3, 4) or is_one_image or not pixels.size:
        raise InputError(f"{name} has the shape {list(pixels.shape)}, but {wanted}.")
    return pixels
