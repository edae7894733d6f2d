"""A person's decisions: to serve a staged model, to reject it, or to serve an earlier one again."""

import contextlib
import datetime
import getpass
import os
import socket
from collections.abc import Iterator
from typing import Any

from components.registry import policy, rejections, staged
from components.registry.change import Change, changing
from components.registry.folder import ServingFolder, Version
from components.registry.results import Promotion, Rejection, Rollback
from components.registry.staged import Staged
from trainer.common.errors import InputError


def promote(serving: ServingFolder, run_id: str | None, by: str | None = None) -> Promotion:
    """Serves a staged model as the next version, and records who approved it."""
    with _deciding(serving, run_id) as (change, chosen):
        if obstacle := chosen.obstacle(serving):
            raise InputError(
                f"Nothing was promoted from {chosen.path}. {obstacle} Run the pipeline again, "
                "which judges and stages it afresh."
            )
        who, when, served = by or _user(), _now(), serving.served()
        facts: dict[str, Any] = {"approved_by": who, "approved_at": when, "replaces": served}
        keep = policy.update(serving, None, None).keep
        number = change.add(chosen.path, chosen.manifest | facts)
        change.tidy(keep)
    return Promotion(
        run_id=chosen.run_id, pushed_version=number, model=serving.version_path(number), **facts
    )


def reject(
    serving: ServingFolder, run_id: str | None, reason: str | None, by: str | None = None
) -> Rejection:
    """Rejects a staged model, so that no run stages or pushes it again."""
    with _deciding(serving, run_id) as (change, chosen):
        facts = dict(
            zip(rejections.FIELDS, (chosen.run_id, reason, by or _user(), _now()), strict=True)
        )
        change.confirm_lock()
        policy.update(serving, None, None)  # while the staged model still shows it
        rejections.write(serving, chosen.identity, facts)
        change.tidy(keep=None)
    return Rejection(**facts)


@contextlib.contextmanager
def _deciding(serving: ServingFolder, run_id: str | None) -> Iterator[tuple[Change, Staged]]:
    if not serving.names():  # the lock would make the folder
        raise _none_staged(serving)
    with changing(serving) as change:
        change.tidy(keep=None)  # after a decision that was killed
        yield change, _chosen(serving, run_id)


def _chosen(serving: ServingFolder, run_id: str | None) -> Staged:
    """Never the newest of several, which may have arrived since the person looked."""
    waiting = staged.waiting(serving)
    if run_id is None:
        meant = [one for one in waiting if not one.is_outdated(serving)] or waiting
    else:
        meant = [one for one in waiting if one.run_id == run_id]
    if len(meant) == 1:
        return meant[0]
    names = ", ".join(one.run_id for one in waiting)
    if meant:
        raise InputError(f"Several models are staged in {serving.path}. Name one: {names}.")
    if number := staged.promoted_as(serving).get(run_id or ""):
        raise InputError(f"Run {run_id} is already promoted, as version {number}.")
    if waiting:
        raise InputError(f"Run {run_id} is not staged in {serving.path}. These are: {names}.")
    raise _none_staged(serving)


def _none_staged(serving: ServingFolder) -> InputError:
    advice = " ".join(staged.concerns(serving)) or (
        "A run stages one under serving.approval: true. To look in another serving folder, give "
        "--config or --workdir."
    )
    return InputError(f"No model is staged in {serving.path}. {advice}")


def _user() -> str:
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        name = str(os.getuid())
    return f"{name}@{socket.gethostname()}"


def _now() -> str:
    return datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")


def roll_back(serving: ServingFolder, wanted: int | None) -> Rollback:
    """Serves version `wanted`, or else the previous model, again under a new number.

    The models pushed since are withdrawn, so that no run pushes them again.
    """
    with changing(serving) as change:
        pushed = list(serving.pushed())
        target = _previous(serving, pushed) if wanted is None else _named(serving, pushed, wanted)
        newest, identity = pushed[0], target.identity
        if identity == newest.identity and _is_sound(newest) and newest == serving.newest():
            raise InputError(f"The model of version {target.number} is already served.")
        since = [v for v in pushed[::-1] if v.number > target.number and v.identity != identity]
        facts = {
            "restores": target.number,
            "replaces": newest.number,
            "withdraws": {version.identity: version.number for version in since},
        }
        policy.update(serving, None, None)  # while the newest version still shows it
        number = change.add(target.path, target.manifest | facts)
    return Rollback(
        version=number,
        model=serving.version_path(number),
        restored_version=target.number,
        withdrawn_versions=[version.number for version in since],
    )


def _is_sound(version: Version) -> bool:
    return bool(version.manifest) and not version.damage()


def _named(serving: ServingFolder, pushed: list[Version], wanted: int) -> Version:
    version = next((one for one in pushed if one.number == wanted), None)
    if version is None:
        kept = ", ".join(str(one.number) for one in reversed(pushed)) or "none"
        raise InputError(f"{serving.path} has no version {wanted}. It keeps {kept}.")
    if not _is_sound(version):
        raise InputError(f"{version.path} has changed since it was pushed. Name another version.")
    return version


def _previous(serving: ServingFolder, pushed: list[Version]) -> Version:
    passed_over = serving.withdrawn() | {one.identity for one in [serving.newest()] if one}
    for version in pushed:
        if version.identity not in passed_over:
            return _named(serving, pushed, version.number)
    raise InputError(
        f"{serving.path} keeps no earlier model to go back to. `wgan status` lists its versions."
    )
