"""Draws uint8 images from a SavedModel: one of ours, or a generator trained anywhere."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from components import model_folder
from trainer.errors import InputError
from trainer.recipe import ImageShape


class BrokenModel(InputError):
    """The model's own fault, which the gate turns into a verdict."""


class NotFinite(BrokenModel):
    pass


class Generator:
    """`serving_default` must take an int64 `seed` or one float latent vector per image."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        try:
            self._model = tf.saved_model.load(folder)
            self._call = self._model.signatures["serving_default"]
            self.labels: list[str] = model_folder.read(folder, model_folder.DESCRIPTION).get(
                "labels", []
            )
        except Exception as error:  # TensorFlow has many ways to say that a file is damaged
            reason = str(error).strip().splitlines()[0][:200] if str(error).strip() else repr(error)
            raise BrokenModel(f"{folder} cannot be loaded as a SavedModel: {reason}") from error
        inputs = dict(self._call.structured_input_signature[1])
        self._has_label = inputs.pop("label", None) is not None
        if len(inputs) != 1 or (self._has_label and not self.labels):
            raise BrokenModel(
                f"{folder}: serving_default must take one input, a seed or a latent vector. For "
                "any other model, write its samples to a folder and name that."
            )
        ((self._input_name, self._input),) = inputs.items()

        probe = self._raw(range(16), None)
        self.shape: ImageShape = (probe.shape[1], probe.shape[2], probe.shape[3])
        self._range = (0, 255) if probe.max() > 2 else (-1, 1) if probe.min() < -0.05 else (0, 1)

    @property
    def weights_are_finite(self) -> bool:
        return all(np.isfinite(variable.numpy()).all() for variable in self._call.variables)

    def images(self, seeds: Sequence[int], labels: Sequence[int] | None = None) -> np.ndarray:
        """uint8 [n, H, W, C]. Without `labels`, a conditional model takes them from the seeds."""
        output = self._raw(seeds, labels)
        if output.dtype == np.uint8:
            return output
        low, high = self._range
        return np.rint((output - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)

    def _raw(self, seeds: Sequence[int], labels: Sequence[int] | None) -> np.ndarray:
        try:
            feed = {self._input_name: tf.constant(self._noise(seeds), self._input.dtype)}
            if self._has_label:
                numbers = [seed % len(self.labels) for seed in seeds] if labels is None else labels
                feed["label"] = tf.constant(numbers, tf.int64)
            outputs = self._call(**feed)
        except (tf.errors.OpError, TypeError, ValueError) as error:
            if "not finite" in str(error):  # our own export checks before it rounds to bytes
                raise NotFinite(f"{self._folder} gives NaN or infinite pixels.") from error
            raise BrokenModel(
                f"{self._folder} fails when called ({type(error).__name__})."
            ) from error
        output = np.asarray(
            outputs["image"] if "image" in outputs else next(iter(outputs.values()))
        )
        output = output[..., None] if output.ndim == 3 else output
        if output.ndim == 4 and output.shape[3] > 3 >= output.shape[1]:  # channels first
            output = output.transpose(0, 2, 3, 1)
        if output.ndim != 4 or output.shape[3] not in (1, 3) or len(output) != len(seeds):
            raise BrokenModel(
                f"{self._folder} gives {list(output.shape)}, not images [n, H, W, C]."
            )
        if not np.isfinite(output).all():
            raise NotFinite(f"{self._folder} gives NaN or infinite pixels.")
        return output

    def _noise(self, seeds: Sequence[int]) -> np.ndarray:
        if self._input.dtype.is_integer:
            return np.array(seeds, np.int64)
        shape = self._input.shape[1:]
        return np.stack([np.random.default_rng(seed % 2**64).normal(size=shape) for seed in seeds])
