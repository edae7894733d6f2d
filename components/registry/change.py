"""What the holder of a serving folder's lock may do. It may be killed at any point."""

import contextlib
import datetime
import hashlib
import itertools
import os
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import filelock

from components.io import credentials, deletion, model_folder, privacy, seen_list, storage
from components.io.buckets import REQUESTS_AT_ONCE
from components.io.model_folder import GRAPH, MANIFEST
from components.registry import history, lease, policy, retention, staged, upgrade
from components.registry.folder import HIGHEST_NUMBER, ServingFolder, Version
from trainer.common import progress
from trainer.common.errors import WganError

FORMAT = 1  # of a withdrawal's mark


@contextlib.contextmanager
def changing(serving: ServingFolder) -> Iterator["Change"]:
    """Locks the serving folder, brings it up to date, and yields a Change.

    It waits until no other push, promotion or rollback is under way.
    """
    try:
        with _locked(serving.path) as confirm_lock:
            change = Change(serving, confirm_lock)
            change.catch_up()
            upgrade.to_current_format(serving)
            yield change
    except OSError as error:
        raise WganError(f"{serving.path} could not be changed: {error}") from error


def heal(serving: ServingFolder) -> None:
    """Makes the served version the folder's highest number again, and upgrades an older folder.

    Every command calls this, since TensorFlow Serving loads the highest number, whatever it is. It
    takes the lock only if there is something to do.
    """
    is_shadowed = max(serving.numbers(), default=0) > (serving.served() or 0)
    if (is_shadowed and any(serving.ours())) or upgrade.is_due(serving):
        try:
            with changing(serving) as change:
                if is_shadowed:
                    change.heal()
        except WganError as error:  # as for someone who may only read the folder
            progress.warn(str(error))


