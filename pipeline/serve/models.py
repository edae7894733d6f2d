"""The versions that the server holds in memory, following the serving folder."""

import functools
import math
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from components.io import model_folder, storage
from components.registry import staged
from components.registry.folder import ServingFolder, changed_files
from components.registry.staged import Staged
from pipeline.serve.protocol import MOST_IMAGES, MOST_VALUES, InputSpec, Interface
from trainer.common import progress
from trainer.common.description import Labels
from trainer.common.errors import InputError, WganError
from trainer.common.hashes import digest

_OLDER_VERSIONS_HELD = 2
_PREVIEWS_HELD = 1


class NotServed(WganError):
    """Signals that the model, version or report that was asked for is not available."""


class Edition(NamedTuple):
    """Identifies a version by its number and its content.

    A number alone is not enough: a folder that is started afresh uses it again.
    """

    version: int
    content: str  # a digest of its files


class Model:
    """Holds one loaded SavedModel, and runs its signatures."""

    def __init__(self, folder: str, version: int) -> None:
        """Loads the model, and warms up each signature. A staged model's version is 0."""
        self.version = version
        with storage.local_folder(folder) as local:
            self._loaded = tf.saved_model.load(local)
            self.signature_defs = _signature_defs(local)
            self.classes = Labels.from_description(
                model_folder.read_if_sound(local, model_folder.DESCRIPTION)
            )
        self.labels = [self.classes.names[number] for number in self.classes.offered]  # for pages
        signatures = {
            name: {
                key: InputSpec(spec.dtype.name, tuple(spec.shape[1:]))
                for key, spec in call.structured_input_signature[1].items()
            }
            for name, call in self._loaded.signatures.items()
        }
        for name, inputs in signatures.items():  # the first call is the slow one
            zeros = {key: np.zeros((1, *one.shape), one.dtype) for key, one in inputs.items()}
            if "label" in zeros:
                zeros["label"] += self.classes.for_seed(0)
            self.predict(name, zeros)
        image = self._loaded.signatures["serving_default"].structured_outputs["image"]
        self.image_shape = [int(side) for side in image.shape[1:]]
        most = min(MOST_IMAGES, MOST_VALUES // math.prod(self.image_shape))
        self.interface = Interface(signatures, self.classes, most)

    def predict(self, signature: str, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        if "label" in inputs:
            self.classes.require(inputs["label"].tolist())
        tensors = {name: tf.constant(array) for name, array in inputs.items()}
        try:
            outputs = self._loaded.signatures[signature](**tensors)
        except tf.errors.InvalidArgumentError:
            raise InputError("The model gives no finite image for these inputs.") from None
        return {name: tensor.numpy() for name, tensor in outputs.items()}


def _signature_defs(folder: str) -> dict[str, Any]:
    content = storage.read(storage.join(folder, model_folder.GRAPH))
    return dict(saved_model_pb2.SavedModel.FromString(content).meta_graphs[0].signature_def)


class Models:
    """Holds a serving folder's loaded models, and follows changes to that folder.

    `current` is replaced only by a model that has loaded and answered, so no request waits. It is
    None while the first model waits for approval.
    """

    def __init__(self, serving: ServingFolder) -> None:
        self.name = serving.path.rstrip("/").rsplit("/", 1)[-1]
        self.serving = serving
        self._older = functools.lru_cache(_OLDER_VERSIONS_HELD)(self._load)
        self._previews = functools.lru_cache(_PREVIEWS_HELD)(self._load_staged)
        self._loading_preview = threading.Lock()  # a page asks for many images at once
        self._listing: list[storage.File] | None = None  # as of the last refresh
        served = serving.served()
        self._editions = self._look()
        self._edition = self._editions[served] if served else None
        self.current = self._load(self._edition) if self._edition else None
        self.waiting = staged.waiting(serving)

    @property
    def version(self) -> int | None:
        return self.current.version if self.current else None

    @property
    def versions(self) -> list[int]:
        return sorted(self._editions)

    def named(self, name: str, version: int | None) -> Model:
        current = self.current
        if name != self.name:
            raise NotServed(f"Could not find any versions of model {name}")
        if current is None:
            raise NotServed(f"No version of model {name} is served yet. `wgan promote` serves one.")
        if version is None or version == current.version:
            return current
        if (edition := self._editions.get(version)) is None:
            raise NotServed(f"Could not find version {version} of model {self.name}")
        return self._older(edition)

    def staged(self, run_id: str | None) -> Staged:
        """Returns the model that this run staged, or the newest staged one if no run is named."""
        for one in reversed(self.waiting):
            if run_id in (None, one.run_id):
                return one
        raise NotServed(f"Run {run_id} is not staged." if run_id else "No model is staged.")

    def preview(self, one: Staged) -> Model:
        """Returns a staged model, which is loaded on first use and never reached by `named`."""
        with self._loading_preview:
            return self._previews(one.path, tuple(one.manifest["files"].items()))

    def refresh(self) -> None:
        """Loads the served version if it has changed, and updates the list of staged models.

        In a bucket, where each request is paid for, one listing says whether more are needed.
        """
        path = self.serving.path
        listing = storage.files_under(path) if storage.is_remote(path) else None
        if listing is not None and listing == self._listing:
            return
        try:
            self._refresh_served()
        finally:
            self.waiting = staged.waiting(self.serving)
        self._listing = listing

    def _refresh_served(self) -> None:
        editions, served = self._look(), self.serving.served() or 0
        held = self.version or 0
        # Where its files are damaged, the copy in memory is the only sound one.
        if held and (not served or (served < held and self.serving.version(held))):
            raise NotServed(f"{self.serving.version_path(held)} is gone or damaged.")
        if served not in editions:  # it arrived between the two looks
            return
        if editions[served] != self._edition:
            self.current, self._edition = self._load(editions[served]), editions[served]
            progress.finish("Serving", f"version {served}")
        self._editions = editions

    def follow(
        self, stop: threading.Event, seconds: float, also: Callable[[ServingFolder], None]
    ) -> None:
        last_complaint = None
        while not stop.wait(seconds):
            try:
                also(self.serving)
                self.refresh()
                last_complaint = None
            except Exception as error:  # a store that is down must not take the server with it
                if str(error) != last_complaint:
                    progress.warn(f"{self._standing()}: {error}")
                last_complaint = str(error)

    def _standing(self) -> str:
        return f"Version {self.version} stays in service" if self.version else "Nothing is served"

    def _look(self) -> dict[int, Edition]:
        sound = (version for version in self.serving.ours() if version.is_servable)
        return {one.number: Edition(one.number, digest(one.hashes)) for one in sound}

    def _load_staged(self, folder: str, hashes: tuple[tuple[str, str], ...]) -> Model:
        if changed := changed_files(folder, dict(hashes), only_served=True):
            raise NotServed(f"The staged model is gone or damaged ({', '.join(changed)}).")
        return Model(folder, 0)

    def _load(self, edition: Edition) -> Model:
        folder = self.serving.version_path(edition.version)
        try:
            return Model(folder, edition.version)
        except Exception as error:  # TensorFlow has many ways to say that a file is damaged
            raise NotServed(
                f"{folder} cannot be loaded ({type(error).__name__}). `wgan rollback` serves an "
                "earlier version."
            ) from error
