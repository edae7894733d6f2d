"""The work folder: where a local run keeps its artifacts, checkpoints, caches and logs."""

import contextlib
import datetime
import fcntl
import os
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass

import filelock

from components.ingest.sources.files import WORKDIR_MARKER as MARKER
from components.io import damage, deletion, storage
from components.registry.folder import ServingFolder
from pipeline.config import Config
from trainer.common.errors import InputError, WganError

FORMAT = 1
METADATA = "metadata.sqlite"
FOLDERS = (
    "artifacts", "cache", "logs", "reports", "scratch", "serving", "study", "training", "tuning",
)  # fmt: skip
RUN_ID = r"\d{8}-\d{6}-\d\d[0-9a-f]{4}"


def new_run_id() -> str:
    """Returns a new run id, which starts with the time in UTC and so sorts by it."""
    now = datetime.datetime.now(datetime.timezone.utc)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 10_000:02d}{secrets.token_hex(2)}"


@dataclass(frozen=True)
class Scratch:
    """Names a command's temporary folder, and the cache that outlives it."""

    folder: str  # removed when the command ends
    cache: str


@dataclass(frozen=True)
class Workdir:
    """Gives the paths in a work folder, and creates, marks and locks it."""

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

    @property
    def is_ours(self) -> bool:
        """Returns whether wgan made this folder, by its marker, a log or an ingest artifact."""
        logs, names = storage.children(self / "logs"), storage.children(self / "artifacts")
        return (
            storage.is_file(self / MARKER)
            or any(re.fullmatch(rf"{RUN_ID}\.log", name) for name in logs)
            or any(os.path.isdir(self / f"artifacts/{name}/ImageIngest") for name in names)
        )

    def mark(self) -> None:
        try:
            storage.read_versioned(self / MARKER, FORMAT)
            return
        except (ValueError, KeyError, TypeError):
            damage.set_aside(self / MARKER, "It is written again.")
        except FileNotFoundError:
            pass
        storage.write_json(self / MARKER, {"format": FORMAT})

    def create(self) -> None:
        try:
            for name in () if self.is_ours else (METADATA, ".lock"):
                if (file := storage.stat(self / name)) and file.size:
                    raise InputError(
                        f"{file.path} was not written by wgan, and a run would change it. "
                        "Choose another folder with --workdir."
                    )
            self.mark()
            os.makedirs(self / "logs", exist_ok=True)
        except OSError as error:
            raise InputError(
                f"The work folder {self.path} cannot be written ({error.strerror}). "
                "Choose another with --workdir."
            ) from error

    def shared(self, config: Config) -> str:
        """Returns the folder for the files that Beam's workers read and write."""
        location = config.beam.temp_location
        if location is None:
            return self.path
        return storage.join(
            location if storage.is_remote(location) else os.path.abspath(location), "wgan"
        )

    @contextlib.contextmanager
    def scratch(self, config: Config, run_id: str) -> Iterator[Scratch]:
        shared = self.shared(config)
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(deletion.scratch(f"{shared}/scratch/{run_id}"))
            if not storage.is_remote(folder):
                os.makedirs(folder)
                stack.enter_context(_locked(folder, fcntl.LOCK_SH))
            yield Scratch(folder, f"{shared}/cache")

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


def is_in_use(scratch: str) -> bool:
    """Returns whether a running command holds the lock on that scratch folder.

    The lock ends with the command, however that ends.
    """
    try:
        with _locked(scratch, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return False
    except OSError:
        return True


@contextlib.contextmanager
def _locked(folder: str, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
