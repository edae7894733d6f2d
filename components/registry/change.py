"""What the holder of a serving folder's lock may do. It may be killed at any point."""

import contextlib
import datetime
import hashlib
import os
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import filelock

from components import deletion, model_folder, storage
from components.model_folder import GRAPH, MANIFEST
from components.registry import history, lease, retention, staged
from components.registry.folder import ServingFolder
from components.registry.version import Version
from trainer import progress
from trainer.errors import WganError

FORMAT = 1  # of a withdrawal's mark


@contextlib.contextmanager
def begin(serving: ServingFolder) -> Iterator["Change"]:
    try:
        with _locked(serving.path) as confirm_lock:
            change = Change(serving, confirm_lock)
            change.catch_up()
            yield change
    except OSError as error:
        raise WganError(f"{serving.path} could not be changed: {error}") from error


@contextlib.contextmanager
def _locked(folder: str) -> Iterator[Callable[[], None]]:
    if storage.is_remote(folder):
        with lease.held(storage.join(folder, ".leases")) as confirm:
            yield confirm
    else:
        os.makedirs(folder, exist_ok=True)
        with filelock.FileLock(storage.join(folder, ".lock")):
            yield lambda: None


@dataclass(frozen=True)
class Change:
    serving: ServingFolder
    confirm_lock: Callable[[], None]

    def add(self, model: str, manifest: dict[str, Any]) -> int:
        """Publishes the files that the manifest lists, above every number that has been used."""
        number = max([0, *self.serving.numbers(), *self.serving.spares()]) + 1
        now = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")
        facts = {"version": number, "pushed_at": now}
        self._place(model, manifest | facts, self.serving.version_path(number))
        return number

    def stage(self, model: str, manifest: dict[str, Any], keep: int) -> str:
        """As `add`, but where no server looks. Returns the id under which it waits."""
        facts = staged.facts(self.serving, manifest.get("run_id"), keep)
        target = storage.join(self.serving.staged_path, facts["run_id"])
        self._place(model, manifest | {"staged": facts}, target)
        return str(facts["run_id"])

    def attach_report(self, run_id: str, page: str) -> None:
        """Unless someone has already decided on that model."""
        for one in staged.waiting(self.serving):
            if one.run_id == run_id:
                storage.copy(page, one.report)

    def _place(self, model: str, manifest: dict[str, Any], target: str) -> None:
        manifest = {"identity": model_folder.identity(model)} | manifest
        names = sorted(manifest["files"], key=lambda name: (name == GRAPH, name))
        # Its own folder, because a holder that stalled may still be writing to another.
        staging = storage.join(self.serving.path, f".staging-{uuid.uuid4().hex}")
        try:
            model_folder.write(staging, MANIFEST, manifest)
            self._copy(names, model, staging)
            self._publish([MANIFEST, *names], staging, target)
        except BaseException:
            with contextlib.suppress(Exception):  # the first error is the one to report
                self.clean(keep=None)
            raise
        with contextlib.suppress(OSError):  # it is there by now, and the next change catches up
            self.catch_up()
            deletion.remove(retention.staging(staging))

    def tidy(self, keep: int | None) -> None:
        """`clean`, after a decision that has taken effect and must not be reported as failed."""
        try:
            self.clean(keep)
        except (OSError, WganError) as error:
            progress.warn(f"{self.serving.path} is left for the next run to tidy: {error}")

    def clean(self, keep: int | None) -> None:
        """Removes what a killed push left and what has expired. None keeps every version."""
        for proof in retention.expired(self.serving, keep):
            self.confirm_lock()
            deletion.remove(proof)

    def catch_up(self) -> None:
        """Brings the files that follow from the manifests into line with them."""
        pushed = [version for version in self.serving.pushed() if version.manifest]
        for version in pushed:
            if not version.has_spare:
                storage.write_json(self.serving.spare_path(version.number), version.manifest)
            elif model_folder.read_if_sound(version.path, MANIFEST) != version.manifest:
                model_folder.write(version.path, MANIFEST, version.manifest)
                progress.warn(f"The manifest of {version.path} was damaged, and is restored.")
        for newest in pushed[:1]:
            for identity, number in newest.manifest.get("withdraws", {}).items():
                if not storage.is_file(self._mark(identity)):
                    storage.write_json(self._mark(identity), {"format": FORMAT, "version": number})
            deletion.remove(deletion.by_name(self._mark(newest.identity), r"\w+\.json"))

    def mend(self, version: Version) -> None:
        """Restores damaged files from the run's candidate, or from a version that shares them."""
        folders = [one.path for one in self.serving.pushed()]
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            folders.insert(0, str(history.load(self.serving, version.manifest["run_id"]).candidate))
        for name in version.damage():
            for content in _copies(name, folders):
                if hashlib.sha256(content).hexdigest() == version.hashes[name]:
                    self.confirm_lock()
                    storage.write(path := storage.join(version.path, name), content)
                    progress.warn(f"{path} was damaged, and is restored from a sound copy.")
                    break

    def _mark(self, identity: str) -> str:
        return storage.join(self.serving.withdrawals_path, f"{identity}.json")

    def _copy(self, names: list[str], source: str, target: str) -> None:
        for name in names:
            self.confirm_lock()
            storage.copy(storage.join(source, name), storage.join(target, name))

    def _publish(self, names: list[str], staging: str, target: str) -> None:
        if storage.is_remote(target):  # no folder can be renamed, but a copy within it is quick
            self._copy(names, staging, target)
            return
        for top, _, files in os.walk(staging):
            for name in (*files, "."):
                _flush_to_disk(os.path.join(top, name))
        os.makedirs(parent := os.path.dirname(target), exist_ok=True)
        os.rename(staging, target)
        _flush_to_disk(parent)


def _copies(name: str, folders: list[str]) -> Iterator[bytes]:
    for folder in folders:
        with contextlib.suppress(OSError, WganError):  # gone, or in a store that we cannot read
            yield storage.read(storage.join(folder, name))


def _flush_to_disk(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
