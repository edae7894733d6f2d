"""Draws uint8 images from a model: one of ours, or a generator trained anywhere."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import yaml

from components.generator import output_range
from components.generator.runtimes import Arrays, BrokenModel, Input, NotFinite, Onnx, SavedModel
from components.ingest import background
from components.ingest.values import Range
from components.io import model_files, model_folder, storage
from trainer.common.description import Labels
from trainer.common.errors import InputError
from trainer.common.pictures import ImageShape

__all__ = ["BrokenModel", "Generator", "NotFinite", "Reading"]

_PROBED = 16  # images
_ELSE = "For any other model, write its samples to a folder and name that."
_CLASS_NAME = re.compile(r"label|class|(?<![a-z])cond|one.?hot|^[cy](:0)?$", re.I)
_CHANNELS = (1, 3, 4)
_LONGEST = 8  # times its other side; feature maps and style vectors are longer
_KEYS = ("labels", "classes", "class_names", "names")


def _width(one: Input) -> int | None:
    """Values for each image. None if that is free."""
    sizes = one.shape[1:]
    return None if None in sizes else math.prod(filter(None, sizes))


def _class_input(inputs: Mapping[str, Input]) -> str | None:
    """Of two: the one named so, or else an integer or a narrower vector beside the latents."""
    if len(inputs) != 2:
        return None
    if len(named := [name for name in inputs if _CLASS_NAME.search(name)]) == 1:
        return named[0]
    (name, own), (_, other) = sorted(inputs.items(), key=lambda one: _width(one[1]) or 0)
    width = _width(own) or 0
    # A lone float with no such name may as well be a truncation.
    is_class = own.dtype.kind in "iu" or width > 1
    return name if is_class and other.dtype.kind == "f" and width < (_width(other) or 0) else None


class Inputs:
    """Works out which of a model's inputs takes the seed or latent vector, and which the class."""

    def __init__(self, path: str, inputs: Mapping[str, Input]) -> None:
        self._all = inputs
        # An unconditional StyleGAN still takes labels, of no width.
        self._empty = [name for name, one in inputs.items() if 0 in one.shape[1:]]
        rest = {name: one for name, one in inputs.items() if name not in self._empty}
        self.label = _class_input(rest)
        if len(noise := [name for name in rest if name != self.label]) != 1:
            raise BrokenModel(
                f"{path} takes {' and '.join(inputs) or 'nothing'}, and must take a seed or a "
                f"latent vector, and at most a class beside it, named 'label'. {_ELSE}"
            )
        self._noise = noise[0]
        dtype, shape = inputs[self._noise]
        takes_latents = dtype.kind == "f" and len(shape) > 1 and all(shape[1:])
        if not (takes_latents or (dtype.kind in "iu" and shape and set(shape[1:]) <= {1, None})):
            raise BrokenModel(
                f"{path} takes {dtype.name}{list(shape)}, which is neither seeds [n] nor latent "
                f"vectors [n, size]. {_ELSE}"
            )
        self.batch_size = shape[0]  # None where it is free
        width = _width(inputs[self.label]) if self.label else None
        self.one_hot = width if width and width > 1 else None  # or it takes a class's number

    def filled(self, seeds: Sequence[int], classes: Sequence[int]) -> dict[str, np.ndarray]:
        """Returns the arrays to feed the model for these seeds and classes."""
        values = {name: np.zeros(0) for name in self._empty}
        values[self._noise] = self._drawn(seeds)
        if self.label:
            values[self.label] = np.array(classes)
        if self.label and self.one_hot:
            values[self.label] = values[self.label][:, None] == np.arange(self.one_hot)
        return {name: _shaped(some, self._all[name], len(seeds)) for name, some in values.items()}

    def _drawn(self, seeds: Sequence[int]) -> np.ndarray:
        dtype, (_, *shape) = self._all[self._noise]
        if dtype.kind in "iu":
            return np.array(seeds, np.int64)
        size = [side or 1 for side in shape]
        return np.stack([np.random.default_rng(seed % 2**64).normal(size=size) for seed in seeds])


def _shaped(values: np.ndarray, wanted: Input, count: int) -> np.ndarray:
    sides = [1 if side is None else side for side in wanted.shape[1:]]
    return values.reshape(count, *sides).astype(wanted.dtype)


