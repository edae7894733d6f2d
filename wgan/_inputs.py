"""Turns a caller's arguments into what the commands take. An array becomes a temporary file."""

import contextlib
import numbers
import os
import reprlib
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from components.registry.folder import ServingFolder
from pipeline.config import Config, reading
from pipeline.local import served
from pipeline.local.source import Choice
from pipeline.local.workdir import Workdir
from trainer.errors import InputError


def path(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} is {reprlib.repr(value)}, but should be a path.")
    return os.path.expanduser(os.fsdecode(value))


def whole(name: str, value: Any, least: int, most: float = float("inf")) -> int:
    if not (isinstance(value, numbers.Integral) and least <= int(value) <= most):
        bounds = f"of at least {least}" if most == float("inf") else f"from {least} to {most}"
        raise InputError(f"{name} is {reprlib.repr(value)}, but should be a whole number {bounds}.")
    return int(value)


def text(name: str, value: Any) -> str | None:
    if not isinstance(value, str | None):
        raise InputError(f"{name} is {reprlib.repr(value)}, but should be text.")
    return value


def choice(version: Any, model: Any) -> Choice:
    return Choice(
        None if version is None else whole("version", version, 1),
        None if model is None else path("model", model),
    )


def serving(workdir: Any, config: Any, name: str | None, model: str | None = None) -> ServingFolder:
    if config is not None:
        config = dict(config) if isinstance(config, Mapping) else path("config", config)
    return served.serving_folder(Workdir.at(path("workdir", workdir)), config, name, model)


@dataclass(frozen=True)
class Files:
    folder: str

    def config(self, name: str, data: Any, settings: Any) -> Config:
        if not isinstance(settings, Mapping | None):
            raise InputError('settings should be a dict, such as {"train.minutes": 30}.')
        source = dict(data) if isinstance(data, Mapping) else self.path(name, data)
        return reading.load(source, settings or {})

    def path(self, name: str, images: Any) -> str:
        if isinstance(images, str | os.PathLike):
            return path(name, images)
        stem = os.path.join(self.folder, name)
        if not (isinstance(images, tuple) and len(images) == 2):
            np.save(f"{stem}.npy", _pixels(name, images))
            return f"{stem}.npy"
        pixels, labels = _pixels(name, images[0]), np.asarray(images[1])
        if labels.size != len(pixels):
            raise InputError(f"{name} has {len(pixels):,} images but {labels.size:,} labels.")
        labels = labels.astype(str) if labels.dtype == object else labels  # as pandas holds text
        np.savez(f"{stem}.npz", images=pixels, labels=labels.ravel())
        return f"{stem}.npz"


@contextlib.contextmanager
def files() -> Iterator[Files]:
    with tempfile.TemporaryDirectory(prefix="wgan-arrays-") as folder:
        yield Files(folder)


def _pixels(name: str, images: Any) -> np.ndarray:
    wanted = "should be a path, or an array of images [n, H, W] or [n, H, W, C]"
    try:
        pixels = np.asarray(images)
    except (ValueError, TypeError, RuntimeError) as error:  # mixed sizes, or a tensor on a GPU
        raise InputError(f"{name} {wanted}: {error}") from None
    if pixels.dtype.kind not in "buif":
        raise InputError(f"{name} is {reprlib.repr(images)}, but {wanted}.")
    is_one_image = pixels.ndim == 3 and pixels.shape[2] <= 4
    if pixels.ndim not in (3, 4) or is_one_image or not pixels.size:
        raise InputError(f"{name} has the shape {list(pixels.shape)}, but {wanted}.")
    return pixels
