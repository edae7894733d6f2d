"""`SERVING/NAME`: numbered versions as TensorFlow Serving reads them, and the runs' history."""

import contextlib
import datetime
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import filelock

from components import deletion, model_folder, storage
from components.registry import lease
from trainer.errors import WganError

FORMAT = 1
_STAGING = ".staging"  # TensorFlow Serving ignores every name that is not a number


@dataclass(frozen=True)
class ServingFolder:
    path: str

    def version_path(self, version: int) -> str:
        return storage.join(self.path, str(version))

    @property
    def runs_path(self) -> str:
        return storage.join(self.path, "runs")

    def versions(self) -> list[int]:
        """The whole ones, oldest first."""
        return [n for n in self.numbers() if model_folder.is_whole(self.version_path(n))]

    def served(self) -> int | None:
        return max(self.versions(), default=None)

    def numbers(self) -> list[int]:
        """Of every version's folder, whole or not."""
        if storage.is_remote(self.path):
            names = {name.split("/")[0] for name in storage.names_under(self.path)}
        else:
            names = set(os.listdir(self.path)) if os.path.exists(self.path) else set()
        return sorted(int(name) for name in names if name.isascii() and name.isdigit())

    def is_withdrawn(self, model: str) -> bool:
        """Whether a rollback took this model out of service."""
        return storage.is_file(self.withdrawal_path(model))

    def withdrawal_path(self, model: str) -> str:
        return storage.join(self.path, "withdrawn", f"{model_folder.identity(model)}.json")

    @contextlib.contextmanager
    def changing(self) -> Iterator["Change"]:
        """Waits until no other push or rollback is under way."""
        try:
            if storage.is_remote(self.path):
                with lease.held(storage.join(self.path, ".leases")) as renew:
                    yield Change(self, renew)
                return
            os.makedirs(self.path, exist_ok=True)
            with filelock.FileLock(storage.join(self.path, ".lock")):
                yield Change(self, lambda: None)
        except OSError as error:
            raise WganError(f"{self.path} could not be changed: {error}") from error


@dataclass(frozen=True)
class Change:
    """What the holder of a serving folder's lock may do. It may be killed at any point."""

    serving: ServingFolder
    renew_lock: Callable[[], None]

    def add(self, model: str, manifest: dict[str, Any]) -> int:
        version = max(self.serving.numbers(), default=0) + 1
        target = self.serving.version_path(version)
        now = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")
        manifest = manifest | {"version": version, "pushed_at": now}
        if storage.is_remote(target):  # no folder can be renamed: the graph's arrival ends it
            self._copy(model, manifest, target)
            return version
        staging = storage.join(self.serving.path, _STAGING)
        _remove_model(staging)
        try:
            self._copy(model, manifest, staging)
            for top, _, names in os.walk(staging):
                for name in (*names, "."):
                    _flush_to_disk(os.path.join(top, name))
            os.rename(staging, target)
            _flush_to_disk(self.serving.path)
        finally:
            _remove_model(staging)
        return version

    def clean(self, keep: int | None) -> None:
        """Removes what a killed push left, and all but the newest `keep` versions."""
        _remove_model(storage.join(self.serving.path, _STAGING))
        kept = self.serving.versions()[-keep:] if keep else self.serving.versions()
        for number in sorted({*self.serving.numbers()} - {*kept}):
            self.renew_lock()
            folder = self.serving.version_path(number)
            if number < max(kept, default=0):  # an empty folder here is a removal that was killed
                _remove_model(folder)
            else:
                deletion.remove(deletion.by_manifest(folder))

    def withdraw(self, version: int) -> None:
        path = self.serving.withdrawal_path(self.serving.version_path(version))
        storage.write_json(path, {"format": FORMAT, "version": version})

    def reinstate(self, version: int) -> None:
        path = self.serving.withdrawal_path(self.serving.version_path(version))
        deletion.remove(deletion.by_name(path, r"\w+\.json"))

    def _copy(self, model: str, manifest: dict[str, Any], target: str) -> None:
        model_folder.write(target, model_folder.MANIFEST, manifest)
        names = set(storage.names_under(model)) - {model_folder.MANIFEST}
        for name in sorted(names, key=lambda name: (name == model_folder.GRAPH, name)):
            self.renew_lock()
            storage.copy(storage.join(model, name), storage.join(target, name))


def _remove_model(folder: str) -> None:
    deletion.remove(deletion.by_manifest(folder) or deletion.unfinished(folder))


def _flush_to_disk(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
