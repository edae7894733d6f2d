"""Draws uint8 images from a model: one of ours, or a generator trained anywhere."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from components.generator import onnx_classes, output_range, outputs
from components.generator.inputs import Inputs
from components.generator.runtimes import Arrays, BrokenModel, NotFinite, Onnx, SavedModel
from components.ingest import ground
from components.ingest.values import Range
from components.io import model_files, model_folder
from trainer.common.description import Labels
from trainer.common.errors import InputError
from trainer.common.pictures import ImageShape

__all__ = ["BrokenModel", "Generator", "NotFinite", "Reading"]

_PROBED = 16  # images


class Reading(NamedTuple):
    """How to call a model that was trained elsewhere."""

    signature: str = "auto"
    range: Range | None = None  # without one, it is guessed from the output alone
    classes: tuple[str, ...] = ()  # in the order of their numbers, unless it names its own
    ground: str = ground.USUAL  # that RGBA output is laid on
    renamed: tuple[tuple[str, str], ...] = ()  # its own name for a class, and the data's


class Generator:
    """The model takes an integer seed or one float latent vector per image, and maybe a class."""

    def __init__(self, path: str, reading: Reading = Reading()) -> None:  # noqa: B008
        self._path, self._ground = path, reading.ground
        try:
            model_files.refuse_unexported(path)
            own = Labels.of(model_folder.read(path, model_folder.DESCRIPTION))
        except (InputError, ValueError, KeyError, TypeError) as error:
            reason = f"{path}: its {model_folder.DESCRIPTION} is damaged."
            raise BrokenModel(str(error) if isinstance(error, InputError) else reason) from error
        self._runtime = (
            Onnx(path) if model_files.is_onnx(path) else SavedModel(path, reading.signature)
        )
        self._inputs = Inputs(path, self._runtime.inputs)
        self.class_input = self._inputs.label
        if self.class_input and isinstance(self._runtime, Onnx):
            own = onnx_classes.of(path, self._runtime.metadata)
        renamed = dict(reading.renamed)
        own = Labels([renamed.get(name, name) for name in own.names], own.reserved)
        self.names_its_classes = bool(own.names)
        self.classes = own if own.names or not self.class_input else Labels(reading.classes)
        self.labels = self.classes.listed

        seeds = range(_PROBED)
        numbers = [self.classes.for_seed(seed) if own.names else 0 for seed in seeds]
        first = next(self._calls(seeds, numbers))
        self.outputs = outputs.ranked(first)  # that could be images; the first is the one drawn
        if not self.outputs:
            shapes = " and ".join(str(list(one.shape)) for one in first.values())
            raise BrokenModel(f"{path} gives {shapes}, not images [n, H, W, C].")
        probe = self._values(seeds, numbers)
        self.has_alpha = probe.shape[3] == 4
        self.shape: ImageShape = (probe.shape[1], probe.shape[2], min(probe.shape[3], 3))
        self.gives_bytes = probe.dtype == np.uint8
        self._range = reading.range or (
            (0, 255) if self.gives_bytes else output_range.plausible(probe)[0]
        )

    @property
    def weights_are_finite(self) -> bool | None:
        return self._runtime.weights_are_finite()

    def require_classes(self) -> None:
        """Raises unless its class input, if it has one, fits the classes that are known."""
        count, width = len(self.classes.names), self._inputs.one_hot
        if self.class_input and (not count or width not in (None, count)):
            whose = "it names" if self.names_its_classes else "the data has"
            raise BrokenModel(
                f"{self._path} takes {f'one of {width} classes' if width else 'a class'} in "
                f"'{self.class_input}', but {whose} {count or 'no'} classes. Give it data with "
                "the classes that it was trained on, or write its samples to a folder of class "
                "folders and name that."
            )

    def images(self, seeds: Sequence[int], labels: Sequence[int] | None = None) -> np.ndarray:
        """uint8 [n, H, W, C]. Without `labels`, a conditional model takes them from the seeds."""
        return output_range.as_shown(self.values(seeds, labels), self._range, self._ground)

    def values(self, seeds: Sequence[int], labels: Sequence[int] | None = None) -> np.ndarray:
        """[n, H, W, C], in the model's own range, and with any alpha channel."""
        if self.class_input:
            self.require_classes()
            labels = [*map(self.classes.for_seed, seeds)] if labels is None else labels
            self.classes.require(labels)
        return self._values(seeds, [] if labels is None else labels)

    def _values(self, seeds: Sequence[int], labels: Sequence[int]) -> np.ndarray:
        size = self._inputs.batch_size or len(seeds)
        batches = [self._batch(one[self.outputs[0]], size) for one in self._calls(seeds, labels)]
        return np.concatenate(batches)[: len(seeds)]

    def _calls(self, seeds: Sequence[int], labels: Sequence[int]) -> Iterator[Arrays]:
        feed = self._inputs.filled(seeds, labels)
        size = self._inputs.batch_size or len(seeds)  # a fixed batch is filled up with repeats
        for rows in np.arange(-(-len(seeds) // size) * size).reshape(-1, size) % len(seeds):
            yield self._runtime({name: feed[name][rows] for name in feed})

    def _batch(self, output: np.ndarray, size: int) -> np.ndarray:
        images = outputs.as_images(output)
        if images is None or len(images) != size:
            raise BrokenModel(f"{self._path} gives {list(output.shape)}, not images [n, H, W, C].")
        if not np.isfinite(images).all():
            raise NotFinite(self._path)
        return images if images.dtype == np.uint8 else images.astype(np.float32)
