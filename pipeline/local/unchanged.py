"""Spots a run that could only repeat the last one, before any framework is loaded."""

import posixpath
from typing import Any

from components import damage, model_folder, storage
from components.ingest import code_version
from components.registry import history, staged
from components.registry.folder import ServingFolder
from components.registry.history import RECORD
from components.report import notices
from components.results import RunRecord
from components.training.earlier import checkpoint_at
from pipeline import provenance
from pipeline.config import Config
from trainer.networks import source
from trainer.settings import digest


def origin(config: Config, run_id: str, input_fingerprint: str) -> dict[str, Any]:
    """The run's provenance, with a key to everything that decides its result."""
    facts = provenance.of(config, run_id)
    inputs = [input_fingerprint, facts["config"], facts["versions"], code_version.digest()]
    if own_code := source.fingerprint(config.train.network):
        inputs.append(own_code)
    if path := config.train.warm_start_path:
        inputs.append(storage.stat(checkpoint_at(path)))
    return facts | {"input_key": digest(inputs)}


def remember(record: RunRecord) -> None:
    """Seals what a repeat of this run would point to."""
    for folder in _artifacts(record):
        damage.seal(folder)


def repeat(serving: ServingFolder, origin: dict[str, Any]) -> RunRecord | None:
    """Records the run as a repeat, if the last one had its input and its model's fate is known."""
    last = history.recent(serving, 1)
    if not (last and last[0].input_key == origin["input_key"] and last[0].blessed):
        return None
    report, *others = _artifacts(last[0])
    if not all(damage.is_sound(folder, "The run is not skipped.") for folder in (report, *others)):
        return None
    record = RunRecord(**storage.read_json(storage.join(report, RECORD)))  # the sealed copy
    if not (record.blessed and (why_not := nothing_to_push(serving, record))):
        return None
    warnings = notices.sentences(record.data.warnings, record.checks)
    record = record.repeated(origin["run_id"], why_not, warnings)
    history.save(serving, record)
    return record


def nothing_to_push(serving: ServingFolder, record: RunRecord) -> str | None:
    """Why not, if that run's model is served, or waits for approval, or was rejected."""
    version, identity = serving.served(), str(record.training.run_key)
    if version and model_folder.holds(serving.version_path(version), identity):
        return f"nothing has changed, and version {version} is this model"
    return staged.held_back(serving, identity)


def _artifacts(record: RunRecord) -> list[str]:
    return [posixpath.dirname(path) for path in (record.report, record.candidate) if path]
