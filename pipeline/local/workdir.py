"""The work folder: where a local run keeps its artifacts, checkpoints, caches and logs."""

import contextlib
import datetime
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass

import filelock

from components import storage
from components.ingest.sources.files import WORKDIR_MARKER
from components.registry.folder import ServingFolder
from pipeline.config import Config
from trainer.errors import InputError, WganError

FORMAT = 1


def new_run_id() -> str:
    """Sorts by time, in UTC."""
    now = datetime.datetime.now(datetime.timezone.utc)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 10_000:02d}{secrets.token_hex(2)}"


@dataclass(frozen=True)
class Scratch:
    folder: str  # removed when the command ends
    cache: str


@dataclass(frozen=True)
class Workdir:
    path: str

    @classmethod
    def at(cls, path: str) -> "Workdir":
        if storage.is_remote(path):
            raise InputError(f"--workdir {path}: it holds a SQLite file, so it must be local.")
        path = os.path.abspath(os.path.expanduser(path))
        if any(character in path for character in "[*?"):
            raise InputError(
                f"The work folder {path} has one of [ * ? in its path, which TensorFlow reads as "
                "a pattern. Choose another with --workdir."
            )
        return cls(path)

    def __truediv__(self, name: str) -> str:
        return storage.join(self.path, name)

    def create(self) -> None:
        try:
            if storage.is_file(self / WORKDIR_MARKER):
                storage.read_versioned(self / WORKDIR_MARKER, FORMAT)
            else:
                storage.write_json(self / WORKDIR_MARKER, {"format": FORMAT})
            os.makedirs(self / "logs", exist_ok=True)
        except OSError as error:
            raise InputError(
                f"The work folder {self.path} cannot be written ({error.strerror}). "
                "Choose another with --workdir."
            ) from error

    def shared(self, config: Config) -> str:
        """Where the files go that Beam's workers read and write."""
        location = config.beam.temp_location
        if location is None:
            return self.path
        return storage.join(
            location if storage.is_remote(location) else os.path.abspath(location), "wgan"
        )

    def serving(self, config: Config) -> ServingFolder:
        return ServingFolder(storage.join(config.serving.path or self / "serving", config.name))

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        lock = filelock.FileLock(self / ".lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise WganError(
                f"Another run is using {self.path}. Wait for it, or choose another --workdir."
            ) from None
        try:
            yield
        finally:
            lock.release()
