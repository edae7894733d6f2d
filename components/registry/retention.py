"""What a serving folder no longer needs, each with the proof that we wrote it."""

import re
from collections.abc import Iterator

from components.io import deletion, seen_list, storage
from components.io.deletion import Proof
from components.io.privacy import PAGE
from components.registry import staged
from components.registry.folder import ServingFolder
from trainer.common.hashes import DIGEST

KEPT_RUNS = 400  # over a year of daily runs
KEPT_WITHDRAWALS = 100
_STAGING = r"\.staging-[0-9a-f]{32}"
_RUN = r"\d{8}-\d{6}-[0-9a-f]{6}\.json"


def expired(serving: ServingFolder, keep: int | None) -> Iterator[Proof]:
    """Yields a deletion proof for each thing that the serving folder no longer needs.

    Each proof must be acted on before the next is asked for.
    """
    for name in serving.names():
        if name == ".staging" or re.fullmatch(_STAGING, name):
            yield staging(storage.join(serving.path, name))
    if not storage.is_remote(serving.path):  # where a killed write leaves a file
        for folder in (serving.path, storage.join(serving.path, ".manifests")):
            yield from deletion.newest_first(folder, deletion.PARTIAL)
    yield from _staged(serving, keep)  # before the versions that show them to be promoted
    yield from _versions(serving, keep)
    yield from _lists(serving)
    yield from _runs(serving)
    yield from _withdrawals(serving)


def staging(folder: str) -> Proof:
    """Returns the deletion proof for a push's temporary folder.

    The first release used a folder with a plain name, which is no proof, so its content must be.
    """
    own_name = deletion.by_name(folder, _STAGING, holds=".+")
    return own_name or deletion.by_manifest(folder) or deletion.unfinished(folder)


def _staged(serving: ServingFolder, keep: int | None) -> Iterator[Proof]:
    kept = list({one.identity: one for one in staged.waiting(serving)}.values())  # each one's last
    kept = sorted(kept, key=lambda one: one.at)[-(keep or 0) :]
    for one in staged.ours(serving):
        if one not in kept:
            yield deletion.by_name(one.report, re.escape(PAGE))
            yield deletion.by_manifest(one.path)
    for name in storage.children(serving.staged_path):
        if re.fullmatch(_RUN, f"{name}.json"):  # a removal that was killed
            yield deletion.unfinished(storage.join(serving.staged_path, name))


def _versions(serving: ServingFolder, keep: int | None) -> Iterator[Proof]:
    kept = {*serving.versions()[-keep:], serving.served() or 0} if keep else set()
    for version in list(serving.ours()):
        # A damaged version above the served one stays, since it may yet be mended.
        if version.is_leftover or (
            version.number < max(kept, default=0) and version.number not in kept
        ):
            yield deletion.by_manifest(version.path)
    last_change = serving.last_change().get("version")
    for number in serving.spares()[:-1]:  # the last one keeps its number from being used again
        if not serving.version(number) and number != last_change:
            yield deletion.unfinished(serving.version_path(number))  # a removal that was killed
            yield deletion.by_name(serving.spare_path(number), r"\d+\.json")


def _lists(serving: ServingFolder) -> Iterator[Proof]:
    identities = [one.identity for one in serving.ours()]
    identities += [one.identity for one in staged.ours(serving)]
    needed = set(map(serving.list_path, identities))
    folder = storage.join(serving.path, seen_list.FOLDER)
    found = deletion.newest_first(folder, rf"{DIGEST}\.npz|{deletion.PARTIAL}")
    return (proof for proof in found if proof.path not in needed)


def _runs(serving: ServingFolder) -> Iterator[Proof]:
    needed = {f"{version.manifest.get('run_id')}.json" for version in serving.pushed()}
    for folder in (serving.runs_path, serving.failures_path):
        names = [name for name in storage.names_under(folder) if re.fullmatch(_RUN, name)]
        for name in sorted({*names[:-KEPT_RUNS]} - needed):
            yield deletion.by_name(storage.join(folder, name), _RUN)


def _withdrawals(serving: ServingFolder) -> Iterator[Proof]:
    mark = rf"{DIGEST}\.json"
    names = [
        name for name in storage.names_under(serving.withdrawals_path) if re.fullmatch(mark, name)
    ]
    if len(names) > KEPT_WITHDRAWALS:
        needed = {f"{version.identity}.json" for version in serving.pushed()}
        names.sort(key=lambda name: serving.withdrawal(name.removesuffix(".json"), "version"))
        for name in {*names[:-KEPT_WITHDRAWALS]} - needed:
            yield deletion.by_name(storage.join(serving.withdrawals_path, name), mark)
