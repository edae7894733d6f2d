"""What `wgan sample` is asked for, checked before TensorFlow is loaded."""

import math
import os
from dataclasses import dataclass

from components import model_folder
from pipeline.local import preflight
from trainer.errors import InputError

_MAX_GRID_PIXELS = 64_000_000


@dataclass(frozen=True)
class Request:
    out: str
    seeds: range
    label: int | None
    frames: int | None = None  # of an interpolation from each seed to the next, ends included

    @property
    def is_grid(self) -> bool:
        return self.out.lower().endswith(".png")

    @property
    def count(self) -> int:
        return len(self.seeds) * (self.frames or 1)

    def check(self, model: str) -> None:
        preflight.require_writable(os.path.dirname(self.out) if self.is_grid else self.out, "--out")
        shape = model_folder.read(model, model_folder.DESCRIPTION).get("image_shape", [1, 1])
        most = _MAX_GRID_PIXELS // math.prod(shape[:2])
        if self.is_grid and self.count > most:
            raise InputError(
                f"One grid holds at most {most:,} of these images. Name a folder in --out."
            )
