"""`SERVING/NAME`: numbered versions as TensorFlow Serving reads them, and what we keep beside."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from components import model_folder, storage
from components.registry.version import Version

if TYPE_CHECKING:
    from components.registry.change import Change

HIGHEST_NUMBER = 10**18 - 1
_NUMBER = r"[0-9]{1,18}"  # TensorFlow Serving ignores every name that is not an int64


@dataclass(frozen=True)
class ServingFolder:
    path: str

    @property
    def name(self) -> str:
        return self.path.rstrip("/").rsplit("/", 1)[-1]

    def version_path(self, version: int) -> str:
        return storage.join(self.path, str(version))

    def spare_path(self, version: int) -> str:
        """A second copy of its manifest, written once the push is complete."""
        return storage.join(self.path, ".manifests", f"{version}.json")

    @property
    def runs_path(self) -> str:
        return storage.join(self.path, "runs")

    @property
    def withdrawals_path(self) -> str:
        return storage.join(self.path, "withdrawn")

    @property
    def staged_path(self) -> str:
        return storage.join(self.path, "staged")

    @property
    def rejections_path(self) -> str:
        return storage.join(self.path, "rejected")

    def numbers(self) -> list[int]:
        """Of everything that TensorFlow Serving would take for a version, ours or not."""
        return sorted({int(name) for name in self.names() if re.fullmatch(_NUMBER, name)})

    def names(self) -> set[str]:
        if storage.is_remote(self.path):
            return {name.split("/")[0] for name in storage.names_under(self.path)}
        return set(os.listdir(self.path)) if os.path.exists(self.path) else set()

    def spares(self) -> list[int]:
        names = storage.names_under(storage.join(self.path, ".manifests"))
        return sorted(int(name[:-5]) for name in names if re.fullmatch(rf"{_NUMBER}\.json", name))

    def version(self, number: int) -> Version | None:
        return Version.proven(self.version_path(number), number, self.spare_path(number))

    def ours(self) -> Iterator[Version]:
        """Newest first, whatever their state."""
        return filter(None, map(self.version, reversed(self.numbers())))

    def pushed(self) -> Iterator[Version]:
        """Newest first, damaged or not."""
        return (version for version in self.ours() if not version.is_leftover)

    def versions(self) -> list[int]:
        """Those that can be served, oldest first."""
        return sorted(version.number for version in self.ours() if version.is_servable)

    def served(self) -> int | None:
        """Behind a damaged version stands the last sound one that was not rolled back."""
        for place, version in enumerate(self.pushed()):
            if version.is_servable and (place == 0 or version.identity not in self.withdrawn()):
                return version.number
        return None

    def withdrawn(self) -> set[str]:
        """The identities of the models that a rollback took out of service.

        A rollback happens when its version appears. The marks follow, and may lag after a kill.
        """
        marked = {name.removesuffix(".json") for name in storage.names_under(self.withdrawals_path)}
        if newest := next(self.pushed(), None):
            return (marked | set(newest.manifest.get("withdraws", ()))) - {newest.identity}
        return marked

    def is_withdrawn(self, model: str) -> bool:
        return model_folder.identity(model) in self.withdrawn()

    def concerns(self) -> list[str]:
        """What TensorFlow Serving would load in place of the served version, and cannot."""
        served, found = self.served() or 0, []
        for number in (number for number in self.numbers() if number > served):
            path, version = self.version_path(number), self.version(number)
            if version is None:
                what = "was not pushed by this pipeline, and is left alone. Move it elsewhere"
            elif version.is_leftover:
                what = "is a push that has not finished"
            elif version.is_servable:
                continue
            else:
                names = ", ".join(version.damage(only_served=True))
                what = (
                    f"is damaged ({names}). A run tries to mend it, and `wgan rollback` replaces it"
                )
            found.append(f"{path} {what}: TensorFlow Serving loads the highest number there.")
        return found[-3:]

    def changing(self) -> contextlib.AbstractContextManager["Change"]:
        """Waits until no other push, promotion or rollback is under way."""
        from components.registry import change

        return change.begin(self)
