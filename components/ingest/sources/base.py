"""What every image source provides."""

import contextlib
import fnmatch
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from components.ingest import problems
from components.io import storage
from components.io.storage import File
from trainer.common.errors import InputError
from trainer.common.names import private

Sliced = TypeVar("Sliced", bound=Sequence[Any])

FILES_PER_PART = 256
ROWS_PER_PART = 4 * FILES_PER_PART
IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif",
    ".heic", ".heif", ".avif",
)  # fmt: skip
_LITTER = {
    ".ds_store", "__macosx", "thumbs.db", "desktop.ini", ".directory", ".localized", "@eadir",
    ".git", ".ipynb_checkpoints", ".thumbnails", ".trashes", ".spotlight-v100", ".fseventsd",
    "$recycle.bin",
}  # fmt: skip

UNREAD = "listed, but then not read: "
EXCLUDED = "left out by data.exclude"
AMONG_IMAGES = "an archive or array among loose images"
UNFINISHED_SET = "manifest.unfinished.csv"  # `wgan sample` keeps it while it writes
OWN_LABELS = "the source"
MANY_LABELS = "The labels give an image no single class, so none is used"


class Entry(NamedTuple):
    """A file as it was listed."""

    name: str
    path: str
    size: int = 0
    stamp: float = 0
    problem: str = ""
    label: str | None = None
    kind: problems.Kind = ""
    subject: str = ""

    @property
    def file(self) -> File:
        return File(self.path, self.size, self.stamp)


class Item(NamedTuple):
    """One file or array row, with its content or the reason that it has none."""

    name: str
    content: bytes | np.ndarray | None = None  # an array is [H, W, C], in the source's own range
    problem: str = ""
    label: str | None = None  # None leaves it to label files, and to the folders in `name`
    declared_image: bool = False  # the source says that it is an image, whatever its name
    note: str = ""  # a warning, which is given once for all the items that have it
    kind: problems.Kind = ""
    subject: str = ""  # the patient or the like that it shows


class Part:
    """A share of a source, which one worker reads.

    A subclass is a frozen dataclass that defines `items`. The cache of decoded images keeps a part
    whole, unless the part divides itself into units.
    """

    @property
    def count(self) -> int | None:
        """Returns the most images that it can give, or None when only reading it can tell."""
        return None

    def items(self) -> Iterator[Item]:
        raise NotImplementedError

    def grouped_by(self, group: str) -> "Part":
        """Returns the part with subjects from the column that `data.group` means, if it has one."""
        return self

    def units(self) -> list[str]:
        """Returns, for each separately cached unit, a text that changes when its content does."""
        return [ascii((self, [inode(file.path) for file in _files_in(self)]))]

    def items_of(self, units: Sequence[int]) -> Iterable[tuple[int, Item]]:
        """Yields the items of these units, each with its unit's number."""
        return ((unit, item) for unit in units for item in self.items())


@dataclass(frozen=True)
class Skipped(Part):
    """A part that only reports one thing that is not read, and why."""

    name: str
    problem: str
    count = 0

    def items(self) -> Iterator[Item]:
        yield Item(self.name, problem=self.problem)


@dataclass(frozen=True)
class Source:
    """A listed source of images: its parts, its fingerprint and any warnings."""

    parts: Sequence[Part]
    fingerprint: str
    containers: Sequence[Entry] = ()
    nested: bool = False  # its parts' files are themselves to be opened as containers
    warnings: Sequence[str] = ()
    label_origin: str = OWN_LABELS
    label_warnings: Sequence[str] = ()
    subject_column: str = ""

    @property
    def count(self) -> int | None:
        counts = [part.count for part in self.parts]
        return None if None in counts else sum(filter(None, counts))


def inode(path: str) -> int:
    """Returns a local file's inode number, or 0 for a remote or missing one.

    Times alone can miss a change: renaming a folder leaves its files' times alone, and `chmod -R`
    gives them all one time.
    """
    with contextlib.suppress(OSError, ValueError):
        return 0 if storage.is_remote(path) else os.stat(path).st_ino
    return 0


