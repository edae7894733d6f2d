"""Tells which of a model's inputs take the noise and the class, and fills them."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from components.generator.runtimes import BrokenModel, Input

_ELSE = "For any other model, write its samples to a folder and name that."
_CLASS_NAME = re.compile(r"label|class|(?<![a-z])cond|one.?hot|^[cy](:0)?$", re.I)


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
