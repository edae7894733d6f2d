"""One numbered folder: whether we pushed it, and whether it is still as we pushed it."""

import functools
import hashlib
import time
from dataclasses import dataclass
from typing import Any

from components import model_folder, storage
from components.model_folder import DESCRIPTION, GRAPH, MANIFEST, TRAINING, WARM_UP


@dataclass(frozen=True)
class Version:
    number: int
    path: str
    manifest: dict[str, Any]  # empty where it is damaged and has no spare
    has_spare: bool

    @classmethod
    def proven(cls, path: str, number: int, spare_path: str) -> "Version | None":
        """None for someone else's folder, and for their copy of a version under another number."""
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
    def run_id(self) -> str | None:
        """Under which it was staged, or else of its run."""
        run_id: str | None = self.manifest.get("staged", self.manifest).get("run_id")
        return run_id

    @property
    def is_leftover(self) -> bool:
        """Of a push that was killed: the graph arrives last, and the spare after that."""
        return not (self.has_spare or model_folder.is_whole(self.path))

    @property
    def is_servable(self) -> bool:
        return model_folder.is_whole(self.path) and not self.damage(only_served=True)

    def damage(self, only_served: bool = False) -> list[str]:
        """The files that are missing or have changed; with `only_served`, those a server reads."""
        return changed_files(self.path, self.hashes, only_served)


def changed_files(folder: str, hashes: dict[str, str], only_served: bool = False) -> list[str]:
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
