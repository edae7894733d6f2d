"""Every pair of a real image and a sample, on Beam. A worker holds two blocks of features."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from components.evaluator.described import Described
from components.evaluator.maths import pairwise
from components.evaluator.maths.pairwise import Across, Columns, Within
from components.evaluator.sums import over_jobs

Key = tuple[str, int]  # `real` or `fake`, and the block's first row


class _Block(NamedTuple):
    key: Key
    rows: Described


def columns(pipeline: Any, real: Described, fake: Described) -> Any:
    """A PCollection of the per-example columns, each with its class, or with none."""
    sides = [_blocks("real", real), _blocks("fake", fake)]
    own_set = [two for side in sides for two in itertools.combinations_with_replacement(side, 2)]
    within = beam.pvalue.AsDict(over_jobs(pipeline, "Within", own_set, _within))
    across = over_jobs(pipeline, "Across", list(itertools.product(*sides)), _across, within)
    finish = _Finish(real, len(fake), dict(itertools.chain(*sides)))
    return across | "PairColumns" >> beam.FlatMap(finish.columns, within)


def _blocks(side: str, images: Described) -> list[_Block]:
    blocks = images.blocks()
    starts = itertools.accumulate(map(len, blocks), initial=0)
    return [_Block((side, start), block) for start, block in zip(starts, blocks, strict=False)]


def _within(two: tuple[_Block, _Block]) -> Iterator[tuple[Key, Within]]:
    first, second = two
    features = first.rows.read("features")
    if first.key == second.key:
        yield first.key, pairwise.within_one(features)
    else:
        found = pairwise.within_two(features, second.rows.read("features"))
        yield from zip((first.key, second.key), found, strict=True)


def _across(
    two: tuple[_Block, _Block], within: Mapping[Key, Within]
) -> Iterator[tuple[Key, Across]]:
    real, fake = two
    found = pairwise.across(
        (real.rows.read("features"), fake.rows.read("features")),
        (within[real.key], within[fake.key]),
        (real.key[1], fake.key[1]),
    )
    yield from zip((real.key, fake.key), found, strict=True)


@dataclass(frozen=True)
class _Finish:
    real: Described
    fake_count: int
    blocks: Mapping[Key, Described]

    def columns(
        self, found: tuple[Key, Across], within: Mapping[Key, Within]
    ) -> Iterator[tuple[Columns, str]]:
        key, across = found
        side, own, labels = key[0], within[key], self.blocks[key].read("labels")
        if side == "real":
            columns, counts = pairwise.of_real(own, across), (len(self.real), self.fake_count)
        else:
            columns, counts = pairwise.of_fake(own, across), (self.fake_count, len(self.real))
            # A sample with no label among the real ones takes its nearest real image's.
            real_labels = self.real.read("labels")
            is_known = np.isin(labels, real_labels) & (labels != "")
            labels = np.where(is_known, labels, real_labels[across.nearest])
        # KID's terms mean nothing within a class, so they go to the overall slice alone.
        kid = pairwise.kid(own, across, *counts)
        yield {f"kid_{side}": kid, f"kid_{side}_pull": 2 * kid}, ""
        names, numbers = np.unique(labels, return_inverse=True)
        for number, name in enumerate(names):
            yield {column: rows[numbers == number] for column, rows in columns.items()}, str(name)
