"""Runs the graph on this machine, with TFX's LocalDagRunner and SQLite."""

from typing import Any

from tfx.orchestration.local.local_dag_runner import LocalDagRunner

from components import storage
from components.registry import history
from components.results import RunRecord
from pipeline import graph
from pipeline.config import Config
from pipeline.local import lineage, preflight, unchanged
from pipeline.local.workdir import Workdir
from trainer.devices import strategy


def run(
    config: Config, workdir: Workdir, provenance: dict[str, Any], input_fingerprint: str
) -> RunRecord:
    # These fail now, not after hours of work. The devices must also be fixed before any op runs.
    strategy.place(config.train)
    config = preflight.settled(config)

    serving = workdir.serving(config)
    shared, training = workdir.shared(config), workdir / f"training/{config.name}"
    run = graph.Run(provenance, shared, training, serving.path, input_fingerprint)
    with lineage.opened(workdir, storage.join(shared, "artifacts", config.name)) as metadata:
        LocalDagRunner().run(graph.build(config, run, metadata))
    record = history.load(serving, provenance["run_id"])
    unchanged.remember(record)
    return record
