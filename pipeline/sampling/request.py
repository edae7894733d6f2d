"""What `wgan sample` is asked for, checked before TensorFlow is loaded."""

import math
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from components import storage
from pipeline.local import preflight
from trainer.errors import InputError

_MAX_HELD_PIXELS = 64_000_000
_MAX_IMAGES = 10_000_000  # of one call, whose manifest is held in memory
_BLOCK_BYTES = 4096  # the least that a file takes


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
        _require_few_enough(self.seed_count or self.per_class or 0)
        if self.out == "":
            raise InputError("--out is empty. Name a folder, or a file that ends in .png.")

    @property
    def folder(self) -> str | None:
        """Where each image gets a file. Without one, they are all held at once."""
        return None if not self.out or self.out.lower().endswith(".png") else self.out

    def require_room(self, count: int, image_shape: Sequence[int]) -> None:
        if self.out:
            preflight.require_writable(self.folder or os.path.dirname(self.out), "--out")
        _require_few_enough(count)
        if self.folder and not storage.is_remote(self.folder):
            free = shutil.disk_usage(preflight.nearest_existing(self.folder)).free
            if count * _BLOCK_BYTES > free:
                raise InputError(
                    f"--out {self.out}: {count:,} images need at least "
                    f"{count * _BLOCK_BYTES / 1e6:,.0f} MB, and its disk has {free / 1e6:,.0f} MB "
                    "free. Ask for fewer, or name another place."
                )
        most = _MAX_HELD_PIXELS // math.prod(image_shape[:2])
        if not self.folder and count > most:
            holder, option = ("grid", "--out") if self.out else ("array", "out")
            raise InputError(
                f"One {holder} holds at most {most:,} of these images. Name a folder in {option}."
            )


def _require_few_enough(count: int) -> None:
    if count > _MAX_IMAGES:
        raise InputError(
            f"One call draws at most {_MAX_IMAGES:,} images. Lower -n or --per-class, and go on "
            "from a later --seed in another call."
        )
