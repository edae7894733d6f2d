"""Draws uint8 images from a model: one of ours, or a generator trained anywhere."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from components.generator import output_range
from components.generator.runtimes import BrokenModel, NotFinite, Onnx, SavedModel
from components.ingest.values import Range, to_bytes
from components.io import model_files, model_folder
from trainer.common.description import Labels
from trainer.common.errors import InputError
from trainer.common.pictures import ImageShape

__all__ = ["BrokenModel", "Generator", "NotFinite", "Reading"]

_ELSE = "For any other model, write its samples to a folder and name that."


class Reading(NamedTuple):
    """How to call a model that was trained elsewhere."""

    signature: str = "auto"
    range: Range | None = None  # without one, it is guessed from the output alone


class Generator:
    """The model must take an integer seed or one float latent vector per image."""

    def __init__(self, path: str, reading: Reading = Reading()) -> None:  # noqa: B008
        self._path = path
        try:
            model_files.refuse_unexported(path)
            self.classes = Labels.of(model_folder.read(path, model_folder.DESCRIPTION))
            self.labels = self.classes.listed
        except (InputError, ValueError, KeyError, TypeError) as error:
            reason = f"{path}: its {model_folder.DESCRIPTION} is damaged."
            raise BrokenModel(str(error) if isinstance(error, InputError) else reason) from error
        self._runtime = (
            Onnx(path) if model_files.is_onnx(path) else SavedModel(path, reading.signature)
        )
        inputs = dict(self._runtime.inputs)
        self._label = inputs.pop("label", None)
        if len(inputs) != 1 or (self._label and not self.labels):
            taken = " and ".join(self._runtime.inputs) or "nothing"
            raise BrokenModel(
                f"{path} takes {taken}, and must take one input, a seed or a latent vector. {_ELSE}"
            )
        ((self._input_name, self._input),) = inputs.items()
        dtype, shape = self._input
        takes_latents = dtype.kind == "f" and len(shape) > 1 and all(shape[1:])
        if not (takes_latents or (dtype.kind in "iu" and shape)):
            raise BrokenModel(
                f"{path} takes {dtype.name}{list(shape)}, which is neither seeds [n] nor latent "
                f"vectors [n, size]. {_ELSE}"
            )

        probe = self.values(range(16))
        self.shape: ImageShape = (probe.shape[1], probe.shape[2], probe.shape[3])
        self.gives_bytes = probe.dtype == np.uint8
        self._range = reading.range
        if not (self._range or self.gives_bytes):
            self._range = output_range.plausible(probe)[0]

    @property
    def weights_are_finite(self) -> bool | None:
        return self._runtime.weights_are_finite()

    def images(self, seeds: Sequence[int], labels: Sequence[int] | None = None) -> np.ndarray:
        """uint8 [n, H, W, C]. Without `labels`, a conditional model takes them from the seeds."""
        values = self.values(seeds, labels)
        return to_bytes(values, self._range) if self._range else values

    def values(self, seeds: Sequence[int], labels: Sequence[int] | None = None) -> np.ndarray:
        """[n, H, W, C], in the model's own range."""
        feed = {self._input_name: self._noise(seeds).astype(self._input.dtype)}
        if self._label:
            numbers = [*map(self.classes.for_seed, seeds)] if labels is None else labels
            self.classes.require(numbers)
            feed["label"] = np.array(numbers, self._label.dtype)
        size = self._input.shape[0] or len(seeds)  # a fixed batch is filled up with repeats
        rows = np.arange(-(-len(seeds) // size) * size).reshape(-1, size) % len(seeds)
        batches = [self._batch({name: feed[name][some] for name in feed}, size) for some in rows]
        return np.concatenate(batches)[: len(seeds)]

    def _batch(self, feed: dict[str, np.ndarray], size: int) -> np.ndarray:
        outputs = self._runtime(feed)
        named = [outputs["image"]] if "image" in outputs else outputs.values()
        output = max(named, key=lambda one: one.ndim >= 3)  # the first that could be images
        output = output[..., None] if output.ndim == 3 else output
        if output.ndim == 4 and output.shape[3] > 3 >= output.shape[1]:  # channels first
            output = output.transpose(0, 2, 3, 1)
        if output.ndim != 4 or output.shape[3] not in (1, 3) or len(output) != size:
            raise BrokenModel(f"{self._path} gives {list(output.shape)}, not images [n, H, W, C].")
        if not np.isfinite(output).all():
            raise NotFinite(self._path)
        return output if output.dtype == np.uint8 else output.astype(np.float32)

    def _noise(self, seeds: Sequence[int]) -> np.ndarray:
        if self._input.dtype.kind in "iu":
            return np.array(seeds, np.int64).reshape(-1, *[1] * (len(self._input.shape) - 1))
        shape = self._input.shape[1:]
        return np.stack([np.random.default_rng(seed % 2**64).normal(size=shape) for seed in seeds])
