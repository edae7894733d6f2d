"""Finds the served model, and checks a request for its images, without loading TensorFlow."""

import math
import os
from dataclasses import dataclass

from components import model_folder, storage
from components.serving_folder import ServingFolder
from pipeline import config_file, preflight
from pipeline.workdir import Workdir
from trainer.errors import InputError

_MAX_GRID_PIXELS = 64_000_000


def _serving_folder(workdir: Workdir, config: str | None, name: str | None) -> ServingFolder:
    if config:
        if not config_file.is_config_file(config):
            raise InputError(f"--config {config}: name a .yaml file.")
        return workdir.serving(config_file.load(config, [f"name={name}"] if name else []))
    root = workdir / "serving"
    if name:
        return ServingFolder(storage.join(root, name))
    names = sorted(os.listdir(root)) if os.path.isdir(root) else []
    folders = [storage.join(root, name) for name in names]
    serving = [path for path in folders if os.path.isdir(path) and ServingFolder(path).served()]
    if len(serving) > 1:
        listed = ", ".join(map(os.path.basename, serving))
        raise InputError(f"{root} serves several models ({listed}). Choose one with --name.")
    return ServingFolder(serving[0] if serving else root)


def find(workdir: Workdir, config: str | None, name: str | None) -> str:
    serving = _serving_folder(workdir, config, name)
    version = serving.served()
    if version is None:
        raise InputError(
            f"No model is served in {serving.path}. Run `wgan demo` or `wgan run` first, or "
            "point to another folder with --workdir or --config."
        )
    return serving.version_path(version)


def label_number(model: str, label: str | None) -> int | None:
    if label is None:
        return None
    labels: list[str] = model_folder.read(model, model_folder.DESCRIPTION).get("labels", [])
    if not labels:
        raise InputError("--label: this model takes none. Train with train.conditional=true.")
    if label in labels:
        return labels.index(label)
    if label.isdecimal() and int(label) < len(labels):
        return int(label)
    raise InputError(f"--label {label}: the model's classes are {', '.join(labels)}.")


@dataclass(frozen=True)
class Request:
    out: str
    seeds: range
    label: int | None

    @property
    def is_grid(self) -> bool:
        return self.out.lower().endswith(".png")

    def check(self, model: str) -> None:
        preflight.require_writable(os.path.dirname(self.out) if self.is_grid else self.out, "--out")
        shape = model_folder.read(model, model_folder.DESCRIPTION).get("image_shape", [1, 1])
        most = _MAX_GRID_PIXELS // math.prod(shape[:2])
        if self.is_grid and len(self.seeds) > most:
            raise InputError(
                f"One grid holds at most {most:,} of these images. Name a folder in --out."
            )
