"""Takes a caller's arrays to the child process, and leaves none behind however the caller ends.

The caller, whose signals are not ours to catch, writes them to files with no name. Ingest needs
paths, so the child makes named copies, and removes them when it ends.
"""

import atexit
import contextlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from typing import IO

from components.io import deletion


class Parcel:
    def __init__(self) -> None:
        self._folder = os.path.join(tempfile.gettempdir(), f"wgan-arrays-{secrets.token_hex(16)}")
        self._files: dict[str, IO[bytes]] = {}

    def add(self, name: str) -> tuple[IO[bytes], str]:
        """A file to fill, and the path that the child will give it."""
        path = os.path.join(self._folder, name)
        self._files[path] = tempfile.TemporaryFile()  # noqa: SIM115
        return self._files[path], path

    @contextlib.contextmanager
    def descriptors(self) -> Iterator[dict[str, int]]:
        """By path, for a child to inherit. They are then closed here, to free their space."""
        try:
            for file in self._files.values():
                file.flush()
            yield {path: file.fileno() for path, file in self._files.items()}
        finally:
            self._close()

    def __enter__(self) -> "Parcel":
        return self

    def __exit__(self, *_: object) -> None:
        self._close()
        _remove(self._folder)  # the child may have been killed

    def _close(self) -> None:
        for file in self._files.values():
            file.close()


def unpack(descriptors: Mapping[str, int]) -> None:
    """In the child."""
    for folder in {os.path.dirname(path) for path in descriptors}:
        atexit.register(_remove, folder)
        os.mkdir(folder, 0o700)
    for path, descriptor in descriptors.items():
        with open(descriptor, "rb") as source, open(path, "xb") as target:
            source.seek(0)
            shutil.copyfileobj(source, target)


def _remove(folder: str) -> None:
    deletion.remove(deletion.by_name(folder, r"wgan-arrays-[0-9a-f]{32}", r"\w+\.np[yz]"))
