"""The config that a search writes: the user's own, with the best settings put in."""

import os
import re
from typing import Any

import yaml

from components.io import credentials, storage
from pipeline import preflight
from pipeline.config import Config, reading
from trainer.common import progress
from trainer.common.errors import InputError

_HEADER = "# Written by `wgan tune`, which may overwrite it.\n"


def check_target(path: str) -> None:
    if not reading.is_config_file(path):
        raise InputError(f"--out {path}: name a .yaml file.")
    preflight.require_writable(os.path.dirname(path), "--out")
    if storage.is_file(path) and not storage.read(path).startswith(_HEADER.encode()):
        raise InputError(f"--out {path} already exists. Name another file.")


def write(path: str, config: Config, settings: dict[str, Any]) -> None:
    tree = config.model_dump(mode="json", exclude_unset=True)
    if tree.pop("webhook", None):
        progress.warn(f"{path} leaves out the webhook, which is a secret. Set WGAN_WEBHOOK.")
    if flags := credentials.secret_flags(config.beam.args):
        tree["beam"]["args"] = credentials.hidden(config.beam.args, _variable)
        variables = ", ".join(map(_variable, flags))
        progress.warn(f"{path} takes the secrets in beam.args from the environment: {variables}.")
    tree["train"] = tree.get("train", {}) | settings
    storage.write(path, (_HEADER + yaml.safe_dump(tree, sort_keys=False)).encode())


def _variable(flag: str) -> str:
    return "${" + re.sub(r"\W", "_", flag.lstrip("-")).upper() + "}"
