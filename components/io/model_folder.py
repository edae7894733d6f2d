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
    """Returns the folder in a Model artifact where TFX's components look for the model."""
    return storage.join(uri, "Format-Serving")


def is_whole(folder: str) -> bool:
    """Returns whether the folder has its `saved_model.pb`, which a push writes last."""
    return storage.is_file(storage.join(folder, GRAPH))


def read(folder: str, name: str) -> dict[str, Any]:
    """Reads one of a model's JSON files. It is empty if missing, as for a model made elsewhere."""
    path = storage.join(folder, name)
    newest = description.FORMAT if name == DESCRIPTION else FORMAT
    try:
        return storage.read_versioned(path, newest)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return {}


def write(folder: str, name: str, content: dict[str, Any]) -> None:
    """Writes one of a model's JSON files, with the format's number."""
    storage.write_json(storage.join(folder, name), {"format": FORMAT, **content})


def read_if_sound(folder: str, name: str) -> dict[str, Any]:
    """Reads a JSON file as `read` does, but gives a damaged one as empty too.

    Use it where damage is for a later check to report.
    """
    try:
        return read(folder, name)
    except (ValueError, KeyError, TypeError):
        return {}


def labels(folder: str) -> list[str]:
    """Returns a conditional model's classes, in the order of their numbers."""
    return list(read_if_sound(folder, DESCRIPTION).get("labels", []))


def file_hashes(folder: str) -> dict[str, str]:
    """Returns the SHA-256 of each of a model's files but the manifest, which holds these."""
    hashes = {}
    for name in storage.names_under(folder):
        with contextlib.suppress(FileNotFoundError):  # pruned since it was listed
            if name != MANIFEST:
                hashes[name] = hashlib.sha256(storage.read(storage.join(folder, name))).hexdigest()
    return hashes


def is_as_pushed(folder: str) -> bool:
    """Returns whether every file that the manifest lists is unchanged. Extra files do no harm."""
    pushed = read_if_sound(folder, MANIFEST).get("files")
    return bool(
        pushed and isinstance(pushed, dict) and pushed.items() <= file_hashes(folder).items()
    )


def holds(folder: str, wanted_identity: str) -> bool:
    """Returns whether a pushed version is that model, and undamaged."""
    return identity(folder) == wanted_identity and is_as_pushed(folder)


def identity(folder: str) -> str:
    """Returns an id that all copies of a model share, as does a retraining with the same inputs.

    It is the run's key, of data and settings, or else a hash of the files.
    """
    return str(read_if_sound(folder, TRAINING).get("run_key") or digest(file_hashes(folder)))
