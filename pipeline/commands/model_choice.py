"""The model that `wgan sample` and `wgan export` read: served, kept, staged, or any candidate."""

import os
from dataclasses import dataclass, field
from typing import Any

from components.io import model_folder, storage
from components.registry import history, rejections, retention
from components.registry.folder import ServingFolder, changed_files
from pipeline.commands.serving import served_model
from pipeline.config import reading
from pipeline.workdir.layout import Workdir
from trainer.common.errors import InputError
from trainer.common.hashes import digest
from trainer.common.names import WITHHELD


@dataclass(frozen=True)
class ModelChoice:
    """With neither, the served model."""

    version: int | None = None
    model: str | None = None
    config: str | reading.Tree | None = None  # through which the serving folder was found


@dataclass(frozen=True)
class ChosenModel:
    path: str
    version: str  # its number, or else `candidate-` and a hash of its files
    judged: dict[str, Any]  # its manifest, or its run's record; empty if neither is found
    warnings: list[str] = field(default_factory=list)

    @property
    def description(self) -> dict[str, Any]:
        """Empty for a model that was trained elsewhere."""
        return model_folder.read_if_sound(self.path, model_folder.DESCRIPTION)

    def has_sound(self, name: str) -> bool:
        """Of a file that serving does not need, and that nothing has checked yet."""
        if blessed := self.judged.get("files", {}).get(name):
            if changed_files(self.path, {name: blessed}):
                raise InputError(f"{self.path} has changed since it was blessed ({name}).")
            return True
        return "files" not in self.judged and storage.is_file(storage.join(self.path, name))

    def require_latents(self, option: str) -> None:
        if "latent_size" not in self.description:
            raise InputError(
                f"{option} needs a model of this pipeline's, and {self.path} has no sound "
                f"{model_folder.DESCRIPTION}."
            )


def find(serving: ServingFolder, choice: ModelChoice) -> ChosenModel:
    if choice.model is not None and choice.version is not None:
        raise InputError("Name a version or a model, not both.")
    if choice.model is not None:
        path = choice.model.rstrip("/")
        if not (path and model_folder.is_whole(path)):
            raise InputError(
                f"{choice.model} is not a whole SavedModel. Name a version, a staged model or a "
                "run's candidate, as `wgan status` and `wgan run` print them."
            )
        return _at(path, model_folder.read_if_sound(path, model_folder.MANIFEST), serving)
    number = choice.version or int(served_model(serving).rpartition("/")[2])
    if not (version := serving.version(number)):
        kept = ", ".join(map(str, serving.versions())) or "none"
        raise InputError(f"{serving.path} has no version {number}. It keeps {kept}.")
    return _at(version.path, version.manifest or {"version": number}, serving)


def known_data(
    workdir: Workdir, serving: ServingFolder, model: ChosenModel, choice: ModelChoice
) -> list[dict[str, Any]]:
    """Each `data` section that is on record, since the data may have moved or feed other models."""
    configs = [model.judged.get("config", {})]
    others = (workdir / f"serving/{name}" for name in storage.children(workdir / "serving"))
    for folder in map(ServingFolder, {serving.path, *filter(os.path.isdir, others)}):
        configs += [version.manifest.get("config", {}) for version in folder.pushed()]
        configs += [history.with_names(record).config for record in history.recent(folder, 1)]
    if choice.config:
        configs.append(reading.load(choice.config).model_dump())
    sections = [config["data"] for config in configs if config.get("data")]
    # The serving folder withholds data.exclude, so the latest that is known stands for it.
    known = {one["path"]: one for one in sections if WITHHELD not in one.get("exclude", ())}
    sections = [
        one | {"exclude": known.get(one["path"], {}).get("exclude", ())}
        if WITHHELD in one.get("exclude", ())
        else one
        for one in sections
    ]
    keys = ("path", "exclude", "holdout")
    return list({digest([one.get(key) for key in keys]): one for one in sections}.values())


def _at(path: str, manifest: dict[str, Any], serving: ServingFolder) -> ChosenModel:
    hashes = manifest.get("files") or model_folder.file_hashes(path)
    if changed := changed_files(path, hashes, only_served=True):
        raise InputError(f"{path} has changed since it was blessed ({', '.join(changed)}).")
    judged = manifest or _record_of(path, serving)
    warnings = [f"{path} {doubt}." for doubt in _doubts(judged, serving)]
    version = manifest.get("version") or f"candidate-{digest(hashes)[:12]}"
    return ChosenModel(path, str(version), judged, warnings)


def _record_of(candidate: str, serving: ServingFolder) -> dict[str, Any]:
    for record in reversed(history.recent(serving, retention.KEPT_RUNS)):
        if record.candidate and _real(record.candidate) == _real(candidate):
            return record.to_dict()
    return {}


def _real(path: str) -> str:
    return path if storage.is_remote(path) else os.path.realpath(path)


def _doubts(judged: dict[str, Any], serving: ServingFolder) -> list[str]:
    if "checks" not in judged:
        return [f"has no verdict on record in {serving.path}"]
    if failed := [one["name"] for one in judged["checks"] if one["status"] == "failed"]:
        return [f"was blocked by {', '.join(failed)}"]
    identity = judged.get("identity") or judged.get("training", {}).get("run_key")
    if identity in serving.withdrawn():
        return ["was rolled back"]
    if rejection := rejections.of(serving, str(identity)):
        return [f"was {rejections.described(rejection)}"]
    is_staged = "files" in judged and "version" not in judged
    return ["is staged, and has not been approved"] if is_staged else []
