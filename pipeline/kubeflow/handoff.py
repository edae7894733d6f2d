"""What one task hands to the next: parameters as text, and TFX's artifacts as folders.

A TFX artifact's properties are a file in its KFP artifact, whose own metadata is too flat.
"""

import json
import re
from typing import Any

from components.io import storage

FORMAT = 1
_FILE_NAME = "tfx_artifact.json"


def save(folder: str, fields: dict[str, Any], content: str, warnings: list[str]) -> None:
    """Writes a TFX artifact's fields and warnings into the folder of its KFP artifact.

    `content` is where its files are: `folder` itself, unless Beam's workers need them.
    """
    stored = {
        "format": FORMAT,
        "fields": fields,
        "warnings": warnings,  # of this step and those before it, for the report
        "elsewhere": None if content == folder else content,
    }
    storage.write_json(storage.join(folder, _FILE_NAME), stored)


def load(folder: str) -> tuple[dict[str, Any], str]:
    """Returns the fields of the TFX artifact saved in `folder`, and where its files are."""
    stored = storage.read_versioned(storage.join(folder, _FILE_NAME), FORMAT)
    return stored["fields"], stored["elsewhere"] or folder


def warnings(folder: str) -> list[str]:
    """Returns the warnings of the step that made this artifact, and of the steps before it."""
    return list(
        storage.read_versioned(storage.join(folder, _FILE_NAME), FORMAT).get("warnings", [])
    )


def lasting_uri(path: str) -> str:
    """Returns the object store URI to which KFP's launcher uploads a local path."""
    schemes = {"gcs": "gs", "s3": "s3", "minio": "minio"}
    return re.sub(r"^/(gcs|s3|minio)/", lambda found: f"{schemes[found[1]]}://", path)


def encode(value: Any) -> str:
    """Returns JSON in which `{{` and `python3` are escaped, as KFP's runners substitute them."""
    text = json.dumps(value, sort_keys=True)
    return text.replace("{{", "{\\u007b").replace("python3", "python\\u0033")
