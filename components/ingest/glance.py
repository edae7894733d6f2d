"""A quick look at some of a source's images, with neither Beam nor TensorFlow."""

import itertools

import numpy as np

from components.ingest import companions, labels, values
from components.ingest.index import Row
from components.ingest.prepare import Findings, Reading, prepare
from components.ingest.sources.base import Source
from components.settings import DataSettings

_PARTS = 20


def glance(source: Source, settings: DataSettings, count: int) -> list[Row]:
    """Returns rows for about `count` files from all over the source. A label file may be missed."""
    parts = source.parts[:: max(1, len(source.parts) // _PARTS)]
    each = max(1, count // len(parts))
    items = [item for part in parts for item in itertools.islice(part.items(), each)]

    def read(nested: bool, ranges: values.Ranges) -> Findings:
        found, reading = Findings(), Reading(16, settings.exclude, nested, ranges)
        for item in items:
            for outcome in itertools.islice(prepare(item, reading), each):
                found.add(outcome, "", 0)
        return found

    found = read(source.nested, values.USUAL)
    if nested := source.nested or all(row.problem for row in found.rows):
        found = read(nested, values.USUAL)
    if found.extents:
        scales = {
            kind: values.decide(kind, np.array(extents), settings.range, settings.path)[0]
            for kind, extents in found.extents.items()
        }
        found = read(nested, scales)
    companions.leave_out_masks(found.rows)
    return labels.decide(found.rows, found.labels, group=settings.group).rows
