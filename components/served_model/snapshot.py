"""A run's own copy of the served model, which no push or pruning can change under it."""

from dataclasses import dataclass
from typing import Any

from components.io import model_folder, seen_list, storage
from components.registry.change import changing, heal
from components.registry.folder import ServingFolder, Version
from trainer.common import progress
from trainer.common.errors import WganError

FORMAT = 1
_FILE_NAME = "served.json"


@dataclass(frozen=True)
class Served:
    """The baseline model's folder, and its version if it came from a serving folder."""

    folder: str
    version: int | None = None  # None for a model that the user named by its path

    @property
    def title(self) -> str:
        return f"served version {self.version}" if self.version else "the baseline model"

    def facts(self, name: str) -> dict[str, Any]:
        """Reads one of its JSON files, as empty if it is missing or damaged.

        Damage shows in the baseline check, not as a crash before it.
        """
        return model_folder.read_if_sound(self.folder, name)


def take(serving: ServingFolder, uri: str) -> int | None:
    """Copies the version that should be served to `uri`, and returns its number, or None.

    It never takes an older version in place of a damaged one, which would lower the bar.
    """
    heal(serving)
    version = serving.newest()
    if version:
        _copy(serving, version, model_folder.in_artifact(uri))
        _copy_list(serving, version, uri)
    for concern in serving.concerns():
        progress.warn(concern)
    number = version.number if version else None
    storage.write_json(storage.join(uri, _FILE_NAME), {"format": FORMAT, "version": number})
    return number


def _copy(serving: ServingFolder, version: Version, target: str) -> None:
    if not version.manifest:
        progress.warn(f"The manifest of {version.path} is damaged, so it cannot be checked.")
        storage.copy_folder(version.path, target)
        return
    if version.damage():
        with changing(serving) as change:
            change.mend(version)
    if lost := ", ".join(version.damage(only_served=True)):
        raise WganError(
            f"{version.path} is damaged ({lost}), and no sound copy is left to compare a candidate "
            "with. Restore it, or run `wgan rollback`, or delete that folder to go on without it."
        )
    damaged = version.damage()
    for name in version.hashes:
        path = storage.join(version.path, name)
        if name in damaged:
            progress.warn(f"{path} is damaged and no sound copy is left, so it is not used.")
        else:
            storage.copy(path, storage.join(target, name))
    model_folder.write(target, model_folder.MANIFEST, version.manifest)


def _copy_list(serving: ServingFolder, version: Version, uri: str) -> None:
    """Without it, the model's images are known by its split rule."""
    if not seen_list.is_sound(serving.list_path(version.identity)):
        with changing(serving) as change:
            change.mend_list(version)
    try:
        seen_list.hand_on(version.path, uri, version.identity)
    except seen_list.Damaged:
        path = serving.list_path(version.identity)
        progress.warn(f"{path} is damaged and no sound copy is left, so it is not used.")


def load(uri: str) -> Served | None:
    """Returns the snapshot at `uri`, or None only if the lookup worked and found nothing served."""
    version = storage.read_versioned(storage.join(uri, _FILE_NAME), FORMAT)["version"]
    return None if version is None else Served(model_folder.in_artifact(uri), version)
