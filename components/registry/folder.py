"""`SERVING/NAME`: numbered versions as TensorFlow Serving reads them, and what we keep beside."""

import functools
import hashlib
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from components.io import model_folder, seen_list, storage
from components.io.model_folder import DESCRIPTION, GRAPH, MANIFEST, TRAINING, WARM_UP
from trainer.common.hashes import digest

HIGHEST_NUMBER = 10**18 - 1
_NUMBER = r"[0-9]{1,18}"  # TensorFlow Serving ignores every name that is not an int64


@dataclass(frozen=True)
class Version:
    """One numbered model that this pipeline pushed to a serving folder."""

    number: int
    path: str
    manifest: dict[str, Any]  # empty where it is damaged and has no spare
    has_spare: bool

    @classmethod
    def proven(cls, path: str, number: int, spare_path: str) -> "Version | None":
        """Returns the version at `path`, if this pipeline pushed it under that number.

        It is None for someone else's folder, and for their copy of a version under another number.
        """
        spare = _manifest_at(spare_path)
        if manifest := _manifest_at(storage.join(path, MANIFEST)):
            is_ours = manifest["version"] == number
            return cls(number, path, manifest, spare == manifest) if is_ours else None
        if spare:  # another model may have taken the number since
            version = cls(number, path, spare, True)
            return version if version.is_servable else None
        was_pushed = storage.is_file(storage.join(path, MANIFEST))
        if was_pushed and "run_key" in model_folder.read_if_sound(path, TRAINING):
            return cls(number, path, {}, False)
        return None

    @property
    def hashes(self) -> dict[str, str]:
        return dict(self.manifest.get("files", {}))

    @property
    def identity(self) -> str:
        return str(self.manifest.get("identity") or model_folder.identity(self.path))

    @property
    def content(self) -> str:
        """Returns a hash of its files as they were blessed, which its copies share."""
        return str(self.manifest.get("content") or digest(self.hashes))

    @property
    def run_id(self) -> str | None:
        """Returns the id under which it was staged, or else that of its run."""
        run_id: str | None = self.manifest.get("staged", self.manifest).get("run_id")
        return run_id

    @property
    def is_leftover(self) -> bool:
        """Returns whether it is what a killed push left, with neither a graph nor a spare.

        The graph arrives last, and the spare manifest after that.
        """
        return not (self.has_spare or model_folder.is_whole(self.path))

    @property
    def is_servable(self) -> bool:
        return model_folder.is_whole(self.path) and not self.damage(only_served=True)

    def damage(self, only_served: bool = False) -> list[str]:
        """Returns its missing or changed files; with `only_served`, just those a server reads."""
        return changed_files(self.path, self.hashes, only_served)


def changed_files(folder: str, hashes: dict[str, str], only_served: bool = False) -> list[str]:
    """Returns the files in `hashes` that are missing from the folder or have changed."""
    files = {storage.relative(file.path, folder): file for file in storage.files_under(folder)}
    return [
        name
        for name, pushed in hashes.items()
        if not only_served or _is_served(name)
        if name not in files or _hash(files[name]) != pushed
    ]


def _is_served(name: str) -> bool:
    return name in (DESCRIPTION, WARM_UP) or not name.startswith("assets.extra/")


def _manifest_at(path: str) -> dict[str, Any]:
    manifest = model_folder.read_if_sound(*path.rsplit("/", 1))
    files = manifest.get("files")
    return manifest if isinstance(files, dict) and GRAPH in files and "version" in manifest else {}


def _hash(file: storage.File) -> str | None:
    """Remembered, as a server asks twice a second; but a stamp can miss a very recent change."""
    is_settled = time.time() - file.stamp > 2
    try:
        return _sha256(file) if is_settled else _sha256.__wrapped__(file)
    except FileNotFoundError:
        return None


@functools.lru_cache(1024)
def _sha256(file: storage.File) -> str:
    return hashlib.sha256(storage.read(file.path)).hexdigest()


