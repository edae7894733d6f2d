"""The one TFX pipeline."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from tfx.orchestration.pipeline import Pipeline

from components import storage
from components.data_check.component import DataCheck
from components.evaluator.component import GanEvaluator
from components.ingest.component import ImageIngest
from components.pusher.component import GatedPusher
from components.served_model.component import ServedModel
from components.training.component import Trainer
from components.transform.component import ImageTransform
from pipeline.config import Config
from pipeline.report.component import Report


@dataclass(frozen=True)
class Run:
    id: str
    root: str  # artifacts and caches go below it
    training_folder: str
    serving_folder: str
    input_fingerprint: str


def build(config: Config, run: Run, metadata: Any = None) -> Pipeline:
    data, beam = config.data.model_dump_json(), config.beam.model_dump_json()
    gate = config.gate.model_dump_json()
    # A new release may read the same files differently.
    fingerprint = f"{run.input_fingerprint}-{version('wgan-pipeline')}"

    ingest = ImageIngest(data=data, beam=beam, fingerprint=fingerprint)
    transform = ImageTransform(decoded=ingest.outputs["decoded"], data=data, beam=beam)
    lookup = ServedModel(serving_folder=run.serving_folder, run_id=run.id)
    lookup.add_upstream_node(transform)  # as late as it can be, and so as fresh
    examples, served = transform.outputs["examples"], lookup.outputs["served"]
    data_check = DataCheck(examples=examples, served=served, gate=gate, beam=beam)
    anomalies = data_check.outputs["anomalies"]
    trainer = Trainer(
        examples=examples,
        statistics=data_check.outputs["statistics"],
        anomalies=anomalies,
        served=served,
        train=config.train.model_dump_json(),
        runs_folder=run.training_folder,
    )
    model = trainer.outputs["model"]
    evaluator = GanEvaluator(
        examples=examples,
        anomalies=anomalies,
        model=model,
        served=served,
        gate=gate,
        beam=beam,
        cache_folder=storage.join(run.root, "cache"),
    )
    blessing = evaluator.outputs["blessing"]
    pusher = GatedPusher(
        model=model, blessing=blessing, serving_folder=run.serving_folder, keep=config.serving.keep
    )
    report = Report(
        examples=examples,
        model=model,
        blessing=blessing,
        pushed=pusher.outputs["pushed"],
        config=config.model_dump_json(),
        serving_folder=run.serving_folder,
        run_id=run.id,
    )
    return Pipeline(
        pipeline_name=config.name,
        pipeline_root=storage.join(run.root, "artifacts", config.name),
        components=[ingest, transform, lookup, data_check, trainer, evaluator, pusher, report],
        metadata_connection_config=metadata,
        enable_cache=True,
    )
