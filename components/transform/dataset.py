"""The description of a transformed data set, stored beside its shards."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from components.ingest import background, index
from components.ingest.index import Row
from components.io import storage
from components.transform.split import HELD_OUT, TRAIN, side
from trainer.common.hashes import digest
from trainer.common.pictures import ImageShape

FORMAT = 1
_FILE_NAME = "dataset.json"


@dataclass(frozen=True)
class Dataset:
    """A transformed data set: its folder, its image shape, and a row for every file."""

    folder: str
    shape: ImageShape
    fingerprint: str  # of the used images' content and labels, and of how they were transformed
    split_rule: str
    rows: list[Row]  # every file; a used one's `chunk` is its shard
    warnings: Sequence[str] = ()
    ground: str = background.USUAL  # the background that transparency was laid on

    def used(self, split: str | None = None) -> list[Row]:
        """Returns the rows that are not skipped, of one split or of both."""
        return [row for row in self.rows if not row.problem and split in (None, side(row))]

    def decoded(self) -> list[Row]:
        """Returns the used rows, and those that are only kept out of training for a test image."""
        return [row for row in self.rows if not row.problem or row.kind == "held_out"]

    def shards(self, split: str) -> dict[str, int]:
        """Returns each shard's path, with its number of images in that split."""
        counts = Counter(row.chunk for row in self.used(split))
        return {storage.join(self.folder, chunk): counts[chunk] for chunk in sorted(counts)}

    def masks(self, split: str) -> list[np.ndarray] | None:
        """Returns, for each of the split's shards, which records are in it, or None if all are."""
        rows = sorted(self.used(), key=lambda row: (row.chunk, row.position))
        masks = [
            np.array([side(row) == split for row in shard])
            for _, shard in itertools.groupby(rows, lambda row: row.chunk)
        ]
        masks = [mask for mask in masks if mask.any()]
        return None if all(mask.all() for mask in masks) else masks

    def fingerprint_of(self, rows: Sequence[Row]) -> str:
        """Returns the fingerprint of this data set with some rows moved to the other split."""
        moved = sorted(row.content_hash for row in rows if row.moved_to)
        return digest([self.fingerprint, moved])

    @property
    def labels(self) -> dict[str, int]:
        return dict(sorted(Counter(row.label for row in self.used() if row.label).items()))

    def summary(self) -> dict[str, Any]:
        """Returns the `data` object of `--json`."""
        skipped = sorted((row.name, row.problem, row.kind) for row in self.rows if row.problem)
        return {
            "used": len(self.used()),
            "train": len(self.used(TRAIN)),
            "held_out": len(self.used(HELD_OUT)),
            "shape": list(self.shape),
            "labels": self.labels,
            "fingerprint": self.fingerprint,
            "skipped": [{"path": name, "reason": why, "kind": kind} for name, why, kind in skipped],
            "warnings": list(self.warnings),
        }

    def save(self) -> None:
        index.save(self.folder, self.rows)
        fields = {"shape": self.shape, "fingerprint": self.fingerprint, "split": self.split_rule}
        storage.write_json(
            storage.join(self.folder, _FILE_NAME),
            {"format": FORMAT, **fields, "warnings": list(self.warnings), "ground": self.ground},
        )

    @classmethod
    def load(cls, folder: str) -> "Dataset":
        stored = storage.read_versioned(storage.join(folder, _FILE_NAME), FORMAT)
        shape = tuple(stored["shape"])
        rows, warnings = index.load(folder), stored.get("warnings", ())
        on = stored.get("ground", background.USUAL)
        return cls(folder, shape, stored["fingerprint"], stored["split"], rows, warnings, on)
