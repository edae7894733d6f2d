"""The gate's metrics in TensorFlow Model Analysis, overall and by class.

An extract's prediction for a model is a dictionary of columns, each a batch of rows: each example's
part in a metric, or the files of blocks' moments (see `beam.py`). A metric sums its columns.
"""

import functools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np

# From the modules themselves: the package's own import hides a missing dependency.
from tensorflow_model_analysis.api import model_eval_lib
from tensorflow_model_analysis.constants import MATERIALIZED_PREDICTION
from tensorflow_model_analysis.extractors.slice_key_extractor import SliceKeyExtractor
from tensorflow_model_analysis.metrics import metric_types
from tensorflow_model_analysis.proto import config_pb2

from components import beam_jobs
from components.evaluator.beam import BASELINE, CANDIDATE, Comparison, total
from components.evaluator.metrics import fid
from components.io import deletion, storage
from components.settings import BeamSettings
from trainer.common.errors import WganError

Sums = dict[str, Any]  # by column: a Spread, or a list of files


@dataclass(frozen=True)
class Spread:
    """The count, sum and sum of squares of a column, which add up across batches."""

    count: int
    total: float
    squares: float

    @classmethod
    def from_values(cls, values: np.ndarray) -> "Spread":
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
            name: rows.tolist() if rows.dtype.kind == "U" else Spread.from_values(rows)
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
    """The TFMA metric for the Fréchet distance of two feature sets, from their blocks' moments."""

    @staticmethod
    def finish(*sums: list[str]) -> float:
        return fid.distance(*map(total, sums))


class SumOfMeans(_ColumnMetric):
    """The TFMA metric that adds up its columns' means."""

    @staticmethod
    def finish(*sums: Spread) -> float:
        return sum(spread.mean for spread in sums)


class StandardError(_ColumnMetric):
    """The TFMA metric for an estimate's standard error, from independent influence values."""

    @staticmethod
    def finish(*sums: Spread) -> float:
        return math.sqrt(sum(spread.variance_of_mean for spread in sums))


class RowCount(_ColumnMetric):
    """The TFMA metric that counts its columns' rows."""

    @staticmethod
    def finish(*sums: Spread) -> float:
        return float(sum(spread.count for spread in sums))


Figures = dict[str, float]

_MEANS = ("precision", "recall", "density", "coverage")
_METRICS = {
    "frechet": (FrechetDistance, ["real_moments", "fake_moments"]),
    "frechet_error": (StandardError, ["real_influence", "fake_influence"]),
    "kid": (SumOfMeans, ["kid_real", "kid_fake"]),
    "kid_error": (StandardError, ["kid_real_influence", "kid_fake_influence"]),
    "real_images": (RowCount, ["recall"]),
    "samples": (RowCount, ["precision"]),
} | {name: (SumOfMeans, [name]) for name in _MEANS}


@dataclass(frozen=True)
class Results:
    """The figures that TFMA computed, overall and by class."""

    overall: dict[str, Figures]  # by model
    by_class: dict[str, dict[str, Figures]]  # by model, then label


def _config(models: list[str]) -> Any:
    configs = [
        config_pb2.MetricConfig(
            class_name=kind.__name__,
            module=kind.__module__,
            config=json.dumps({"name": name, "columns": columns}),
        )
        for name, (kind, columns) in _METRICS.items()
    ]
    return config_pb2.EvalConfig(
        model_specs=[
            config_pb2.ModelSpec(
                name=model, is_baseline=model == BASELINE, model_type=MATERIALIZED_PREDICTION
            )
            for model in models
        ],
        metrics_specs=[config_pb2.MetricsSpec(metrics=configs, model_names=models)],
        slicing_specs=[config_pb2.SlicingSpec(), config_pb2.SlicingSpec(feature_keys=["label"])],
    )


def analyse(comparison: Comparison, settings: BeamSettings, folder: str) -> Results:
    """Runs TFMA on the comparison, writes its files to `folder`, and returns the figures."""
    config = _config(comparison.models)
    shared_models = [
        model_eval_lib.default_eval_shared_model("", model_name=model, eval_config=config)
        for model in comparison.models
    ]
    with (
        deletion.scratch(storage.join(folder, "scratch")) as scratch,
        beam_jobs.new_pipeline(settings) as pipeline,
    ):
        _ = comparison.extracts(pipeline, scratch) | model_eval_lib.ExtractEvaluateAndWriteResults(
            eval_config=config,
            eval_shared_model=shared_models,
            extractors=[SliceKeyExtractor(eval_config=config, materialize=False)],
            output_path=folder,
        )
    results = Results({m: {} for m in comparison.models}, {m: {} for m in comparison.models})
    for one_slice in model_eval_lib.load_metrics(folder):
        labels = [key.bytes_value.decode() for key in one_slice.slice_key.single_slice_keys]
        for metric in one_slice.metric_keys_and_values:
            model = metric.key.model_name
            if not metric.key.is_diff:
                target = (
                    results.by_class[model].setdefault(labels[0], {})
                    if labels
                    else results.overall[model]
                )
                target[metric.key.name] = metric.value.double_value.value
    own, pair = results.overall[CANDIDATE], comparison.pairs[CANDIDATE]
    if (own.get("real_images"), own.get("samples")) != (len(pair.real), len(pair.fake)):
        raise WganError("Beam reported success but lost scores. Check the runner in beam.args.")
    return results
