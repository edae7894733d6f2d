"""A run's own copy of the served model, which no push or pruning can change under it."""

from dataclasses import dataclass
from typing import Any

from components import model_folder, storage
from components.registry.folder import ServingFolder

FORMAT = 1
_FILE_NAME = "served.json"


@dataclass(frozen=True)
class Served:
    folder: str
    version: int | None = None  # None for a model that the user named by its path

    @property
    def title(self) -> str:
        return f"served version {self.version}" if self.version else "the baseline model"

    def facts(self, name: str) -> dict[str, Any]:
        """One of its JSON files. Damage shows in the baseline check, not as a crash before it."""
        return model_folder.read_if_sound(self.folder, name)


def take(serving: ServingFolder, uri: str) -> int | None:
    version = serving.served()
    if version is not None:
        storage.copy_folder(serving.version_path(version), model_folder.in_artifact(uri))
    storage.write_json(storage.join(uri, _FILE_NAME), {"format": FORMAT, "version": version})
    return version


def load(uri: str) -> Served | None:
    """None only when the lookup worked and found nothing served."""
    version = storage.read_versioned(storage.join(uri, _FILE_NAME), FORMAT)["version"]
    return None if version is None else Served(model_folder.in_artifact(uri), version)
