"""What a model's folder holds beside the SavedModel itself."""

import hashlib
from typing import Any

from components import storage

FORMAT = 1
GRAPH = "saved_model.pb"
DESCRIPTION = "assets.extra/model.json"  # written by trainer.export
CHECKPOINT = "assets.extra/checkpoint.safetensors"
RECORD = "assets.extra/record.jsonl"
DATA_STATISTICS = "assets.extra/data_statistics.pb"
TRAINING = "assets.extra/training.json"
MANIFEST = "assets.extra/manifest.json"


def in_artifact(uri: str) -> str:
    """Where TFX's components look for the model in a Model artifact."""
    return storage.join(uri, "Format-Serving")


def is_whole(folder: str) -> bool:
    return storage.is_file(storage.join(folder, GRAPH))


def read(folder: str, name: str) -> dict[str, Any]:
    """One of the JSON files; empty for a model that was made elsewhere and has none."""
    path = storage.join(folder, name)
    return storage.read_versioned(path, FORMAT) if storage.is_file(path) else {}


def write(folder: str, name: str, content: dict[str, Any]) -> None:
    storage.write_json(storage.join(folder, name), {"format": FORMAT, **content})


def file_hashes(folder: str) -> dict[str, str]:
    return {
        storage.relative(file.path, folder): hashlib.sha256(storage.read(file.path)).hexdigest()
        for file in storage.files_under(folder)
    }
