"""A CSV with an image in each row: a column for each pixel, or one column named `pixels`."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from components.ingest.sources import arrays, base
from components.ingest.sources.base import Item, Part
from components.ingest.sources.columns import LABELS, find
from components.io import storage, text
from components.io.storage import File

_PIXEL_COLUMN = re.compile(r"(pixel|pix|px|p)?[_ .]?\d+|\d+x\d+", re.I)
_NUMBER = re.compile(r"-?\d+(\.\d*)?(e[-+]?\d+)?", re.I)
_HEAD_BYTES = 1 << 20
_PART_BYTES = 4 << 20
_ROWS_LOOKED_AT = 20
_SMALLEST_SIDE = 8


@dataclass(frozen=True)
class Columns:
    """The layout of a table of pixels: which columns hold pixels, and which the label."""

    delimiter: str
    has_header: bool
    count: int
    pixels: list[int]
    label: int | None

    def parse(self, content: str) -> tuple[np.ndarray, list[str]]:
        """Returns the pixels as floats [rows, values], NaN where missing, and the labels."""
        import pandas  # not at the top: listing a source must stay quick

        numbers = self.pixels if len(self.pixels) > 1 else []
        frame = pandas.read_csv(
            io.StringIO(content),
            sep=self.delimiter,
            names=range(self.count),
            index_col=False,
            dtype=dict.fromkeys(set(range(self.count)).difference(numbers), str),
            keep_default_na=False,
            na_values=[""],
        ).dropna(how="all")
        values = frame[self.pixels]
        if len(self.pixels) == 1:
            values = values.iloc[:, 0].str.split(expand=True)
        labels = [""] * len(frame) if self.label is None else frame[self.label].fillna("")
        return values.to_numpy(np.float32), [label.strip() for label in labels]


@dataclass(frozen=True)
class Lines(Part):
    """A part that reads the lines which start within a range of the file's bytes."""

    file: File
    prefix: str
    span: range
    columns: Columns
    shape: tuple[int, ...]
    dtype: str

    def items(self) -> Iterator[Item]:
        with base.reading(self.file, "a table of pixels"):
            content = self._content()
            if not content.strip():
                return
            rows, labels = self.columns.parse(content)
        size = math.prod(self.shape)
        for number, (row, label) in enumerate(zip(rows, labels, strict=True)):
            item = Item(f"{self.prefix}{number:06d}", None, "", label, True)
            if np.isfinite(row[:size]).sum() != size or np.isfinite(row[size:]).any():
                yield item._replace(problem="a row with too few or too many pixels")
            else:
                pixels = row[:size].astype(self.dtype).reshape(self.shape)
                yield item._replace(content=arrays.as_image(pixels))

    def _content(self) -> str:
        with storage.open_binary(self.file.path) as raw:
            if self.span.start:
                raw.seek(self.span.start - 1)
                raw.readline()
            wanted = self.span.stop - raw.tell()
            content = raw.read(wanted) if wanted > 0 else b""
            if content and not content.endswith(b"\n"):
                content += raw.readline()
        lines = text.decode(content)
        is_headed = self.columns.has_header and not self.span.start
        return lines.lstrip("\n").partition("\n")[2] if is_headed else lines


def _side_and_channels(values: int) -> tuple[int, int] | None:
    fitting = ((math.isqrt(values // channels), channels) for channels in (1, 3))
    return next(((s, c) for s, c in fitting if s * s * c == values and s >= _SMALLEST_SIDE), None)


def _columns(lines: list[str]) -> Columns | None:
    delimiter = max(",;\t", key=lines[0].count)
    first = [cell.strip() for cell in next(csv.reader(lines[:1], delimiter=delimiter))]
    counted = [cell for cell in first if cell.isdigit()]
    is_numbered = all(int(b) == int(a) + 1 for a, b in itertools.pairwise(counted[:64]))
    if all(map(_NUMBER.fullmatch, first[1:])) and not (is_numbered and len(counted) > 8):
        label = None if _side_and_channels(len(first)) else 0  # as in MNIST's copies
        pixels = [i for i in range(len(first)) if i != label]
        return Columns(delimiter, False, len(first), pixels, label) if len(pixels) > 1 else None
    pixels = [i for i, name in enumerate(first) if _PIXEL_COLUMN.fullmatch(name)]
    if not _side_and_channels(len(pixels)):
        pixels = [i for i, name in enumerate(first) if name.lower() == "pixels"][:1]
    label = find(first, (*LABELS, "emotion", "character", "y"))
    return Columns(delimiter, True, len(first), pixels, label) if pixels else None


def _shape(rows: np.ndarray, side: int, channels: int) -> tuple[int, ...]:
    """Of the two orders of colour values, the right one gives the smoother pictures."""

    def roughness(shape: tuple[int, ...]) -> float:
        images = np.stack([arrays.as_image(row.reshape(shape)) for row in rows])
        return sum(float(np.abs(np.diff(images, axis=axis)).mean()) for axis in (1, 2))

    return min([(side, side, channels), (channels, side, side)], key=roughness)


def parts(file: File, prefix: str) -> list[Part]:
    """Divides a CSV of pixels into parts. Any other table gives none."""
    head = base.head(file, _HEAD_BYTES)
    lines = text.decode(head).split("\n")[: -1 if len(head) < file.size else None]
    lines = [line for line in lines if line.strip()][: 1 + _ROWS_LOOKED_AT]
    if len(lines) < 2 or len(lines[1]) < _SMALLEST_SIDE**2:
        return []
    try:
        if not (columns := _columns(lines)):
            return []
        rows, _ = columns.parse("\n".join(lines[columns.has_header :]))
    except (ValueError, csv.Error):
        return []
    if not (len(rows) and (size := _side_and_channels(rows.shape[1]))):
        return []
    rows = np.nan_to_num(rows)
    shape, dtype = _shape(rows, *size), "int32" if (rows == np.rint(rows)).all() else "float32"
    step = _PART_BYTES if b"\n" in head and b"\0" not in head else file.size  # UTF-16 stays whole
    return [
        Lines(
            file,
            f"{prefix}{number:04d}-" if step < file.size else prefix,
            range(start, start + step),
            columns,
            shape,
            dtype,
        )
        for number, start in enumerate(range(0, file.size, step))
    ]
