"""What `wgan sample` is asked for, checked before TensorFlow is loaded."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.local import preflight
from trainer.errors import InputError

_MAX_HELD_PIXELS = 64_000_000


@dataclass(frozen=True)
class Request:
    out: str | None  # None keeps the images in memory
    seed_count: int | None = None
    first_seed: int = 0
    label: str | None = None  # a class's name, or else its number
    frames: int | None = None  # of an interpolation from each seed to the next, ends included
    per_class: int | None = None

    def __post_init__(self) -> None:
        if self.per_class and (self.seed_count or self.frames):
            raise InputError(
                "--per-class sets the count, and goes with neither -n nor --interpolate."
            )
        if self.out == "":
            raise InputError("--out is empty. Name a folder, or a file that ends in .png.")

    @property
    def folder(self) -> str | None:
        """Where each image gets a file. Without one, they are all held at once."""
        return None if not self.out or self.out.lower().endswith(".png") else self.out

    def require_room(self, count: int, image_shape: Sequence[int]) -> None:
        if self.out:
            preflight.require_writable(self.folder or os.path.dirname(self.out), "--out")
        most = _MAX_HELD_PIXELS // math.prod(image_shape[:2])
        if not self.folder and count > most:
            holder, option = ("grid", "--out") if self.out else ("array", "out")
            raise InputError(
                f"One {holder} holds at most {most:,} of these images. Name a folder in {option}."
            )
