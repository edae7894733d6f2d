"""What a model's folder holds beside the SavedModel itself."""

import contextlib
import hashlib
from typing import Any

from components.io import storage
from trainer.common import description
from trainer.common.hashes import digest

FORMAT = 1
GRAPH = "saved_model.pb"
DESCRIPTION = description.FILE_NAME
CHECKPOINT = "assets.extra/checkpoint.safetensors"
RECORD = "assets.extra/record.jsonl"
DATA_STATISTICS = "assets.extra/data_statistics.pb"
SCORER = "assets.extra/scorer.npz"  # of a conditional model's samples
TRAINING = "assets.extra/training.json"
MANIFEST = "assets.extra/manifest.json"
WARM_UP = "assets.extra/tf_serving_warmup_requests"
# A regular expression for every file that we write into such a folder.
FILES = (
    r"(saved_model|fingerprint)\.pb(\.tmp\w+)?|variables/variables(\.|_temp/part-)[\w.-]+"
    r"|assets\.extra/(checkpoint\.safetensors|record\.jsonl|data_statistics\.pb"
    r"|((seen_images|scorer)\.npz|(training|manifest|model)\.json)(\.partial)?"
    r"|tf_serving_warmup_requests)"
)


def in_artifact(uri: str) -> str:
    """Where TFX's components look for the model in a Model artifact."""
    return storage.join(uri, "Format-Serving")


def is_whole(folder: str) -> bool:
    return storage.is_file(storage.join(folder, GRAPH))


def read(folder: str, name: str) -> dict[str, Any]:
    """One of the JSON files; empty for a model that was made elsewhere and has none."""
    path = storage.join(folder, name)
    newest = description.FORMAT if name == DESCRIPTION else FORMAT
    try:
        return storage.read_versioned(path, newest)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return {}


def write(folder: str, name: str, content: dict[str, Any]) -> None:
    storage.write_json(storage.join(folder, name), {"format": FORMAT, **content})


def read_if_sound(folder: str, name: str) -> dict[str, Any]:
    """Empty for a damaged file too, where damage is for a later check to report."""
    try:
        return read(folder, name)
    except (ValueError, KeyError, TypeError):
        return {}


def labels(folder: str) -> list[str]:
    """A conditional model's classes, in the order of their numbers."""
    return list(read_if_sound(folder, DESCRIPTION).get("labels", []))


def file_hashes(folder: str) -> dict[str, str]:
    """Of all but the manifest, which holds these."""
    hashes = {}
    for name in storage.names_under(folder):
        with contextlib.suppress(FileNotFoundError):  # pruned since it was listed
            if name != MANIFEST:
                hashes[name] = hashlib.sha256(storage.read(storage.join(folder, name))).hexdigest()
    return hashes


def is_as_pushed(folder: str) -> bool:
    """A file that someone has put beside ours does no harm."""
    pushed = read_if_sound(folder, MANIFEST).get("files")
    return bool(
        pushed and isinstance(pushed, dict) and pushed.items() <= file_hashes(folder).items()
    )


def holds(folder: str, wanted_identity: str) -> bool:
    """Whether a pushed version is that model, and undamaged."""
    return identity(folder) == wanted_identity and is_as_pushed(folder)


def identity(folder: str) -> str:
    """Shared by every copy of a model, and by a retraining on the same data and settings."""
    return str(read_if_sound(folder, TRAINING).get("run_key") or digest(file_hashes(folder)))
