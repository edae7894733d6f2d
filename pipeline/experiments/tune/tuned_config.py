"""The config that a search writes: the user's own, with the best settings put in."""

import os
from typing import Any

import yaml

from components import storage
from pipeline.config import Config, reading
from pipeline.local import preflight
from trainer.errors import InputError

_HEADER = "# Written by `wgan tune`, which may overwrite it.\n"


def check_target(path: str) -> None:
    if not reading.is_config_file(path):
        raise InputError(f"--out {path}: name a .yaml file.")
    preflight.require_writable(os.path.dirname(path), "--out")
    if storage.is_file(path) and not storage.read(path).startswith(_HEADER.encode()):
        raise InputError(f"--out {path} already exists. Name another file.")


def write(path: str, config: Config, settings: dict[str, Any]) -> None:
    tree = config.model_dump(mode="json", exclude_unset=True)
    tree["train"] = tree.get("train", {}) | settings
    storage.write(path, (_HEADER + yaml.safe_dump(tree, sort_keys=False)).encode())
