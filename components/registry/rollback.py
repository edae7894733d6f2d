"""Serves an earlier model again, as the next version."""

from dataclasses import dataclass

from components import model_folder
from components.registry.folder import ServingFolder
from trainer.errors import InputError


@dataclass(frozen=True)
class Rollback:
    version: int  # the new one
    model: str
    restored_version: int
    withdrawn_versions: list[int]


def roll_back(serving: ServingFolder, wanted: int | None) -> Rollback:
    """The models pushed since `wanted` are withdrawn, so that no run pushes them again."""
    with serving.changing() as change:
        models = {n: model_folder.identity(serving.version_path(n)) for n in serving.versions()}
        served = max(models)
        target = _previous(serving, models) if wanted is None else wanted
        if target not in models:
            kept = ", ".join(map(str, models))
            raise InputError(f"{serving.path} has no version {target}. It keeps {kept}.")
        source, now = serving.version_path(target), serving.version_path(served)
        if not model_folder.is_as_pushed(source):
            raise InputError(f"{source} has changed since it was pushed. Name another version.")
        if models[target] == models[served] and model_folder.is_as_pushed(now):
            raise InputError(f"The model of version {target} is already served.")

        withdrawn = [n for n in models if n > target and models[n] != models[target]]
        for version in withdrawn:  # first, so that a kill in between cannot bring one back
            change.withdraw(version)
        change.reinstate(target)
        manifest = model_folder.read(source, model_folder.MANIFEST)
        version = change.add(source, manifest | {"restores": target, "replaces": served})
    return Rollback(version, serving.version_path(version), target, withdrawn)


def _previous(serving: ServingFolder, models: dict[int, str]) -> int:
    for version in reversed(models):
        is_other = models[version] != models[max(models)]
        if is_other and not serving.is_withdrawn(serving.version_path(version)):
            return version
    raise InputError(
        f"{serving.path} keeps no earlier model to go back to. `wgan status` lists its versions."
    )
