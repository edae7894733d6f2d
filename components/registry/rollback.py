"""Serves an earlier model again, as the next version."""

from dataclasses import dataclass

from components.registry import policy
from components.registry.folder import ServingFolder
from components.registry.version import Version
from trainer.errors import InputError


@dataclass(frozen=True)
class Rollback:
    version: int  # the new one
    model: str
    restored_version: int
    withdrawn_versions: list[int]


def roll_back(serving: ServingFolder, wanted: int | None) -> Rollback:
    """The models pushed since `wanted` are withdrawn, so that no run pushes them again."""
    with serving.changing() as change:
        pushed = list(serving.pushed())
        target = _previous(serving, pushed) if wanted is None else _named(serving, pushed, wanted)
        newest, identity = pushed[0], target.identity
        if identity == newest.identity and _is_sound(newest):
            raise InputError(f"The model of version {target.number} is already served.")
        since = [v for v in pushed[::-1] if v.number > target.number and v.identity != identity]
        facts = {
            "restores": target.number,
            "replaces": newest.number,
            "withdraws": {version.identity: version.number for version in since},
        }
        policy.update(serving, None, None)  # while the newest version still shows it
        number = change.add(target.path, target.manifest | facts)
    return Rollback(number, serving.version_path(number), target.number, [v.number for v in since])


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
    passed_over = serving.withdrawn() | {newest.identity for newest in pushed[:1]}
    for version in pushed:
        if version.identity not in passed_over:
            return _named(serving, pushed, version.number)
    raise InputError(
        f"{serving.path} keeps no earlier model to go back to. `wgan status` lists its versions."
    )
