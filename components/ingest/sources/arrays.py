"""Finds the images and their labels among a file's named arrays, whatever its format."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from components.ingest.sources import base
from components.ingest.sources.base import Item, Part, Skipped
from components.io.storage import File
from trainer.common.errors import InputError
from trainer.common.names import private

_MOST_CHANNELS = 4


class Header(NamedTuple):
    """An array's shape and type, as known without reading its values."""

    shape: tuple[int, ...]
    dtype: np.dtype
    can_seek: bool = True  # a row can be reached without reading those before it

    @property
    def has_numbers(self) -> bool:
        return self.dtype.kind in "buif" and 0 not in self.shape

    @property
    def element(self) -> Any:
        """Returns the element type of an h5py variable-length array, or None for any other."""
        return dict(self.dtype.metadata or {}).get("vlen")


def is_one_image(header: Header, among_others: bool) -> bool:
    """Returns whether the array is a single image.

    Alone, [3, H, W] is three grey images and [H, W] a table. Among many like it, each is an image.
    """
    shape = header.shape
    if not header.has_numbers:
        return False
    if len(shape) == 3 and shape[2] <= _MOST_CHANNELS < min(shape[:2]):
        return True
    if len(shape) == 2:
        return among_others and min(shape) >= 8 and max(shape) <= 4 * min(shape)
    return among_others and is_stack(header) and shape[0] in ((1, 3, 4), (1,))[len(shape) - 3]


def is_stack(header: Header) -> bool:
    """Returns whether the array has the shape of a stack of images."""
    shape = header.shape
    is_coloured = len(shape) == 4 and min(shape[1], shape[3]) <= _MOST_CHANNELS
    return header.has_numbers and (len(shape) == 3 or is_coloured)


def doubt(shape: tuple[int, ...]) -> str:
    """Returns a warning if a stack's last axis seems to count its images, or else "".

    Images are far more often square than exactly as tall as they are many.
    """
    if len(shape) != 3 or not shape[0] == shape[1] != shape[2]:
        return ""
    return (
        f"An array of shape {list(shape)} is read as {shape[0]} images of {shape[2]}×{shape[1]}. "
        "If its last axis counts images or bands, save it with that axis first"
    )


def as_image(array: np.ndarray) -> np.ndarray:
    """Returns one image's array as [H, W, C]."""
    if array.ndim == 4:
        array = array[0]
    if array.ndim == 2:
        return array[..., None]
    return array.transpose(1, 2, 0) if array.shape[2] > _MOST_CHANNELS else array


LABEL_WORDS = (
    ("images", "labels"), ("image", "label"), ("x", "y"), ("X", "y"), ("X", "Y"),
    ("data", "labels"), ("images", "targets"), ("data", "targets"), ("data", "label"),
)  # fmt: skip
_LABEL_KEYS = ("labels", "label", "y", "targets", "target", "classes", "arr_1")
_IMAGE_KEYS = ("image", "img", "x", "data")
_MANY = 5  # arrays of an image's shape, which then cannot be a few tables
_BLOCK_BYTES = 16 << 20


@dataclass(frozen=True)
class ArrayFile:
    """The interface to a file of named arrays. In a file without names, the array is called ""."""

    file: File

    def headers(self) -> dict[str, Header]:
        raise NotImplementedError

    def read(self, wanted: Sequence[tuple[str, range | None]]) -> Iterator[np.ndarray]:
        """Yields each array whole, or those rows of it.

        One array's rows must be asked for in order.
        """
        raise NotImplementedError


Labels = tuple[ArrayFile, str]