class Reading(NamedTuple):
    """The way to call a model that was trained elsewhere, and to read its output."""

    signature: str = "auto"
    range: Range | None = None  # without one, it is guessed from the output alone
    classes: tuple[str, ...] = ()  # in the order of their numbers, unless it names its own
    ground: str = background.USUAL  # the background that RGBA output is laid on
    renamed: tuple[tuple[str, str], ...] = ()  # its own name for a class, and the data's


class Generator:
    """Loads a SavedModel or an ONNX file, and draws images from it.

    The model takes an integer seed or one float latent vector per image, and maybe a class.
    """

    def __init__(self, path: str, reading: Reading = Reading()) -> None:  # noqa: B008
        self._path, self._ground = path, reading.ground
        try:
            model_files.refuse_unexported(path)
            own = Labels.from_description(model_folder.read(path, model_folder.DESCRIPTION))
        except (InputError, ValueError, KeyError, TypeError) as error:
            reason = f"{path}: its {model_folder.DESCRIPTION} is damaged."
            raise BrokenModel(str(error) if isinstance(error, InputError) else reason) from error
        self._runtime = (
            Onnx(path) if model_files.is_onnx(path) else SavedModel(path, reading.signature)
        )
        self._inputs = Inputs(path, self._runtime.inputs)
        self.class_input = self._inputs.label
        if self.class_input and isinstance(self._runtime, Onnx):
            own = _onnx_labels(path, self._runtime.metadata)
        renamed = dict(reading.renamed)
        own = Labels([renamed.get(name, name) for name in own.names], own.reserved)
        self.names_its_classes = bool(own.names)
        self.classes = own if own.names or not self.class_input else Labels(reading.classes)
        self.labels = self.classes.listed

        seeds = range(_PROBED)
        numbers = [self.classes.for_seed(seed) if own.names else 0 for seed in seeds]
        first = next(self._calls(seeds, numbers))
        self.outputs = _ranked_outputs(first)  # that could be images; the first is the one drawn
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
        """Returns one image for each seed, as uint8 [n, H, W, C].

        Without `labels`, a conditional model takes them from the seeds.
        """
        return output_range.as_shown(self.values(seeds, labels), self._range, self._ground)

    def values(self, seeds: Sequence[int], labels: Sequence[int] | None = None) -> np.ndarray:
        """Returns the raw output [n, H, W, C], in the model's own range and with any alpha."""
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
        images = _as_images(output)
        if images is None or len(images) != size:
            raise BrokenModel(f"{self._path} gives {list(output.shape)}, not images [n, H, W, C].")
        if not np.isfinite(images).all():
            raise NotFinite(self._path)
        return images if images.dtype == np.uint8 else images.astype(np.float32)


def _as_images(output: np.ndarray) -> np.ndarray | None:
    """[n, H, W, C], from channels first, last or absent."""
    output = output[..., None] if output.ndim == 3 else output
    if output.ndim != 4:
        return None
    if output.shape[1] in _CHANNELS and output.shape[3] > max(3, output.shape[1]):
        return output.transpose(0, 2, 3, 1)
    return output if output.shape[3] in _CHANNELS else None


def _ranked_outputs(outputs: Mapping[str, np.ndarray]) -> list[str]:
    """Those that could be images, the largest first. The smaller ones only serve training."""
    ranks = {}
    for name, output in outputs.items():
        if (images := _as_images(output)) is not None:
            _, height, width, channels = images.shape
            is_picture = max(height, width) <= _LONGEST * min(height, width)
            ranks[name] = is_picture, output.ndim, height * width, name == "image", channels
    return sorted(ranks, key=ranks.__getitem__, reverse=True)


def _onnx_labels(path: str, metadata: Mapping[str, str]) -> Labels:
    """None at all if it names none."""
    where = f"{path}.json" if storage.is_file(f"{path}.json") else path
    try:
        fields = metadata if where == path else dict(storage.read_json(where))
        names: object = next((fields[key] for key in _KEYS if key in fields), [])
        # Metadata is text, and YAML reads both JSON's lists and Python's.
        names = yaml.safe_load(names) if isinstance(names, str) else names
        if isinstance(names, dict):
            names = [names[key] for key in sorted(names, key=int)]
    except (ValueError, TypeError, yaml.YAMLError):
        names = None
    if not isinstance(names, list):
        raise BrokenModel(f'{where}: its classes cannot be read. List them as ["cat", "dog"].')
    reserved = {number for number, name in enumerate(names) if name is None}
    return Labels([str(name) for name in names], reserved)
