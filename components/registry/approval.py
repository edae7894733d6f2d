"""A person's decision on a staged model: it is served, or it never is."""

import contextlib
import datetime
import getpass
import os
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from components.registry import policy, rejections, staged
from components.registry.change import Change
from components.registry.folder import ServingFolder
from components.registry.staged import Staged
from trainer.errors import InputError


@dataclass(frozen=True)
class Promotion:
    run_id: str
    pushed_version: int
    model: str
    replaces: int | None
    approved_by: str
    approved_at: str


def promote(serving: ServingFolder, run_id: str | None, by: str | None = None) -> Promotion:
    with _deciding(serving, run_id) as (change, chosen):
        if obstacle := chosen.obstacle(serving):
            raise InputError(
                f"Nothing was promoted from {chosen.path}. {obstacle} Run the pipeline again, "
                "which judges and stages it afresh."
            )
        who, when, served = by or _user(), _now(), serving.served()
        facts = {"approved_by": who, "approved_at": when, "replaces": served}
        keep = policy.update(serving, None, None).keep
        number = change.add(chosen.path, chosen.manifest | facts)
        change.tidy(keep)
    return Promotion(chosen.run_id, number, serving.version_path(number), served, who, when)


def reject(
    serving: ServingFolder, run_id: str | None, reason: str | None, by: str | None = None
) -> dict[str, Any]:
    with _deciding(serving, run_id) as (change, chosen):
        facts = dict(
            zip(rejections.FIELDS, (chosen.run_id, reason, by or _user(), _now()), strict=True)
        )
        change.confirm_lock()
        policy.update(serving, None, None)  # while the staged model still shows it
        rejections.write(serving, chosen.identity, facts)
        change.tidy(keep=None)
    return facts


@contextlib.contextmanager
def _deciding(serving: ServingFolder, run_id: str | None) -> Iterator[tuple[Change, Staged]]:
    if not serving.names():  # the lock would make the folder
        raise _none_staged(serving)
    with serving.changing() as change:
        change.clean(keep=None)  # after a decision that was killed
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