@dataclass(frozen=True)
class Stack(Part):
    """A part that reads some rows of an array of images, with their labels."""

    source: ArrayFile
    key: str
    header: Header
    rows: range
    labels: Labels | None
    prefix: str

    @property
    def count(self) -> int:
        return len(self.rows)

    def items(self) -> Iterator[Item]:
        labels, note = self._labels()
        note = note or doubt(self.header.shape)
        size = max(1, _BLOCK_BYTES // (math.prod(self.header.shape[1:]) * 8))
        blocks = [(self.key, r) for r in base.in_parts(self.rows, min(size, base.FILES_PER_PART))]
        rows = (row for block in self.source.read(blocks) for row in block)
        for number, row, label in zip(self.rows, rows, labels, strict=True):
            if row.dtype.kind == "f" and not np.isfinite(row).all():
                name = private(self.source.file.path)
                raise InputError(f"{name} holds NaN or infinity in row {number}.")
            content = row.tobytes() if row.ndim == 1 else as_image(row)
            yield Item(f"{self.prefix}{number:06d}", content, "", label, True, note)

    def _labels(self) -> tuple[list[str], str]:
        if not self.labels:
            return [""] * len(self.rows), ""
        source, key = self.labels
        if source.headers()[key].shape[:1] == self.header.shape[:1]:
            (values,) = source.read([(key, self.rows)])
        else:  # [1, n]
            (whole,) = source.read([(key, None)])
            values = whole.reshape(-1)[self.rows.start : self.rows.stop]
        values = values.reshape(len(self.rows), -1)
        if values.shape[1] == 1:
            return [base.label_text(value) for value in values[:, 0]], ""
        if ((values == 1).sum(1) == 1).all() and (values == 0).sum() == values.size - len(values):
            return [str(value) for value in values.argmax(1)], ""  # one-hot
        return [""] * len(self.rows), base.MANY_LABELS


@dataclass(frozen=True)
class Singles(Part):
    """A part that reads arrays which each hold one image."""

    source: ArrayFile
    names: Sequence[tuple[str, str]]  # an array's key, and its item's name
    label: str | None = None

    @property
    def count(self) -> int:
        return len(self.names)

    def items(self) -> Iterator[Item]:
        arrays = self.source.read([(key, None) for key, _ in self.names])
        for (_, name), array in zip(self.names, arrays, strict=True):
            yield Item(name, as_image(array), label=self.label, declared_image=True)


def parts(source: ArrayFile, prefix: str, beside: Labels | None = None) -> list[Part]:
    """Divides a file's image arrays into parts, and lists its other arrays as skipped."""
    headers, own = source.headers(), base.own_name(source.file, prefix)
    unpacked = sum(math.prod(header.shape) * header.dtype.itemsize for header in headers.values())
    base.check_expansion(source.file.path, source.file.size, unpacked)
    many = sum(is_one_image(header, True) for header in headers.values()) >= _MANY
    many = many and not any(
        header.shape[:1] > (4,) and _is_stack(header) for header in headers.values()
    )
    stacks = [key for key, header in headers.items() if _is_stack(header, many)]
    singles = [key for key, header in headers.items() if is_one_image(header, many)]
    targets = {guess for key in stacks + singles for guess in _label_guesses(key)}

    found: list[Part] = []
    unused = dict(headers)
    for key in (key for key in stacks if key not in targets):
        header, label_key = unused.pop(key), _label_key(key, headers, len(stacks) == 1)
        labels = beside if label_key is None else (source, label_key)
        unused.pop(label_key or key, None)
        if labels:
            _require_one_each(source.file, header, labels[0].headers()[labels[1]])
        rows = range(header.shape[0])
        shares = base.in_parts(rows, base.ROWS_PER_PART) if header.can_seek else [rows]
        inner = prefix + (f"{key}/" if key else "")
        found += [Stack(source, key, header, share, labels, inner) for share in shares]
    names = [(key, prefix + key if key else own) for key in singles if key not in targets]
    found += [Singles(source, some) for some in base.in_parts(names)]
    for key, _ in names:
        del unused[key]
    return found + [
        Skipped(prefix + key if key else own, _why_not(key, headers, targets)) for key in unused
    ]


def as_one_image(source: ArrayFile, name: str) -> list[Part]:
    """Returns the parts that read a file as one image among many such files.

    There are none if it holds a stack, or no image.
    """
    headers = source.headers()
    keys = [key for key, header in headers.items() if is_one_image(header, True)]
    if not keys or any(_is_stack(header, True) for header in headers.values()):
        return []
    key = next((key for key in _IMAGE_KEYS if key in keys), keys[0])
    unpacked = math.prod(headers[key].shape) * headers[key].dtype.itemsize
    base.check_expansion(source.file.path, source.file.size, unpacked)
    named = [k for k in _LABEL_KEYS if k in headers and _is_labels(headers[k], 1)][:1]
    named = [k for k in named if math.prod(headers[k].shape) == 1]
    labels = [base.label_text(array.flat[0]) for array in source.read([(k, None) for k in named])]
    others = (other for other in headers if other not in (key, *named))
    return [
        Singles(source, [(key, name)], labels[0] if labels else None),
        *(Skipped(f"{name}#{other}", "another array beside the file's image") for other in others),
    ]


def _is_stack(header: Header, among_others: bool = False) -> bool:
    is_encoded = len(header.shape) == 1 and header.element == np.uint8
    return is_encoded or (is_stack(header) and not is_one_image(header, among_others))


def _label_guesses(key: str) -> list[str]:
    folder, slash, name = key.rpartition("/")
    return [folder + slash + name.replace(old, new, 1) for old, new in LABEL_WORDS if old in name]


def _is_labels(header: Header, count: int | None = None) -> bool:
    is_plain = header.dtype.kind != "O" or header.element in (str, bytes)
    fits = count is None or count in (math.prod(header.shape), *header.shape[:1])
    return is_plain and fits and len(header.shape) <= 2


def _label_key(key: str, headers: dict[str, Header], is_alone: bool) -> str | None:
    """The array that is named like the images' labels, or else a usual one that fits them."""
    guesses: list[tuple[str, int | None]] = [(guess, None) for guess in _label_guesses(key)]
    if is_alone:
        guesses += [(guess, headers[key].shape[0]) for guess in _LABEL_KEYS]
    return next((g for g, count in guesses if g in headers and _is_labels(headers[g], count)), None)


def _require_one_each(file: File, images: Header, labels: Header) -> None:
    if not _is_labels(labels, images.shape[0]):
        raise InputError(
            f"{private(file.path)} has {images.shape[0]} images, but labels of shape "
            f"{list(labels.shape)}."
        )


def _why_not(key: str, headers: dict[str, Header], targets: set[str]) -> str:
    shape = list(headers[key].shape)
    if key in ("mu", "sigma") and {"mu", "sigma"} <= headers.keys():
        return "the statistics `mu` and `sigma` that FID tools store, with no pixels"
    if headers[key].dtype.kind == "O":
        return "an array of Python objects, which could run code; save it as numbers"
    if key in targets:
        return f"labels or masks of shape {shape}"
    return f"an array of shape {shape}, not [n, H, W] or [n, H, W, C]"
