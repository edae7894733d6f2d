"""Runs one TFX node's own executor inside a Kubeflow task."""

import json
import pkgutil
import uuid
from collections.abc import Mapping

from tfx.types.artifact import Artifact

from components import storage
from pipeline.kubeflow import artifact_folder


def run(node: str, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> None:
    """`node` is from `nodes.describe`. The mappings hold the launcher's local folders."""
    description = json.loads(node)
    shared = description["shared_folder"]
    made = {}
    for name, kind in description["outputs"].items():
        made[name] = pkgutil.resolve_name(kind)()
        # Beam's workers on other machines cannot see the launcher's folders.
        own = storage.join(shared, "artifacts", name, uuid.uuid4().hex) if shared else None
        made[name].uri = own or outputs[name]
    pkgutil.resolve_name(description["executor"])().Do(
        {name: [_load(folder)] for name, folder in inputs.items()},
        {name: [artifact] for name, artifact in made.items()},
        description["properties"],
    )
    for name, artifact in made.items():
        artifact_folder.save(outputs[name], artifact.to_json_dict(), artifact.uri)


def _load(folder: str) -> Artifact:
    fields, content = artifact_folder.load(folder)
    artifact = Artifact.from_json_dict(fields)
    artifact.uri = content
    return artifact
