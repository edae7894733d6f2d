"""Finds the serving folder and the served model, without loading TensorFlow."""

import os
import re

from components import storage
from components.registry import staged
from components.registry.folder import ServingFolder
from pipeline.config import NAME_PATTERN, reading
from pipeline.local.workdir import Workdir
from trainer.errors import InputError

HOW_TO_SERVE = (
    "Run `wgan demo` or `wgan run` first, or point to another folder with --workdir or --config."
)


def serving_folder(
    workdir: Workdir, config: str | reading.Tree | None, name: str | None, model: str | None = None
) -> ServingFolder:
    """A command that is given a `model` by its path needs the folder only for its verdict."""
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


def model(serving: ServingFolder) -> str:
    version = serving.served()
    if version is None:
        usual = "`wgan promote` serves a staged one." if staged.waiting(serving) else HOW_TO_SERVE
        advice = " ".join(serving.concerns()) or usual
        raise InputError(f"No model is served in {serving.path}. {advice}")
    return serving.version_path(version)
