"""The nodes of the one TFX graph, as Kubeflow's tasks need to know them."""

import re
from typing import Any

from tfx.dsl.components.base.base_component import BaseComponent

from components import storage
from pipeline import graph
from pipeline.config import Config
from pipeline.kubeflow import cluster_config, parameters


def of(config: Config, provenance: dict[str, Any], fingerprint: str) -> dict[str, BaseComponent]:
    """By step name, such as `image_ingest`, with each after those that it needs."""
    state, shared = cluster_config.state_folder(config), _shared_folder(config)
    serving = cluster_config.serving_folder(config).path
    training = storage.join(state, "training", config.name)
    run = graph.Run(provenance, shared or state, training, serving, fingerprint)
    return {step_name(node.id): node for node in graph.build(config, run).components}


def step_name(node_id: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", node_id).lower()


def describe(node: BaseComponent, config: Config) -> str:
    """All that `executor.run` needs. It is also the step's cache key, beside its inputs."""
    description = {
        "executor": node.executor_spec.class_path,
        "properties": node.exec_properties,
        "outputs": {
            name: f"{channel.type.__module__}.{channel.type.__name__}"
            for name, channel in node.outputs.items()
        },
        "shared_folder": _shared_folder(config),
    }
    return parameters.encode(description)


def _shared_folder(config: Config) -> str | None:
    location = config.beam.temp_location
    return storage.join(location, "wgan") if location else None