def _files_in(value: object) -> list[File]:
    if isinstance(value, File):
        return [value]
    inner = vars(value).values() if is_dataclass(value) else value if type(value) is tuple else ()
    return [file for one in inner for file in _files_in(one)]


def most_images(names: Sequence[str]) -> int | None:
    """Returns the most images that these files can hold, or None if their names cannot tell.

    A TIFF may have pages, and files that are no images may be containers.
    """
    has_pages = any(name.lower().endswith((".tif", ".tiff")) for name in names)
    return None if has_pages or not any(map(has_image_suffix, names)) else len(names)


def is_litter(name: str) -> bool:
    """Returns whether the path is, or is inside, system clutter such as `.DS_Store` or `.git`."""
    return any(piece in _LITTER or piece.startswith("._") for piece in name.lower().split("/"))


def has_image_suffix(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def matches(name: list[str], pattern: list[str]) -> bool:
    """Returns whether a path matches a glob pattern, both split at slashes.

    `*` stays within one folder and `**` crosses any number.
    """
    if not name or not pattern:
        return not pattern  # a matched folder brings all that is in it
    if pattern[0] == "**":
        return matches(name, pattern[1:]) or matches(name[1:], pattern)
    # Unlike in glob libraries, a folder such as `scans [2024]` is also matched by its own name.
    is_same = name[0] == pattern[0] or fnmatch.fnmatchcase(name[0], pattern[0])
    return is_same and matches(name[1:], pattern[1:])


def is_excluded(name: str, patterns: Sequence[str]) -> bool:
    """Returns whether any of the patterns matches the path, starting at any depth."""
    return any(
        matches(name.split("/"), ["**", *pattern.removeprefix("./").strip("/").split("/")])
        for pattern in patterns
    )


def printable(name: str) -> str:
    """Returns the name with non-UTF-8 bytes escaped, so that it can be stored and shown."""
    return os.fsencode(name).decode(errors="backslashreplace")


def own_name(file: File, prefix: str) -> str:
    """Returns the name under which a container file itself is listed."""
    return prefix.rstrip("/") or printable(os.path.basename(file.path))


def label_text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def some_of(names: Iterable[str], most: int = 3) -> str:
    """Lists the first few names in sorted order, and says how many more there are."""
    ordered = sorted(names)
    rest = f" and {len(ordered) - most:,} more" if len(ordered) > most else ""
    return ", ".join(name[:60] for name in ordered[:most]) + rest


def in_parts(values: Sliced, size: int = FILES_PER_PART) -> list[Sliced]:
    """Splits a sequence into consecutive slices of at most `size`."""
    return [cast(Sliced, values[i : i + size]) for i in range(0, len(values), size)]


def check_expansion(path: str, packed_bytes: int, unpacked_bytes: int) -> None:
    """Raises if a file unpacks to so many times its size that it may be a decompression bomb."""
    if unpacked_bytes > max(problems.EXPANSION_ALLOWANCE, problems.MAX_EXPANSION * packed_bytes):
        raise InputError(
            f"{private(path)} unpacks to more than {problems.MAX_EXPANSION} times its size, which "
            "is past the limit. If it is sound, unpack it and name the folder."
        )


def head(file: File, size: int) -> bytes:
    with storage.open_binary(file.path) as raw:
        return raw.read(size)


@contextlib.contextmanager
def reading(file: File, what: str, *errors: type[Exception]) -> Iterator[None]:
    """Turns a library's errors into one that names the file, and its cause if that is known."""
    expected: tuple[type[Exception], ...] = (OSError, EOFError, ValueError, *errors)
    try:
        yield
    except expected as error:
        with contextlib.suppress(OSError):
            if cause := problems.stand_in(head(file, problems.HEAD_BYTES)):
                raise InputError(f"{private(file.path)} is {cause}.") from error
        raise InputError(
            f"{private(file.path)} cannot be read as {what} ({private(error)}). If it is damaged "
            "or cut short, copy or download it again."
        ) from error
