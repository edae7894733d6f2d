"""A run's first step: settles the config and the data's fingerprint, and describes every node."""

import json
import os
from collections.abc import Sequence

from pipeline import preflight, provenance
from pipeline.config import Config, reading
from pipeline.kubeflow import cluster_config, handoff, nodes, outcome
from pipeline.start import start
from pipeline.workdir.layout import Workdir
from trainer.common.errors import InputError


def plan(
    compiled: str,
    data_path: str,
    overrides: Sequence[str],
    kubeflow_run: str,
    run_id: str,
    may_repeat: bool,
) -> dict[str, str]:
    """Settles the run's config, and returns each node's description by its step's name.

    The result also has `has_work`, as yes or no, and without work the repeated `verdict`.
    """
    for override in overrides:
        if override.strip().lower().startswith("kubeflow"):
            raise InputError("The kubeflow settings are fixed when compiling, and not overridden.")
    tree = json.loads(compiled)
    tree["data"]["path"] = data_path
    config = cluster_config.checked(reading.from_tree(tree, overrides, "the run's parameters"))
    cluster_config.require_no_secrets(config)
    _require_volume(config)
    serving = cluster_config.serving_folder(config)
    state = Workdir(cluster_config.state_folder(config))
    setting = "kubeflow.mount" if config.kubeflow.volume else "kubeflow.root"
    fingerprint = start(config, state, serving, setting)
    origin = provenance.origin(config, run_id, f"{fingerprint} {config.kubeflow.image}") | {
        "runner": "kubeflow",
        "kubeflow_run": None if kubeflow_run.startswith("{{") else kubeflow_run,
        "image": config.kubeflow.image,
    }
    steps = nodes.by_step(preflight.settled(config), origin, fingerprint)
    record = provenance.repeat(serving, origin) if may_repeat else None
    return {name: nodes.describe(node, config) for name, node in steps.items()} | {
        "has_work": "no" if record else "yes",
        "verdict": handoff.encode(record and outcome.announced(record)),
    }


def _require_volume(config: Config) -> None:
    """Without it the serving folder would look empty, and any model would have no baseline."""
    settings = config.kubeflow
    if settings.volume and not os.path.isdir(settings.mount):
        raise InputError(f"kubeflow.volume: {settings.volume} is not mounted at {settings.mount}.")
