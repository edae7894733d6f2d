"""Runs the graph here, with TFX's LocalDagRunner and SQLite, or helps the machine that does."""

import contextlib
from typing import Any

from tfx.orchestration.local.local_dag_runner import LocalDagRunner

from components.io import storage
from components.registry import history
from components.registry.folder import ServingFolder
from components.results import RunRecord
from components.served_model.snapshot import Served
from components.training.history import plan
from components.training.run import training_data
from components.transform.transform import prepare
from pipeline import graph, preflight, provenance
from pipeline.config import Config
from pipeline.workdir import lineage
from pipeline.workdir.layout import Workdir
from trainer import loop
from trainer.common import progress
from trainer.devices import strategy


def run(
    config: Config, workdir: Workdir, origin: dict[str, Any], input_fingerprint: str
) -> RunRecord:
    """Runs the whole graph on this machine, and returns the run's record."""
    # These fail now, not after hours of work. The devices must also be fixed before any op runs.
    strategy.place(config.train)
    config = preflight.settled(config)

    serving = workdir.serving(config)
    shared, training = workdir.shared(config), workdir / f"training/{config.name}"
    run = graph.Run(origin, shared, training, serving.path, input_fingerprint)
    with lineage.opened(workdir, storage.join(shared, "artifacts", config.name)) as metadata:
        LocalDagRunner().run(graph.build(config, run, metadata))
    record = history.with_names(history.load(serving, origin["run_id"]))
    provenance.remember(record)
    return record


def follow(config: Config, serving: ServingFolder, folder: str) -> None:
    """Reads the data and helps to train, on a worker other than the chief."""
    strategy.place(config.train)
    version = serving.served()
    served = Served(serving.version_path(version), version) if version else None
    dataset, _ = plan(prepare(config.data, config.beam, folder), config.train, served)
    data = training_data(dataset, served)
    with contextlib.suppress(loop.TrainingFailed):  # the chief reports it
        loop.train(data, config.train, folder)
    progress.finish("Train", "done; the chief gates and pushes the model")
