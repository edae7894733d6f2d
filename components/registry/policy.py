"""`.policy.json`: whether models wait for approval, and how many versions stay.

It binds every caller, so it lives in the serving folder and not in any one config.
"""

import contextlib
from typing import Any, NamedTuple

from components.io import model_folder
from components.registry import history, staged
from components.registry.folder import ServingFolder
from trainer.common import progress

_FILES = (".policy.json", ".manifests/policy.json")  # the second is a spare


class Policy(NamedTuple):
    """A serving folder's rules: whether models wait for approval, and how many versions stay."""

    approval: bool = False
    keep: int = 5


def load(serving: ServingFolder) -> Policy:
    """Returns the folder's stored policy, or else the one that its latest models and run imply."""
    return next(filter(None, (_stored(serving, name) for name in _FILES)), None) or _shown(serving)


def update(serving: ServingFolder, approval: bool | None, keep: int | None) -> Policy:
    """Stores the values that are not None, and returns the policy. The caller holds the lock."""
    before = load(serving)
    policy = Policy(before.approval if approval is None else approval, keep or before.keep)
    for name in _FILES:
        if _stored(serving, name) != policy:
            model_folder.write(serving.path, name, policy._asdict())
    if before.approval and not policy.approval:
        progress.warn(f"serving.approval is false, so {serving.path} no longer asks for approval.")
    return policy


def follows_rollback(serving: ServingFolder) -> bool:
    """Returns whether the folder's last change was a rollback.

    Whatever the policy, models then wait for approval until a person promotes one.
    """
    newest, highest = serving.newest(), next(serving.pushed(), None)
    manifests = serving.last_change(), newest.manifest if newest else {}
    return newest != highest or any("restores" in manifest for manifest in manifests)


def _stored(serving: ServingFolder, name: str) -> Policy | None:
    stored = model_folder.read_if_sound(serving.path, name)
    approval, keep = stored.get("approval"), stored.get("keep")
    is_sound = isinstance(approval, bool) and isinstance(keep, int) and keep > 0
    return Policy(approval, keep) if is_sound else None  # type: ignore[arg-type]


def _shown(serving: ServingFolder) -> Policy:
    """Before 0.3.0 the policy was only in each run's config, so the safest of the latest holds."""
    manifests = [newest.manifest for newest in list(serving.pushed())[:1]]
    manifests += [one.manifest for one in staged.waiting(serving)]
    configs: list[Any] = [manifest.get("config") for manifest in manifests]
    configs += [record.config for record in history.recent(serving, 1)]
    found: list[dict[str, Any]] = [
        {"approval": True, "keep": manifest["staged"]["keep"]}
        for manifest in manifests
        if "staged" in manifest
    ]
    for config in configs:
        with contextlib.suppress(KeyError, TypeError):  # a pipeline of one's own records any
            found.append(dict(config["serving"]))
    keep = max((one.get("keep") or 0 for one in found), default=0)
    return Policy(any(one.get("approval") for one in found), keep or Policy().keep)
