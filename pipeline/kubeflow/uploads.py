"""Puts a package on the server as a version of the model's pipeline, once."""

import hashlib
import tempfile
from typing import NamedTuple

import kfp

from pipeline.kubeflow.connection import every


class Uploaded(NamedTuple):
    pipeline_id: str
    version_id: str


def upload(client: kfp.Client, name: str, package: bytes, namespace: str) -> Uploaded:
    version_name = f"{name}-{hashlib.sha256(package).hexdigest()[:12]}"
    with tempfile.NamedTemporaryFile(suffix=".yaml") as file:
        file.write(package)
        file.flush()
        # A server for one user ignores the namespace on upload, and lists such pipelines in none.
        scope = namespace if client.get_kfp_healthz().multi_user else None
        pipelines = every(client.list_pipelines, "pipelines", namespace=scope)
        pipeline = next((one for one in pipelines if one.display_name == name), None)
        pipeline = pipeline or client.upload_pipeline(file.name, name, namespace=scope)
        versions = every(
            client.list_pipeline_versions, "pipeline_versions", pipeline_id=pipeline.pipeline_id
        )
        version = next((one for one in versions if one.display_name == version_name), None)
        version = version or client.upload_pipeline_version(
            file.name, version_name, pipeline_id=pipeline.pipeline_id
        )
    return Uploaded(pipeline.pipeline_id, version.pipeline_version_id)
