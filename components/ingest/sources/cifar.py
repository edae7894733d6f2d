"""CIFAR's binary batches: each record is its label and three planes of 32×32 bytes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from components.ingest.sources import base
from components.ingest.sources.base import Item, Part
from components.io import storage
from components.io.storage import File

_PLANES = (3, 32, 32)
_PIXEL_BYTES = 3 * 32 * 32


@dataclass(frozen=True)
class Records(Part):
    """A part that reads some records of a CIFAR batch."""

    file: File
    prefix: str
    rows: range
    label_bytes: int  # CIFAR-100 has a coarse label before the fine one

    @property
    def count(self) -> int:
        return len(self.rows)

    def items(self) -> Iterator[Item]:
        record = np.dtype([("labels", "u1", (self.label_bytes,)), ("planes", "u1", _PLANES)])
        with base.reading(self.file, "a CIFAR batch"), storage.open_binary(self.file.path) as raw:
            raw.seek(self.rows.start * record.itemsize)
            records = np.frombuffer(raw.read(self.count * record.itemsize), record, self.count)
        for number, (labels, planes) in zip(self.rows, records, strict=True):
            yield Item(f"{self.prefix}{number:06d}", planes.transpose(1, 2, 0), "", str(labels[-1]))


def parts(file: File, prefix: str) -> list[Part]:
    """Divides a CIFAR-10 or CIFAR-100 batch into parts. Any other file gives none."""
    for label_bytes in (1, 2):
        count, rest = divmod(file.size, label_bytes + _PIXEL_BYTES)
        if not rest:
            shares = base.in_parts(range(count), base.ROWS_PER_PART)
            return [Records(file, prefix, rows, label_bytes) for rows in shares]
    if "batch" in base.own_name(file, prefix).rpartition("/")[2]:
        with base.reading(file, "a CIFAR batch"):
            raise ValueError("it does not hold a whole number of records")
    return []