@dataclass(frozen=True)
class ServingFolder:
    """A read-only view of one model's serving folder: its versions, and which one is served."""

    path: str

    @property
    def name(self) -> str:
        return self.path.rstrip("/").rsplit("/", 1)[-1]

    def version_path(self, version: int) -> str:
        return storage.join(self.path, str(version))

    def spare_path(self, version: int) -> str:
        """Returns the path of a manifest's second copy, written once the push is complete."""
        return storage.join(self.path, ".manifests", f"{version}.json")

    def list_path(self, identity: str) -> str:
        """Returns the path of the list of images that a version or staged model has trained on."""
        return seen_list.path_in(self.path, identity)

    @property
    def runs_path(self) -> str:
        return storage.join(self.path, "runs")

    @property
    def failures_path(self) -> str:
        return storage.join(self.path, "failures")

    @property
    def withdrawals_path(self) -> str:
        return storage.join(self.path, "withdrawn")

    @property
    def staged_path(self) -> str:
        return storage.join(self.path, "staged")

    @property
    def rejections_path(self) -> str:
        return storage.join(self.path, "rejected")

    def numbers(self) -> list[int]:
        """Returns every number that TensorFlow Serving would take for a version, ours or not."""
        return sorted({int(name) for name in self.names() if re.fullmatch(_NUMBER, name)})

    def names(self) -> set[str]:
        if storage.is_remote(self.path):
            return {name.split("/")[0] for name in storage.names_under(self.path)}
        return set(os.listdir(self.path)) if os.path.exists(self.path) else set()

    def spares(self) -> list[int]:
        """Returns the numbers that have a spare manifest, rising."""
        names = storage.names_under(storage.join(self.path, ".manifests"))
        return sorted(int(name[:-5]) for name in names if re.fullmatch(rf"{_NUMBER}\.json", name))

    def version(self, number: int) -> Version | None:
        return Version.proven(self.version_path(number), number, self.spare_path(number))

    def ours(self) -> Iterator[Version]:
        """Yields this pipeline's versions, newest first, whatever their state."""
        return filter(None, map(self.version, reversed(self.numbers())))

    def pushed(self) -> Iterator[Version]:
        """Yields the versions whose push finished, newest first, damaged or not."""
        return (version for version in self.ours() if not version.is_leftover)

    def versions(self) -> list[int]:
        """Returns the numbers of the versions that can be served, oldest first."""
        return sorted(version.number for version in self.ours() if version.is_servable)

    def standing(self) -> Iterator[Version]:
        """Yields the pushed versions that were not rolled back, newest first, damaged or not."""
        withdrawn = self.withdrawn()
        return (version for version in self.pushed() if version.identity not in withdrawn)

    def newest(self) -> Version | None:
        """Returns the version that should be served, and that a candidate is compared with."""
        return next(self.standing(), None)

    def served(self) -> int | None:
        """Returns the number of the newest servable version that was not rolled back."""
        return next((version.number for version in self.standing() if version.is_servable), None)

    def last_change(self) -> dict[str, Any]:
        """Returns the manifest of the last push or rollback.

        Its spare outlives a deleted version.
        """
        newest = next(self.pushed(), None)
        later = (number for number in self.spares()[::-1] if not newest or number > newest.number)
        spares = filter(None, (_manifest_at(self.spare_path(number)) for number in later))
        return next(spares, newest.manifest if newest else {})

    def withdrawn(self) -> set[str]:
        """Returns the identities of the models that a rollback took out of service.

        A rollback happens when its version appears. The marks follow, and may lag after a kill.
        """
        marked = {name.removesuffix(".json") for name in storage.names_under(self.withdrawals_path)}
        last, newest = self.last_change(), next(self.pushed(), None)
        number = last.get("version") or (newest.number if newest else 0)
        identity = newest.identity if newest and newest.number == number else last.get("identity")
        # A later rollback has brought it back, or the first release's was killed after the mark.
        if identity in marked and self.withdrawal(identity, "by") <= number:
            marked.remove(identity)
        return marked | set(last.get("withdraws", ()))

    def withdrawal(self, identity: str, field: str) -> int:
        """Returns the `version` that a withdrawn model was, or was replaced `by`; 0 if unknown."""
        mark = model_folder.read_if_sound(self.withdrawals_path, f"{identity}.json")
        return number if isinstance(number := mark.get(field), int) else 0

    def is_withdrawn(self, model: str) -> bool:
        return model_folder.identity(model) in self.withdrawn()

    def concerns(self) -> list[str]:
        """Returns warnings of what TensorFlow Serving would load in place of the served version."""
        served, found = self.served() or 0, []
        for number in (number for number in self.numbers() if number > served):
            path, version = self.version_path(number), self.version(number)
            if version is None:
                what = "was not pushed by this pipeline, and is left alone. Move it elsewhere"
            elif version.is_leftover:
                what = "is a push that has not finished"
            elif version.is_servable:
                what = "was rolled back. Promote another model, or move that folder elsewhere"
            else:
                names = ", ".join(version.damage(only_served=True))
                what = (
                    f"is damaged ({names}). A run tries to mend it, and `wgan rollback` replaces it"
                )
            found.append(f"{path} {what}: TensorFlow Serving loads the highest number there.")
        return found[-3:]
