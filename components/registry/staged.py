"""`staged/RUN`: a blessed model that waits for approval, where no server looks for versions."""

import datetime
import re
import secrets
from dataclasses import dataclass
from typing import Any

from components.io import model_folder, storage
from components.io.privacy import PAGE
from components.registry import folder, history, rejections
from components.registry.folder import ServingFolder

_NAME = r"(?!\d+$)[A-Za-z0-9][\w.-]{0,99}"  # never a number, which means a version


@dataclass(frozen=True)
class Staged:
    """One model in `staged/`, with its manifest."""

    run_id: str
    path: str
    manifest: dict[str, Any]  # as a version's, with `staged` in place of its number

    @property
    def identity(self) -> str:
        return str(self.manifest["identity"])

    @property
    def at(self) -> str:
        return str(self.manifest["staged"]["at"])

    @property
    def report(self) -> str:
        return storage.join(self.path, PAGE)

    def damage(self) -> list[str]:
        return folder.changed_files(self.path, self.manifest["files"])

    def is_outdated(self, serving: ServingFolder) -> bool:
        """Returns whether the served model has changed since this one was judged.

        It compares content, since a rollback serves the same model again under another number.
        """
        return bool(self.manifest["staged"]["met"] != _newest_content(serving))

    def obstacle(self, serving: ServingFolder) -> str | None:
        """Returns why it cannot be promoted, or None if it can."""
        if self.is_outdated(serving):
            met = self.manifest.get("replaces")
            then = f"it was compared with version {met}" if met else "nothing was served then"
            return f"The served model has changed since it was judged: {then}."
        if damaged := self.damage():
            return f"It has changed since it was blessed ({', '.join(damaged)})."
        if later := self.manifest["staged"].get("blocked") or self._blocked_on_record(serving):
            run = f"Run {later['run_id']}" if later["run_id"] else "A later run"
            return f"{run} judged it again, and it was blocked by {', '.join(later['checks'])}."
        return None

    def _blocked_on_record(self, serving: ServingFolder) -> dict[str, Any] | None:
        """Before 0.3.0, only the later run's record told."""
        for record in history.since(serving, self.run_id):
            if record.training.run_key == self.identity and not record.blessed:
                return {"run_id": record.run_id, "checks": [one.name for one in record.failed]}
        return None


def facts(serving: ServingFolder, run_id: object, keep: int) -> dict[str, Any]:
    """Returns the `staged` entry for a model's manifest.

    A run with no id that could name a folder of its own gets one.
    """
    now = datetime.datetime.now(datetime.timezone.utc)
    is_usable = isinstance(run_id, str) and re.fullmatch(_NAME, run_id)
    if not is_usable or run_id in storage.children(serving.staged_path):
        run_id = f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
    at = now.isoformat(timespec="microseconds")
    return {"run_id": run_id, "at": at, "met": _newest_content(serving), "keep": keep}


def ours(serving: ServingFolder) -> list[Staged]:
    """Returns the models that this pipeline staged, oldest first, whatever their state.

    A copy under another name is someone else's.
    """
    found = []
    for name in storage.children(serving.staged_path):
        path = storage.join(serving.staged_path, name)
        manifest = model_folder.read_if_sound(path, model_folder.MANIFEST)
        own = manifest.get("staged")
        is_named = isinstance(own, dict) and own.get("run_id") == name
        if is_named and {"at", "met", "keep"} <= {*manifest["staged"]} and _lists_files(manifest):
            found.append(Staged(name, path, manifest))
    return sorted(found, key=lambda one: one.at)


def waiting(serving: ServingFolder) -> list[Staged]:
    """Returns the staged models that are whole and undecided.

    A decision counts before the files have gone.
    """
    whole = [one for one in ours(serving) if model_folder.is_whole(one.path)]
    if not whole:
        return []
    promoted, withdrawn = promoted_as(serving), serving.withdrawn()
    served = next((one.identity for one in serving.standing()), None)
    return [
        one
        for one in whole
        if one.run_id not in promoted and one.identity not in withdrawn
        if not (one.identity == served and one.is_outdated(serving))  # pushed without approval
        if not rejections.find_rejection(serving, one.identity)
    ]


def ready(serving: ServingFolder, identity: str) -> Staged | None:
    """Returns the staged model of that identity, if it could be promoted now."""
    same = (one for one in waiting(serving) if one.identity == identity)
    return next((one for one in same if not one.obstacle(serving)), None)


def held_back(serving: ServingFolder, identity: str) -> str | None:
    """Returns why a run that makes this model again has nothing to push or stage, or None."""
    if rejection := rejections.find_rejection(serving, identity):
        return f"this model was {rejections.described(rejection)}"
    if one := ready(serving, identity):
        return f"this model is already staged as {one.run_id}, and waits for approval"
    return None


def promoted_as(serving: ServingFolder) -> dict[str, int]:
    """Returns the version that each staged run became, for the versions that are kept."""
    pushed = (one for one in serving.pushed() if "staged" in one.manifest)
    return {one.manifest["staged"]["run_id"]: one.number for one in pushed}


def concerns(serving: ServingFolder) -> list[str]:
    """Returns a warning for each model in `staged/` that has no sound manifest of its own."""
    known = {one.run_id for one in ours(serving)}
    paths = (
        storage.join(serving.staged_path, name)
        for name in storage.children(serving.staged_path)
        if name not in known
    )
    return [
        f"{path} has no sound manifest of its own, so it cannot be promoted, and is left alone."
        for path in paths
        if model_folder.is_whole(path)
    ]


def _lists_files(manifest: dict[str, Any]) -> bool:
    files = manifest.get("files")
    return isinstance(files, dict) and model_folder.GRAPH in files and "identity" in manifest


def _newest_content(serving: ServingFolder) -> str | None:
    """Of the newest version, which is the one that a candidate is compared with."""
    return newest.content if (newest := serving.newest()) else None
