"""Where a run came from, and whether it could only repeat the last one. It loads no framework."""

import platform
import posixpath
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from components.ingest import code_version
from components.io import damage, model_folder, storage
from components.io.credentials import scrubbed
from components.registry import history, staged
from components.registry.folder import ServingFolder
from components.registry.history import RECORD
from components.report import notices
from components.results import RunRecord
from components.training.folders import checkpoint_at
from pipeline.config import Config
from trainer.common.hashes import digest
from trainer.networks import source

_PACKAGES = ("wgan-pipeline", "tensorflow", "tensorflow-tpu", "tfx", "apache-beam")


def versions() -> dict[str, str]:
    """Returns the versions of Python and of the main packages that are installed."""
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found


def describe_run(config: Config, run_id: str) -> dict[str, Any]:
    """Returns a run's provenance: its id, the versions, and the config without secrets."""
    return {
        "run_id": run_id,
        "runner": "local",
        "code_version": version("wgan-pipeline"),
        "versions": versions(),
        # That section has no bearing on the model, and a webhook's address is a secret.
        "config": scrubbed(config.model_dump(mode="json", exclude={"kubeflow", "webhook"})),
    }


def origin(config: Config, run_id: str, input_fingerprint: str) -> dict[str, Any]:
    """Returns the run's provenance with `input_key`, a hash of all that decides its result."""
    facts = describe_run(config, run_id)
    inputs = [input_fingerprint, facts["config"], facts["versions"], code_version.digest()]
    if own_code := source.fingerprint(config.train.network):
        inputs.append(own_code)
    if path := config.train.warm_start_path:
        inputs.append(storage.stat(checkpoint_at(path)))
    return facts | {"input_key": digest(inputs)}


def remember(record: RunRecord) -> None:
    """Seals the run's report and candidate, so that a repeat can check them for damage."""
    for folder in _artifacts(record):
        damage.seal(folder)


def repeat(serving: ServingFolder, origin: dict[str, Any]) -> RunRecord | None:
    """Records and returns a repeat of the last run, or returns None if there is work to do.

    The last run must have had the same input, and its model must be served, staged or rejected. On
    Kubeflow, where a whole run would start an accelerator, it may also be blocked or rolled back.
    """
    last = next(iter(history.recent(serving, 1)), None)
    if not last or last.input_key != origin["input_key"]:
        return None
    on_kubeflow = "kubeflow_run" in origin
    if not (last := _as_on_kubeflow(serving, last, origin) if on_kubeflow else _as_sealed(last)):
        return None
    why_not = _nothing_to_push(serving, last) if last.blessed else None
    if not (why_not or (on_kubeflow and _stays_out(serving, last))):
        return None
    record = last.repeated(origin["run_id"], why_not or last.why_not_pushed, last.warnings)
    if on_kubeflow:
        record = record.model_copy(update={"baseline_version": _newest(serving)})
    history.save(serving, record)
    return record


def _as_sealed(last: RunRecord) -> RunRecord | None:
    """The copy beside a blessed run's report, unless that or its candidate is damaged."""
    if not last.blessed:
        return None
    report, *others = _artifacts(last)
    if not all(damage.is_sound(folder, "The run is not skipped.") for folder in (report, *others)):
        return None
    record = RunRecord(**storage.read_json(storage.join(report, RECORD)))
    warnings = notices.sentences(record.data.warnings, record.checks, record.classes)
    return record.model_copy(update={"warnings": warnings})


def _as_on_kubeflow(
    serving: ServingFolder, last: RunRecord, origin: dict[str, Any]
) -> RunRecord | None:
    if any(check.name == "serving" for check in last.failed):
        return None  # it times a process, so another try may pass
    if (newest := serving.newest()) and newest.damage():
        return None
    return last.model_copy(update={"kubeflow_run": origin["kubeflow_run"]})


def _stays_out(serving: ServingFolder, last: RunRecord) -> bool:
    """Any other blessed model was staged and is so no longer, or meets another baseline."""
    is_out = not last.blessed or last.training.run_key in serving.withdrawn()
    return is_out and _newest(serving) == last.baseline_version


def _newest(serving: ServingFolder) -> int | None:
    return newest.number if (newest := serving.newest()) else None


def _nothing_to_push(serving: ServingFolder, record: RunRecord) -> str | None:
    """Why not, if that run's model is served, or waits for approval, or was rejected."""
    version, identity = serving.served(), str(record.training.run_key)
    if version and model_folder.holds(serving.version_path(version), identity):
        return f"nothing has changed, and version {version} is this model"
    return staged.held_back(serving, identity)


def _artifacts(record: RunRecord) -> list[str]:
    return [posixpath.dirname(path) for path in (record.report, record.candidate) if path]
