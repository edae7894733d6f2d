"""The one TFX pipeline."""

import json
from dataclasses import dataclass
from typing import Any

from tfx.orchestration.pipeline import Pipeline

from components import (
    DataCheck,
    GanEvaluator,
    GatedPusher,
    ImageIngest,
    ImageTransform,
    ServedModel,
    ServingCheck,
    Trainer,
)
from components.ingest import code_version
from components.io import storage
from components.report.component import Report
from pipeline.config import Config


@dataclass(frozen=True)
class Run:
    """Holds what the graph needs beside the config: provenance, folders and a data fingerprint."""

    provenance: dict[str, Any]
    root: str  # artifacts and caches go below it
    training_folder: str
    serving_folder: str
    input_fingerprint: str


def build(config: Config, run: Run, metadata: Any = None) -> Pipeline:
    """Returns the TFX pipeline for one run, from ingest to the report."""
    data, gate, beam = config.data, config.gate, config.beam
    # Other code may read the same files differently.
    fingerprint = f"{run.input_fingerprint}-{code_version.digest()}"
    provenance = json.dumps(run.provenance)
    cache = storage.join(run.root, "cache")

    ingest = ImageIngest(data=data, beam=beam, fingerprint=fingerprint, cache_folder=cache)
    transform = ImageTransform(examples=ingest.outputs["examples"], data=data, beam=beam)
    lookup = ServedModel(serving_folder=run.serving_folder, run_id=run.provenance["run_id"])
    lookup.add_upstream_node(transform)  # as late as it can be, and so as fresh
    examples, served = transform.outputs["transformed_examples"], lookup.outputs["model"]
    data_check = DataCheck(examples=examples, served=served, gate=gate, beam=beam)
    anomalies = data_check.outputs["anomalies"]
    trainer = Trainer(
        examples=examples,
        statistics=data_check.outputs["statistics"],
        anomalies=anomalies,
        base_model=served,
        train=config.train,
        runs_folder=run.training_folder,
    )
    model = trainer.outputs["model"]
    evaluator = GanEvaluator(
        examples=examples,
        anomalies=anomalies,
        model=model,
        baseline_model=served,
        gate=gate,
        beam=beam,
        cache_folder=cache,
    )
    blessing = evaluator.outputs["blessing"]
    serving_check = ServingCheck(model=model, model_blessing=blessing, served=served, gate=gate)
    judged = {
        "model": model,
        "model_blessing": blessing,
        "infra_blessing": serving_check.outputs["blessing"],
        "serving_folder": run.serving_folder,
        "provenance": provenance,
    }
    pusher = GatedPusher(
        **judged,
        keep=config.serving.keep,
        approval=config.serving.approval,
        examples=examples,
        gate=gate,
        beam=beam,
        cache_folder=cache,
    )
    report = Report(
        **judged,
        examples=examples,
        anomalies=anomalies,
        served=served,
        pushed=pusher.outputs["pushed_model"],
    )
    steps = [ingest, transform, lookup, data_check, trainer, evaluator, serving_check, pusher]
    return Pipeline(
        pipeline_name=config.name,
        pipeline_root=storage.join(run.root, "artifacts", config.name),
        components=[*steps, report],
        metadata_connection_config=metadata,
        enable_cache=True,
    )