def require_changeable(serving: ServingFolder) -> None:
    """Raises if a serving folder in a bucket cannot be written to.

    Call it before a run's work. Only a write shows whether a bucket allows one.
    """
    if storage.is_remote(serving.path):
        with changing(serving):
            pass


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
    """The operations on a serving folder that need its lock. Get one from `changing`."""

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
        """Copies a model to `staged/`, where no server looks, and returns its id there."""
        facts = staged.facts(self.serving, manifest.get("run_id"), keep)
        target = storage.join(self.serving.staged_path, facts["run_id"])
        self._place(model, manifest | {"staged": facts}, target)
        return str(facts["run_id"])

    def attach_report(self, run_id: str, page: str, warnings: list[str]) -> None:
        """Copies a run's report to its model, whether that is staged or pushed by now.

        A rejected model gets none.
        """
        for one in staged.waiting(self.serving):
            if one.run_id == run_id:
                privacy.copy_report(page, one.report)
                told = {"warnings": privacy.without_names(warnings)}
                model_folder.write(one.path, MANIFEST, one.manifest | told)
        for version in self.serving.pushed():
            if version.run_id == run_id:
                privacy.copy_report(page, storage.join(version.path, privacy.PAGE))

    def mark_blocked(self, identity: str, run_id: str | None, checks: list[str]) -> None:
        """Marks a staged model as blocked by a later run, so that it cannot be promoted."""
        for one in staged.waiting(self.serving):
            if one.identity == identity:
                facts = one.manifest["staged"] | {"blocked": {"run_id": run_id, "checks": checks}}
                model_folder.write(one.path, MANIFEST, one.manifest | {"staged": facts})

    def heal(self) -> None:
        """Makes the served version the highest number again, and touches no one else's files."""
        self.tidy(keep=None)
        newest = self.serving.newest()
        if newest and newest.damage():
            self.mend(newest)
        # An older model never takes a damaged one's place unasked: that would lower the bar.
        if not (newest and newest.manifest) or newest.damage():
            return
        if newest.number < (highest := max(self.serving.numbers())) < HIGHEST_NUMBER:
            facts, what = {"replaces": newest.number}, "was not pushed by this pipeline"
            if policy.follows_rollback(self.serving):
                facts["restores"] = newest.manifest.get("restores", newest.number)
            if self.serving.version(highest):
                what = "was rolled back"
            number = self.add(newest.path, newest.manifest | facts)
            progress.warn(
                f"{self.serving.version_path(highest)} {what}, and TensorFlow Serving would load "
                f"it. It is left alone, and the model of version {newest.number} is served as "
                f"version {number}."
            )

    def _place(self, model: str, manifest: dict[str, Any], target: str) -> None:
        facts = {"identity": model_folder.identity(model), "report": privacy.PAGE}
        manifest = privacy.without_names(credentials.scrubbed(facts | manifest))
        names = sorted(manifest["files"].keys() - {GRAPH})
        # Its own folder, because a holder that stalled may still be writing to another.
        staging = storage.join(self.serving.path, f".staging-{uuid.uuid4().hex}")
        try:
            if not model.startswith(f"{self.serving.path}/"):  # or its list is here already
                seen_list.hand_on(model, self.serving.path, manifest["identity"])
            model_folder.write(staging, MANIFEST, manifest)
            self._copy([*names, GRAPH], model, staging)
            if storage.is_file(page := storage.join(model, privacy.PAGE)):
                privacy.copy_report(page, storage.join(staging, privacy.PAGE))
                names.append(privacy.PAGE)
            self._publish(names, staging, target)
        except BaseException:
            with contextlib.suppress(Exception):  # the first error is the one to report
                self.clean(keep=None)
            raise
        with contextlib.suppress(OSError):  # it is there by now, and the next change catches up
            self.catch_up()
            deletion.remove(retention.staging(staging))

    def tidy(self, keep: int | None) -> None:
        """Runs `clean`, but only warns of a failure, which must not undo or hold up a decision."""
        try:
            self.clean(keep)
        except (OSError, WganError) as error:
            progress.warn(f"{self.serving.path} is left for the next run to tidy: {error}")

    def clean(self, keep: int | None) -> None:
        """Removes what a killed push left and what has expired. None keeps every version."""
        for newest in itertools.islice(self.serving.ours(), 1):
            # TensorFlow Serving gives up on a number that it has failed to load, so it stays used.
            if newest.is_leftover:
                storage.write_json(self.serving.spare_path(newest.number), {"format": FORMAT})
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
        last = self.serving.last_change()
        for identity, number in last.get("withdraws", {}).items():
            if not self.serving.withdrawal(identity, "by"):
                mark = {"format": FORMAT, "version": number, "by": last["version"]}
                storage.write_json(self._mark(identity), mark)
        if newest := self.serving.newest():
            deletion.remove(deletion.by_name(self._mark(newest.identity), r"\w+\.json"))

    def mend(self, version: Version) -> None:
        """Restores damaged files from the run's candidate, or from a version that shares them."""
        folders = [*self._candidate(version), *(one.path for one in self.serving.pushed())]
        for name in version.damage():
            for content in _copies(name, folders):
                if hashlib.sha256(content).hexdigest() == version.hashes[name]:
                    self.confirm_lock()
                    storage.write(path := storage.join(version.path, name), content)
                    progress.warn(f"{path} was damaged, and is restored from a sound copy.")
                    break

    def mend_list(self, version: Version) -> None:
        """Restores a version's list of images from the run's candidate."""
        for candidate in self._candidate(version):
            with contextlib.suppress(OSError, WganError):  # gone, or damaged too
                if seen_list.find_list(candidate):
                    seen_list.hand_on(candidate, self.serving.path, version.identity)
                    path = self.serving.list_path(version.identity)
                    progress.warn(f"{path} was damaged, and is restored from a sound copy.")

    def _candidate(self, version: Version) -> list[str]:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            return [str(history.load(self.serving, version.manifest["run_id"]).candidate)]
        return []

    def _mark(self, identity: str) -> str:
        return storage.join(self.serving.withdrawals_path, f"{identity}.json")

    def _copy(self, names: list[str], source: str, target: str) -> None:
        """All at once."""
        self.confirm_lock()
        paths = ([storage.join(folder, name) for name in names] for folder in (source, target))
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            list(pool.map(storage.copy, *paths))

    def _publish(self, names: list[str], staging: str, target: str) -> None:
        if storage.is_remote(target):
            # No folder can be renamed, so it is incomplete for three round trips within the store.
            # The manifest proves the rest to be ours, and no server loads it without the graph.
            for some in ([MANIFEST], names, [GRAPH]):
                self._copy(some, staging, target)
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
