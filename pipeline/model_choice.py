"""Finds the serving folder that a command means, and a model: served, kept, staged or any."""

import os
import re
from dataclasses import dataclass, field
from typing import Any

from components.io import model_folder, storage
from components.registry import history, rejections, retention, staged
from components.registry.change import heal
from components.registry.folder import ServingFolder, changed_files
from pipeline.config import NAME_PATTERN, reading
from pipeline.workdir.layout import Workdir
from trainer.common.errors import InputError
from trainer.common.hashes import digest
from trainer.common.names import WITHHELD

Path = str | os.PathLike[str]
HOW_TO_SERVE = (
    "Run `wgan demo` or `wgan run` first, or point to another folder with --workdir or --config."
)


def find_serving_folder(
    workdir: Path, config: reading.Source | None, name: str | None, model: Path | None = None
) -> ServingFolder:
    """Returns the serving folder that the options name, after repairing it.

    A command that is given a `model` needs the folder only for that model's verdict.
    """
    heal(serving := _named_folder(Workdir.at(os.fspath(workdir)), config, name, model))
    return serving


def _named_folder(
    workdir: Workdir, config: reading.Source | None, name: str | None, model: Path | None
) -> ServingFolder:
    if config:
        if isinstance(config, str) and not reading.is_config_file(config):
            raise InputError(f"--config {config}: name a .yaml file.")
        return workdir.serving(reading.load(config, {"name": name} if name else {}))
    root = workdir / "serving"
    if name:
        if not re.fullmatch(NAME_PATTERN, name):
            raise InputError(
                f"--name {name[:80]}: a name is up to 63 letters, digits, dots, - and _."
            )
        return ServingFolder(storage.join(root, name))
    names = sorted(os.listdir(root)) if os.path.isdir(root) else []
    folders = [path for path in (storage.join(root, name) for name in names) if os.path.isdir(path)]
    folders = [path for path in folders if _is_in_use(ServingFolder(path))] or folders
    if len(folders) > 1 and model:
        on_its_path = os.path.abspath(model).split("/")  # a run's artifacts go by name too
        folders = [path for path in folders if os.path.basename(path) in on_its_path][:1]
    if len(folders) > 1:
        listed = ", ".join(map(os.path.basename, folders))
        raise InputError(f"{root} holds several models ({listed}). Choose one with --name.")
    return ServingFolder(folders[0] if folders else root)


def _is_in_use(serving: ServingFolder) -> bool:
    return bool(serving.served() or staged.waiting(serving))


def served_model(serving: ServingFolder) -> str:
    """Returns the path of the served model, or raises InputError if there is none."""
    version = serving.served()
    if version is None:
        usual = "`wgan promote` serves a staged one." if staged.waiting(serving) else HOW_TO_SERVE
        advice = " ".join(serving.concerns()) or usual
        raise InputError(f"No model is served in {serving.path}. {advice}")
    return serving.version_path(version)


@dataclass(frozen=True)
class ModelChoice:
    """Says which model a command should use: a version, a path, or else the served one."""

    version: int | None = None
    model: Path | None = None
    config: reading.Source | None = None  # through which the serving folder was found


@dataclass(frozen=True)
class ChosenModel:
    """Holds the model that a command uses, with its verdict and any warnings about it."""

    path: str
    version: str  # its number, or else `candidate-` and a hash of its files
    judged: dict[str, Any]  # its manifest, or its run's record; empty if neither is found
    warnings: list[str] = field(default_factory=list)

    @property
    def description(self) -> dict[str, Any]:
        """Returns the model's shapes and classes, or {} for one that was trained elsewhere."""
        return model_folder.read_if_sound(self.path, model_folder.DESCRIPTION)

    def has_sound(self, name: str) -> bool:
        """Returns whether the model has that file, and raises if it has changed since the gate.

        It is for a file that serving does not need, and that nothing has checked yet.
        """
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


def find_model(serving: ServingFolder, choice: ModelChoice) -> ChosenModel:
    """Returns the chosen model, and raises InputError if it is missing or has been changed."""
    if choice.model is not None and choice.version is not None:
        raise InputError("Name a version or a model, not both.")
    if choice.model is not None:
        path = os.fspath(choice.model).rstrip("/")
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
    """Returns each `data` section that is on record, so that no output is written into one.

    The data may have moved, or may feed other models.
    """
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
    if rejection := rejections.find_rejection(serving, str(identity)):
        return [f"was {rejections.described(rejection)}"]
    is_staged = "files" in judged and "version" not in judged
    return ["is staged, and has not been approved"] if is_staged else []
