"""Where a run came from. Its record and the version that it pushes both carry this."""

import platform
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from components.credentials import scrubbed
from pipeline.config import Config

_PACKAGES = ("wgan-pipeline", "tensorflow", "tensorflow-tpu", "tfx", "apache-beam")


def code_version() -> str:
    return version("wgan-pipeline")


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found


def of(config: Config, run_id: str) -> dict[str, Any]:
    return {
        "run_id": run_id,
        "runner": "local",
        "code_version": code_version(),
        "versions": versions(),
        # That section has no bearing on the model, and a webhook's address is a secret.
        "config": scrubbed(config.model_dump(mode="json", exclude={"kubeflow", "webhook"})),
    }
