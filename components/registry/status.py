"""What is served, what else is kept, and how the last runs went."""

from typing import Any

from components import model_folder
from components.registry import history
from components.registry.folder import ServingFolder
from components.results import RunRecord

_OF_A_VERSION = (
    "verdict", "pushed_at", "run_id", "runner", "replaces", "restores", "data_fingerprint",
    "code_version",
)  # fmt: skip
_OF_A_RUN = (
    "run_id", "runner", "kubeflow_run", "verdict", "baseline_version", "pushed_version",
    "why_not_pushed", "code_version", "report", "unchanged",
)  # fmt: skip
_METRICS = ("extractor", "samples", "frechet", "floor")


def of(serving: ServingFolder, runs: int) -> dict[str, Any]:
    versions = [_version(serving, number) for number in serving.versions()]
    return {
        "serving": serving.path,
        "served_version": versions[-1]["version"] if versions else None,
        "model": versions[-1]["model"] if versions else None,
        "versions": versions,
        "runs": [_run(record) for record in history.recent(serving, runs)],
    }


def _version(serving: ServingFolder, number: int) -> dict[str, Any]:
    model = serving.version_path(number)
    manifest = model_folder.read_if_sound(model, model_folder.MANIFEST)
    return {
        "version": number,
        "model": model,
        "withdrawn": serving.is_withdrawn(model),
        **_picked(manifest, _OF_A_VERSION),
        "metrics": _picked(manifest.get("metrics", {}), _METRICS),
    }


def _run(record: RunRecord) -> dict[str, Any]:
    return {
        **{name: getattr(record, name) for name in _OF_A_RUN},
        "blocked_by": [check.name for check in record.failed],
        "data_fingerprint": record.data.fingerprint,
        "metrics": _picked(record.metrics.to_dict(), _METRICS),
    }


def _picked(fields: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: fields.get(name) for name in names}
