"""The description of a transformed data set, stored beside its shards."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from components import storage
from components.ingest import index
from components.ingest.index import Row
from components.transform.split import HELD_OUT, TRAIN
from trainer.recipe import ImageShape

FORMAT = 1
_FILE_NAME = "dataset.json"


@dataclass(frozen=True)
class Dataset:
    folder: str
    shape: ImageShape
    fingerprint: str  # of the used images' content and labels, and of how they were transformed
    split_rule: str
    rows: list[Row]  # every file; a used one's `chunk` is its shard
    warnings: Sequence[str] = ()

    def used(self, split: str | None = None) -> list[Row]:
        prefix = f"Split-{split}/" if split else ""
        return [row for row in self.rows if not row.problem and row.chunk.startswith(prefix)]

    def shards(self, split: str) -> dict[str, int]:
        """Each shard's path and number of images."""
        counts = Counter(row.chunk for row in self.used(split))
        return {storage.join(self.folder, chunk): counts[chunk] for chunk in sorted(counts)}

    @property
    def labels(self) -> dict[str, int]:
        return dict(sorted(Counter(row.label for row in self.used() if row.label).items()))

    def summary(self) -> dict[str, Any]:
        """The `data` object of `--json`."""
        skipped = sorted((row.name, row.problem) for row in self.rows if row.problem)
        return {
            "used": len(self.used()),
            "train": len(self.used(TRAIN)),
            "held_out": len(self.used(HELD_OUT)),
            "shape": list(self.shape),
            "labels": self.labels,
            "fingerprint": self.fingerprint,
            "skipped": [{"path": name, "reason": reason} for name, reason in skipped],
            "warnings": list(self.warnings),
        }

    def save(self) -> None:
        index.save(self.folder, self.rows)
        fields = {"shape": self.shape, "fingerprint": self.fingerprint, "split": self.split_rule}
        storage.write_json(
            storage.join(self.folder, _FILE_NAME),
            {"format": FORMAT, **fields, "warnings": list(self.warnings)},
        )

    @classmethod
    def load(cls, folder: str) -> "Dataset":
        stored = storage.read_versioned(storage.join(folder, _FILE_NAME), FORMAT)
        shape = tuple(stored["shape"])
        rows, warnings = index.load(folder), stored.get("warnings", ())
        return cls(folder, shape, stored["fingerprint"], stored["split"], rows, warnings)
