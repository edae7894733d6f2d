"""What every image source provides."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from components.ingest import limits
from trainer.errors import InputError

T = TypeVar("T")

FILES_PER_PART = 256
PASSING = "listed, but then not read: "  # starts a problem that another try may not meet
IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif",
    ".heic", ".heif", ".avif",
)  # fmt: skip
_LITTER = {
    ".ds_store", "__macosx", "thumbs.db", "desktop.ini", ".directory", ".localized", "@eadir",
    ".git", ".ipynb_checkpoints", ".thumbnails", ".trashes", ".spotlight-v100", ".fseventsd",
    "$recycle.bin",
}  # fmt: skip


class Entry(NamedTuple):
    """A file as it was listed."""

    name: str
    path: str
    size: int = 0
    stamp: float = 0
    problem: str = ""
    label: str | None = None


class Item(NamedTuple):
    """One file or array row, with its content or the reason that it has none."""

    name: str
    content: bytes | np.ndarray | None = None
    problem: str = ""
    label: str | None = None  # None leaves it to the folders in `name`
    declared_image: bool = False  # the source says that it is an image, whatever its name


class Part(Protocol):
    """A picklable share of a source, which one worker reads."""

    @property
    def count(self) -> int | None:
        """None when only reading it can tell."""

    def items(self) -> Iterator[Item]: ...


@dataclass(frozen=True)
class Source:
    parts: Sequence[Part]
    fingerprint: str
    containers: Sequence[Entry] = ()

    @property
    def count(self) -> int | None:
        counts = [part.count for part in self.parts]
        return None if None in counts else sum(filter(None, counts))


def is_litter(name: str) -> bool:
    return any(piece in _LITTER or piece.startswith("._") for piece in name.lower().split("/"))


def has_image_suffix(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def printable(name: str) -> str:
    """Bytes that are not UTF-8 become escapes, so that the name can be stored and shown."""
    return os.fsencode(name).decode(errors="backslashreplace")


def in_parts(values: Sequence[T]) -> list[Sequence[T]]:
    return [values[i : i + FILES_PER_PART] for i in range(0, len(values), FILES_PER_PART)]


def check_expansion(path: str, packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > max(limits.EXPANSION_ALLOWANCE, limits.MAX_EXPANSION * packed_bytes):
        raise InputError(
            f"{path} unpacks to more than {limits.MAX_EXPANSION} times its size, which is past "
            "the limit. If it is sound, unpack it and name the folder."
        )
