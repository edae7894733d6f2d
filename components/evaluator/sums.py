"""Adds up what Beam's workers found in their blocks."""

from collections.abc import Iterable
from typing import Any

import apache_beam as beam


class Sum(beam.CombineFn):
    """Of values that have a `+` but no zero."""

    def create_accumulator(self) -> Any:
        return None

    def add_input(self, total: Any, value: Any) -> Any:
        return value if total is None else total if value is None else total + value

    def merge_accumulators(self, totals: Iterable[Any]) -> Any:
        merged = None
        for total in totals:
            merged = self.add_input(merged, total)
        return merged

    def extract_output(self, total: Any) -> Any:
        return total


def over_jobs(pipeline: Any, name: str, jobs: list[Any], work: Any, *sides: Any) -> Any:
    """Spreads jobs over the workers. `work` yields keys with values, which are summed by key."""
    found = pipeline | f"List{name}" >> beam.Create(jobs) | name >> beam.FlatMap(work, *sides)
    return found | f"Sum{name}" >> beam.CombinePerKey(Sum())
