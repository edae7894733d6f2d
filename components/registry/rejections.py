"""`rejected/KEY.json`: a model that a person turned down. These are never pruned."""

from typing import Any

from components.io import model_folder, storage
from components.registry.folder import ServingFolder

FIELDS = ("run_id", "reason", "rejected_by", "rejected_at")


def write(serving: ServingFolder, identity: str, facts: dict[str, Any]) -> None:
    model_folder.write(serving.rejections_path, f"{identity}.json", facts)


def find_rejection(serving: ServingFolder, identity: str) -> dict[str, Any] | None:
    """Returns the record of that model's rejection, or None.

    Only the file's name counts, so a damaged one still keeps the model out.
    """
    name = f"{identity}.json"
    if not storage.is_file(storage.join(serving.rejections_path, name)):
        return None
    stored = model_folder.read_if_sound(serving.rejections_path, name)
    return {field: stored.get(field) for field in FIELDS}


def recent(serving: ServingFolder, count: int) -> list[dict[str, Any]]:
    """Returns the last `count` rejections, oldest first."""
    files = [
        one for one in storage.files_under(serving.rejections_path) if one.path.endswith(".json")
    ]
    newest = sorted(files, key=lambda file: file.stamp)[-count:]
    keys = (storage.relative(file.path, serving.rejections_path)[:-5] for file in newest)
    return [found for key in keys if (found := find_rejection(serving, key))]


def described(rejection: dict[str, Any]) -> str:
    """Returns a phrase such as "rejected by NAME (REASON)"."""
    who, why = rejection["rejected_by"], rejection["reason"]
    return "rejected" + f" by {who}" * bool(who) + f" ({why})" * bool(why)
