"""Turns a caller's arguments into what the commands take. An array becomes a temporary file."""

import contextlib
import numbers
import os
import reprlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from components.registry.folder import ServingFolder
from pipeline.commands.model_choice import ModelChoice
from pipeline.commands.serving import serving_folder
from pipeline.config import Config, reading
from pipeline.workdir.layout import Workdir
from trainer.common.errors import InputError
from wgan._arrays import Parcel


def path(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or "\0" in os.fsdecode(value):
        raise InputError(f"{name} is {reprlib.repr(value)}, but should be a path.")
    return os.path.expanduser(os.fsdecode(value))


def whole(name: str, value: Any, least: int, most: float = float("inf")) -> int:
    if not (_is_whole(value) and least <= int(value) <= most):
        bounds = f"of at least {least}" if most == float("inf") else f"from {least} to {most}"
        raise InputError(f"{name} is {reprlib.repr(value)}, but should be a whole number {bounds}.")
    return int(value)


def _is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def label(value: Any) -> str | None:
    if not (isinstance(value, str | None) or _is_whole(value)):
        raise InputError(f"label is {reprlib.repr(value)}, but should be a class's name or number.")
    return None if value is None else str(value)


def per_class(value: Any) -> dict[str | None, int]:
    if isinstance(value, Mapping):
        if not value or None in value:
            raise InputError("per_class should be a count, or a dict such as {'cat': 100}.")
        return {label(name): whole("a count in per_class", n, 0) for name, n in value.items()}
    return {} if value is None else {None: whole("per_class", value, 1)}


def number(name: str, value: Any) -> float | None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real | None):
        raise InputError(f"{name} is {reprlib.repr(value)}, but should be a number.")
    return None if value is None else float(value)


def text(name: str, value: Any) -> str | None:
    if not isinstance(value, str | None):
        raise InputError(f"{name} is {reprlib.repr(value)}, but should be text.")
    return value


def choice(version: Any, model: Any, config: Any) -> ModelChoice:
    return ModelChoice(
        None if version is None else whole("version", version, 1),
        None if model is None else path("model", model),
        config_source(config),
    )


def config_source(config: Any) -> str | reading.Tree | None:
    if isinstance(config, Mapping):
        return dict(config)
    return None if config is None else path("config", config)


def serving(workdir: Any, config: Any, name: Any, model: str | None = None) -> ServingFolder:
    folder = Workdir.at(path("workdir", workdir))
    return serving_folder(folder, config_source(config), text("name", name), model)


@dataclass(frozen=True)
class Arguments:
    arrays: Parcel

    def config(
        self, name: str, data: Any, settings: Any, load: Callable[..., Config] = reading.load
    ) -> Config:
        if not isinstance(settings, Mapping | None):
            raise InputError('settings should be a dict, such as {"train.minutes": 30}.')
        source = dict(data) if isinstance(data, Mapping) else self.path(name, data)
        return load(source, settings or {})

    def path(self, name: str, images: Any) -> str:
        if isinstance(images, str | os.PathLike):
            return path(name, images)
        if not (isinstance(images, tuple) and len(images) == 2):
            file, later = self.arrays.add(f"{name}.npy")
            np.save(file, _pixels(name, images))
            return later
        pixels, labels = _pixels(name, images[0]), _labels(name, images[1])
        if labels.size != len(pixels):
            raise InputError(f"{name} has {len(pixels):,} images but {labels.size:,} labels.")
        file, later = self.arrays.add(f"{name}.npz")
        np.savez(file, images=pixels, labels=labels)
        return later


@contextlib.contextmanager
def files() -> Iterator[Arguments]:
    with Parcel() as arrays:
        yield Arguments(arrays)


def _labels(name: str, given: Any) -> np.ndarray:
    wanted = f"The labels of {name} should be one name or number for each image"
    try:
        labels = np.asarray(given).ravel()
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{wanted}: {error}") from None
    if labels.dtype != object:
        return labels
    for one in labels:  # as pandas holds text; as text, a missing value would be a class
        if not (isinstance(one, str) or _is_whole(one)):
            raise InputError(f"{wanted}, but one is {reprlib.repr(one)}.")
    return labels.astype(str)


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
