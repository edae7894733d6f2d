"""The second pass on Beam: TFMA turns a comparison's columns into metrics, overall and by class."""

import json
from dataclasses import dataclass
from typing import Any

# From the modules themselves: the package's own import hides a missing dependency.
from tensorflow_model_analysis.api import model_eval_lib
from tensorflow_model_analysis.constants import MATERIALIZED_PREDICTION
from tensorflow_model_analysis.extractors.slice_key_extractor import SliceKeyExtractor
from tensorflow_model_analysis.proto import config_pb2

from components import beam_jobs, deletion, storage
from components.evaluator import inspection
from components.evaluator import tfma_metrics as metrics
from components.evaluator.comparison import BASELINE, CANDIDATE, Comparison
from components.settings import BeamSettings
from trainer.errors import WganError

Figures = dict[str, float]

_MEANS = ("precision", "recall", "density", "coverage", *inspection.COLUMNS)
_METRICS = {
    "frechet": (metrics.FrechetDistance, ["real_moments", "fake_moments"]),
    "frechet_error": (metrics.StandardError, ["real_pull", "fake_pull"]),
    "difference_error": (metrics.StandardError, ["real_pull_gap", "fake_pull", "baseline_pull"]),
    "kid": (metrics.SumOfMeans, ["kid_real", "kid_fake"]),
    "kid_error": (metrics.StandardError, ["kid_real_pull", "kid_fake_pull"]),
    "real_images": (metrics.RowCount, ["recall"]),
    "samples": (metrics.RowCount, ["precision"]),
} | {name: (metrics.SumOfMeans, [name]) for name in _MEANS}


@dataclass(frozen=True)
class Results:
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
    """Writes TFMA's files to `folder`, and reads the figures back with TFMA's own loader."""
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
