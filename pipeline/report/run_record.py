"""One small JSON file per run, kept beside the served versions. It is what `--json` prints."""

from typing import Any

from components import storage
from components.serving_folder import ServingFolder

FORMAT = 1


def save(serving: ServingFolder, run_id: str, record: dict[str, Any]) -> None:
    storage.write_json(serving.run_path(run_id), {"format": FORMAT, "run_id": run_id, **record})


def load(serving: ServingFolder, run_id: str) -> dict[str, Any]:
    return storage.read_versioned(serving.run_path(run_id), FORMAT)
