"""The versions that the server holds in memory, following the serving folder."""

import functools
import math
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from google.protobuf import json_format
from tensorflow.core.protobuf import saved_model_pb2

from components import model_folder, storage
from components.registry.folder import ServingFolder
from pipeline.serve.protocol import Input
from trainer import progress
from trainer.errors import InputError, WganError
from trainer.settings import digest

_MOST_IMAGES = 1_024
_MOST_VALUES = 2**22  # in one answer, which JSON makes about four bytes each
_OLDER_VERSIONS_HELD = 2


class NotServed(WganError):
    pass


class Edition(NamedTuple):
    """A number alone is not enough: a folder that is started afresh uses it again."""

    version: int
    content: str  # a digest of its files


class Model:
    def __init__(self, folder: str, version: int) -> None:
        self.version = version
        with storage.local_folder(folder) as local:
            self._loaded = tf.saved_model.load(local)
            self.signature_defs = _signature_defs(local)
            self.labels = model_folder.labels(local)
        self.signatures = {
            name: {
                key: Input(spec.dtype.name, tuple(spec.shape[1:]))
                for key, spec in call.structured_input_signature[1].items()
            }
            for name, call in self._loaded.signatures.items()
        }
        for name, inputs in self.signatures.items():  # the first call is the slow one
            zeros = {key: np.zeros((1, *one.shape), one.dtype) for key, one in inputs.items()}
            self.predict(name, zeros)
        image = self._loaded.signatures["serving_default"].structured_outputs["image"]
        self.image_shape = [int(side) for side in image.shape[1:]]
        self.most_images = min(_MOST_IMAGES, _MOST_VALUES // math.prod(self.image_shape))

    def predict(self, signature: str, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        if "label" in inputs and not np.isin(inputs["label"], range(len(self.labels))).all():
            raise InputError(f"A label must be from 0 to {len(self.labels) - 1}.")
        tensors = {name: tf.constant(array) for name, array in inputs.items()}
        try:
            outputs = self._loaded.signatures[signature](**tensors)
        except tf.errors.InvalidArgumentError:
            raise InputError("The model gives no finite image for these inputs.") from None
        return {name: tensor.numpy() for name, tensor in outputs.items()}


def _signature_defs(folder: str) -> dict[str, Any]:
    content = storage.read(storage.join(folder, model_folder.GRAPH))
    definitions = saved_model_pb2.SavedModel.FromString(content).meta_graphs[0].signature_def
    return {
        name: json_format.MessageToDict(definition, preserving_proto_field_name=True)
        for name, definition in definitions.items()
    }


class Models:
    """`current` is replaced only by a model that has loaded and answered, so no request waits."""

    def __init__(self, serving: ServingFolder) -> None:
        self.name = serving.path.rstrip("/").rsplit("/", 1)[-1]
        self._serving = serving
        self._older = functools.lru_cache(_OLDER_VERSIONS_HELD)(self._load)
        served = serving.served() or 0
        self._editions = self._look()
        self._edition = self._editions[served]
        self.current = self._load(self._edition)

    @property
    def versions(self) -> list[int]:
        return sorted(self._editions)

    def get(self, version: int | None) -> Model:
        current = self.current
        if version is None or version == current.version:
            return current
        if (edition := self._editions.get(version)) is None:
            raise NotServed(f"Could not find version {version} of model {self.name}")
        return self._older(edition)

    def refresh(self) -> None:
        editions, served = self._look(), self._serving.served() or 0
        held = self.current.version
        # Where its files are damaged, the copy in memory is the only sound one.
        if not served or (served < held and self._serving.version(held)):
            raise NotServed(f"{self._serving.version_path(held)} is gone or damaged.")
        if served not in editions:  # it arrived between the two looks
            return
        if editions[served] != self._edition:
            self.current, self._edition = self._load(editions[served]), editions[served]
            progress.finish("Serving", f"version {served}")
        self._editions = editions

    def follow(self, stop: threading.Event, seconds: float) -> None:
        last_complaint = None
        while not stop.wait(seconds):
            try:
                self.refresh()
                last_complaint = None
            except Exception as error:  # a store that is down must not take the server with it
                if str(error) != last_complaint:
                    progress.warn(f"Version {self.current.version} stays in service: {error}")
                last_complaint = str(error)

    def _look(self) -> dict[int, Edition]:
        sound = (version for version in self._serving.ours() if version.is_servable)
        return {one.number: Edition(one.number, digest(one.hashes)) for one in sound}

    def _load(self, edition: Edition) -> Model:
        folder = self._serving.version_path(edition.version)
        try:
            return Model(folder, edition.version)
        except Exception as error:  # TensorFlow has many ways to say that a file is damaged
            raise NotServed(
                f"{folder} cannot be loaded ({type(error).__name__}). `wgan rollback` serves an "
                "earlier version."
            ) from error
