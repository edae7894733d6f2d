"""Runs the graph on this machine, with TFX's LocalDagRunner and SQLite."""

from typing import Any

from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.metadata import sqlite_metadata_connection_config

from components import deletion, model_folder, storage
from components.registry import history
from components.results import RunRecord
from pipeline import graph
from pipeline.config import Config
from pipeline.local import preflight
from pipeline.local.workdir import Workdir
from trainer.devices import strategy

# How many runs' copies of each bulky artifact stay. Verdicts, metrics and reports always do.
_KEPT_ARTIFACTS = {
    "ImageIngest/decoded": 1,
    "ImageTransform/examples": 1,
    "ServedModel/served": 1,
    "Trainer/model": 10,
}
_FILES = (
    r"(index|dataset|served)\.json|(images|Split-\w+)/\d{5}-\d{5}\.tfrecord"
    rf"|Format-Serving/({model_folder.FILES})"
)


def run(
    config: Config, workdir: Workdir, provenance: dict[str, Any], input_fingerprint: str
) -> RunRecord:
    # These fail now, not after hours of work. The devices must also be fixed before any op runs.
    strategy.place(config.train)
    config = preflight.settled(config)

    serving = workdir.serving(config)
    metadata = sqlite_metadata_connection_config(workdir / "metadata.sqlite")
    root, training = workdir.shared(config), workdir / f"training/{config.name}"
    pipeline = graph.build(
        config, graph.Run(provenance, root, training, serving.path, input_fingerprint), metadata
    )
    LocalDagRunner().run(pipeline)
    _remove_old_artifacts(pipeline.pipeline_info.pipeline_root)
    return history.load(serving, provenance["run_id"])


def _remove_old_artifacts(root: str) -> None:
    for output, kept in _KEPT_ARTIFACTS.items():
        folder = storage.join(root, output)
        names = {name.split("/")[0] for name in storage.names_under(folder)}
        for execution in sorted(filter(str.isdigit, names), key=int)[:-kept]:
            deletion.remove(deletion.by_name(storage.join(folder, execution), r"\d+", _FILES))
