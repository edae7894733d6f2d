"""The nodes of the one TFX graph as Kubeflow's tasks: how each is described, and how it runs."""

import json
import pkgutil
import re
import uuid
from collections.abc import Mapping
from typing import Any

from tfx.dsl.components.base.base_component import BaseComponent
from tfx.types.artifact import Artifact

from components.io import storage
from components.report import notices
from pipeline import graph
from pipeline.config import Config
from pipeline.kubeflow import cluster_config, handoff


def by_step(
    config: Config, provenance: dict[str, Any], fingerprint: str
) -> dict[str, BaseComponent]:
    """Returns the graph's nodes by step name, such as `image_ingest`, in dependency order."""
    state, shared = cluster_config.state_folder(config), _shared_folder(config)
    serving = cluster_config.serving_folder(config).path
    training = storage.join(state, "training", config.name)
    run = graph.Run(provenance, shared or state, training, serving, fingerprint)
    return {step_name(node.id): node for node in graph.build(config, run).components}


def step_name(node_id: str) -> str:
    """Converts a node's id to its step's name: `ImageIngest` to `image_ingest`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", node_id).lower()


def describe(node: BaseComponent, config: Config) -> str:
    """Returns, as JSON, all that `run` needs to execute the node.

    It is also the step's cache key, beside its inputs.
    """
    description = {
        "executor": node.executor_spec.class_path,
        "properties": node.exec_properties,
        "outputs": {
            name: f"{channel.type.__module__}.{channel.type.__name__}"
            for name, channel in node.outputs.items()
        },
        "shared_folder": _shared_folder(config),
    }
    return handoff.encode(description)


def _shared_folder(config: Config) -> str | None:
    location = config.beam.temp_location
    return storage.join(location, "wgan") if location else None


def run(node: str, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> None:
    """Runs one node's executor, and saves its output artifacts for the next tasks.

    `node` is from `describe`. The mappings hold the launcher's local folders.
    """
    description = json.loads(node)
    shared = description["shared_folder"]
    made = {}
    for name, kind in description["outputs"].items():
        made[name] = pkgutil.resolve_name(kind)()
        # Beam's workers on other machines cannot see the launcher's folders.
        own = storage.join(shared, "artifacts", name, uuid.uuid4().hex) if shared else None
        made[name].uri = own or outputs[name]
    with notices.listening(one for folder in inputs.values() for one in handoff.warnings(folder)):
        pkgutil.resolve_name(description["executor"])().Do(
            {name: [_load(folder)] for name, folder in inputs.items()},
            {name: [artifact] for name, artifact in made.items()},
            description["properties"],
        )
        for name, artifact in made.items():
            handoff.save(outputs[name], artifact.to_json_dict(), artifact.uri, notices.sentences())


def _load(folder: str) -> Artifact:
    fields, content = handoff.load(folder)
    artifact = Artifact.from_json_dict(fields)
    artifact.uri = content
    return artifact
