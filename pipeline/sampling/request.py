"""What `wgan sample` is asked for, checked before TensorFlow is loaded."""

import math
import os
from dataclasses import dataclass

from components import model_folder
from pipeline.local import preflight, served
from trainer.errors import InputError

_MAX_HELD_PIXELS = 64_000_000


@dataclass(frozen=True)
class Request:
    out: str | None  # None keeps the images in memory
    seed_count: int | None = None
    first_seed: int = 0
    label: str | None = None  # a class's name, or else its number
    frames: int | None = None  # of an interpolation from each seed to the next, ends included

    @property
    def seeds(self) -> range:
        count = self.seed_count or (8 if self.frames else 64)
        return range(self.first_seed, self.first_seed + count)

    @property
    def folder(self) -> str | None:
        """Where each image gets a file. Without one, they are all held at once."""
        return None if not self.out or self.out.lower().endswith(".png") else self.out

    @property
    def count(self) -> int:
        return len(self.seeds) * (self.frames or 1)

    def label_number(self, model: str) -> int | None:
        if self.label is None:
            return None
        return served.label_number(model_folder.labels(model), self.label)

    def check(self, model: str) -> None:
        self.label_number(model)
        if self.out == "":
            raise InputError("--out is empty. Name a folder, or a file that ends in .png.")
        if self.out:
            preflight.require_writable(self.folder or os.path.dirname(self.out), "--out")
        shape = model_folder.read(model, model_folder.DESCRIPTION).get("image_shape", [1, 1])
        most = _MAX_HELD_PIXELS // math.prod(shape[:2])
        if not self.folder and self.count > most:
            holder, option = ("grid", "--out") if self.out else ("array", "out")
            raise InputError(
                f"One {holder} holds at most {most:,} of these images. Name a folder in {option}."
            )
