"""`SERVING/NAME`: numbered versions as TensorFlow Serving reads them, and the runs' history."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import filelock

from components import model_folder, storage
from trainer.errors import WganError

_STAGING = ".staging"  # TensorFlow Serving ignores every name that is not a number


@dataclass(frozen=True)
class ServingFolder:
    path: str

    def version_path(self, version: int) -> str:
        return storage.join(self.path, str(version))

    def run_path(self, run_id: str) -> str:
        return storage.join(self.path, "runs", f"{run_id}.json")

    def versions(self) -> list[int]:
        """The whole ones, oldest first."""
        return [n for n in self._numbers() if model_folder.is_whole(self.version_path(n))]

    def served(self) -> int | None:
        return max(self.versions(), default=None)

    def publish(self, model: str, manifest: dict[str, Any], replaces: int | None, keep: int) -> int:
        """Adds `model` as the next version, unless `replaces` is no longer the served one."""
        with self._lock():
            if (served := self.served()) != replaces:
                raise WganError(
                    f"Nothing was pushed: version {served} went into {self.path} while this "
                    "candidate was being judged. Run again to compare with it."
                )
            version = max(self._numbers(), default=0) + 1
            self._add(model, manifest | {"version": version}, self.version_path(version))
            kept = self.versions()[-keep:]
            for number in set(self._numbers()) - set(kept):
                # The graph goes first, so that a half-deleted version never counts as whole.
                storage.delete(storage.join(self.version_path(number), model_folder.GRAPH))
                storage.delete(self.version_path(number))
        return version

    def _numbers(self) -> list[int]:
        if storage.is_remote(self.path):
            files = storage.files_under(self.path)
            names = {storage.relative(file.path, self.path).split("/")[0] for file in files}
        else:
            names = set(os.listdir(self.path)) if os.path.exists(self.path) else set()
        return sorted(int(name) for name in names if name.isascii() and name.isdigit())

    def _add(self, model: str, manifest: dict[str, Any], target: str) -> None:
        # An object store cannot rename a folder: there, the graph's arrival makes it whole.
        remote = storage.is_remote(target)
        staging = target if remote else storage.join(self.path, _STAGING)
        storage.delete(staging)  # left by a push that was killed
        try:
            model_folder.write(staging, model_folder.MANIFEST, manifest)
            storage.copy_folder(model, staging, last=model_folder.GRAPH)
            if not remote:
                for file in storage.files_under(staging):
                    _flush_to_disk(file.path)
                os.rename(staging, target)
                _flush_to_disk(self.path)
        except OSError as error:
            storage.delete(staging)
            raise WganError(f"The push to {self.path} failed: {error}") from error

    @contextlib.contextmanager
    def _lock(self) -> Iterator[None]:
        if storage.is_remote(self.path):
            yield
            return
        os.makedirs(self.path, exist_ok=True)
        with filelock.FileLock(storage.join(self.path, ".lock")):
            yield


def _flush_to_disk(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
