"""Runs the graph on this machine, with TFX's LocalDagRunner and SQLite."""

from typing import Any

from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.metadata import sqlite_metadata_connection_config

from components import storage
from components.evaluator.extractors import catalog
from pipeline import graph
from pipeline.config import Config
from pipeline.report import run_record
from pipeline.workdir import Workdir
from trainer import strategy
from trainer.networks import pair

# How many runs' copies of each bulky artifact stay. Verdicts, metrics and reports always do.
_KEPT_ARTIFACTS = {
    "ImageIngest/decoded": 1,
    "ImageTransform/examples": 1,
    "ServedModel/served": 1,
    "Trainer/model": 10,
}


def run(config: Config, workdir: Workdir, run_id: str, input_fingerprint: str) -> dict[str, Any]:
    """Returns the run's record."""
    # These fail now, not after hours of work. The devices must also be fixed before any op runs.
    strategy.place(config.train)
    pair.find_builder(config.train.network)
    settled = config.gate.model_copy(update={"extractor": catalog.settle(config.gate).name})
    config = config.model_copy(update={"gate": settled})

    serving = workdir.serving(config)
    metadata = sqlite_metadata_connection_config(workdir / "metadata.sqlite")
    root, training = workdir.shared(config), workdir / f"training/{config.name}"
    pipeline = graph.build(
        config, graph.Run(run_id, root, training, serving.path, input_fingerprint), metadata
    )
    LocalDagRunner().run(pipeline)
    _remove_old_artifacts(pipeline.pipeline_info.pipeline_root)
    return run_record.load(serving, run_id)


def _remove_old_artifacts(root: str) -> None:
    for output, kept in _KEPT_ARTIFACTS.items():
        folder = storage.join(root, output)
        names = {
            storage.relative(file.path, folder).split("/")[0]
            for file in storage.files_under(folder)
        }
        for execution in sorted(filter(str.isdigit, names), key=int)[:-kept]:
            storage.delete(storage.join(folder, execution))
