"""What a worker reports of one part, for the decisions that need the whole collection."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from components.ingest import index
from components.ingest.index import Row
from components.ingest.prepare import Outcome
from components.ingest.sources.tables import Pair


@dataclass
class Findings:
    rows: list[Row] = field(default_factory=list)
    extents: dict[str, Any] = field(default_factory=dict)  # by kind, [images, least and most]
    notes: dict[str, str] = field(default_factory=dict)  # each with the first item that has it
    labels: dict[str, list[Pair]] = field(default_factory=dict)  # by the file that gives them
    packs: list[Any] = field(default_factory=list)  # that it wrote to the cache

    def add(self, outcome: Outcome, chunk: str, position: int) -> None:
        row, pixels, extent, note, labels = outcome
        self.rows.append(row if pixels is None else row._replace(chunk=chunk, position=position))
        if extent:
            self.extents.setdefault(extent.kind, []).append(extent[1:])
        if note:
            self.notes.setdefault(note, row.name)
        if labels is not None:
            self.labels[row.name] = labels

    @classmethod
    def from_json(cls, report: dict[str, Any]) -> "Findings":
        return cls(
            list(map(index.compact, report["rows"])),
            {kind: np.array(pairs) for kind, pairs in report["extents"].items()},
            report["notes"],
            report["labels"],
            [(name, np.array(keys)) for name, keys in report["packs"]],
        )
