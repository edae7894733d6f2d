"""One small JSON file per run, kept beside the served versions. It is what `--json` prints."""

from typing import Any

from components import storage
from components.registry.folder import ServingFolder
from trainer import progress

FORMAT = 1

RunRecord = dict[str, Any]


def save(serving: ServingFolder, record: RunRecord) -> None:
    storage.write_json(_path(serving, record["run_id"]), {"format": FORMAT, **record})


def load(serving: ServingFolder, run_id: str) -> RunRecord:
    return storage.read_versioned(_path(serving, run_id), FORMAT)


def recent(serving: ServingFolder, count: int) -> list[RunRecord]:
    """Oldest first."""
    names = storage.names_under(serving.runs_path)
    run_ids = [name.removesuffix(".json") for name in names if name.endswith(".json")]
    records = []
    for run_id in [run_id for run_id in run_ids if not run_id.startswith(".")][-count:]:
        try:
            records.append(load(serving, run_id))
        except (ValueError, KeyError, TypeError):
            progress.warn(f"{_path(serving, run_id)} is damaged, and is left out.")
    return records


def _path(serving: ServingFolder, run_id: str) -> str:
    return storage.join(serving.runs_path, f"{run_id}.json")
