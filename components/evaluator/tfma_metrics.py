"""The gate's metrics as TensorFlow Model Analysis metrics.

An extract's prediction for a model is a dictionary of columns, each a batch of rows: each example's
part in a metric, or the files of blocks' moments (see `comparison.py`). A metric sums its columns.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
from tensorflow_model_analysis.metrics import metric_types

from components.evaluator import gaussians
from components.evaluator.maths import frechet

Sums = dict[str, Any]  # by column: a Spread, or a list of files


@dataclass(frozen=True)
class Spread:
    count: int
    total: float
    squares: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Spread":
        values = values.astype(np.float64)
        return cls(len(values), float(values.sum()), float(np.square(values).sum()))

    def __add__(self, other: "Spread") -> "Spread":
        return Spread(
            self.count + other.count, self.total + other.total, self.squares + other.squares
        )

    @property
    def mean(self) -> float:
        return self.total / self.count

    @property
    def variance_of_mean(self) -> float:
        return max(self.squares / self.count - self.mean**2, 0) / max(self.count - 1, 1)


class _PickColumns(metric_types.Preprocessor):
    def __init__(self, model: str, columns: Sequence[str]) -> None:
        super().__init__(name=f"{model}:{','.join(columns)}")
        self._model, self._columns = model, columns

    def process(self, extracts: dict[str, Any]) -> Iterator[dict[str, np.ndarray]]:
        prediction = extracts["predictions"].get(self._model, {})
        yield {name: prediction[name] for name in self._columns if name in prediction}


class _SumColumns(beam.CombineFn):
    def __init__(self, key: Any, columns: Sequence[str], finish: Callable[..., float]) -> None:
        self._key, self._columns, self._finish = key, columns, finish

    def create_accumulator(self) -> Sums:
        return {}

    def add_input(self, sums: Sums, batch: dict[str, np.ndarray]) -> Sums:
        added = {
            name: rows.tolist() if rows.dtype.kind == "U" else Spread.of(rows)
            for name, rows in batch.items()
        }
        return self.merge_accumulators([sums, added])

    def merge_accumulators(self, accumulators: Iterable[Sums]) -> Sums:
        merged: Sums = {}
        for sums in accumulators:
            for name, value in sums.items():
                merged[name] = merged[name] + value if name in merged else value
        return merged

    def extract_output(self, sums: Sums) -> dict[Any, float]:
        if len(sums) < len(self._columns):  # this model or slice does not have the metric
            return {}
        return {self._key: self._finish(*(sums[name] for name in self._columns))}


def _computations(
    finish: Callable[..., float],
    name: str,
    columns: Sequence[str],
    model_names: Sequence[str] = ("",),
) -> list[Any]:
    computations = []
    for model in model_names:
        key = metric_types.MetricKey(name=name, model_name=model)
        preprocessors, combiner = [_PickColumns(model, columns)], _SumColumns(key, columns, finish)
        computations.append(metric_types.MetricComputation([key], preprocessors, combiner))
    return computations


class _ColumnMetric(metric_types.Metric):
    def __init__(self, name: str, columns: Sequence[str]) -> None:
        super().__init__(functools.partial(_computations, self.finish), name=name, columns=columns)

    @staticmethod
    def finish(*sums: Any) -> float:
        raise NotImplementedError


class FrechetDistance(_ColumnMetric):
    """Between two sets of features, from their blocks' moments."""

    @staticmethod
    def finish(*sums: list[str]) -> float:
        return frechet.distance(*map(gaussians.total, sums))


class SumOfMeans(_ColumnMetric):
    @staticmethod
    def finish(*sums: Spread) -> float:
        return sum(spread.mean for spread in sums)


class StandardError(_ColumnMetric):
    """Of an estimate, from each independent sample's influence values."""

    @staticmethod
    def finish(*sums: Spread) -> float:
        return math.sqrt(sum(spread.variance_of_mean for spread in sums))


class RowCount(_ColumnMetric):
    @staticmethod
    def finish(*sums: Spread) -> float:
        return float(sum(spread.count for spread in sums))
