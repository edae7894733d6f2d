"""What `wgan sample` is asked for, and the images that this stands for. Nothing is held."""

import math
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from components.io import storage
from pipeline import preflight
from pipeline.commands.sample import class_names
from trainer.common.description import Labels
from trainer.common.errors import InputError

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


class ManifestRow(NamedTuple):
    path: str
    label: str
    seed: str  # empty for a frame between two seeds
    version: str


@dataclass(frozen=True)
class Plan:
    request: Request
    version: str
    labels: Labels
    classes: list[str]  # the labels, as folders' names
    seeds: range
    only_label: int | None

    @classmethod
    def of(cls, request: Request, labels: Labels, version: str) -> "Plan":
        label = None if request.label is None else labels.number(request.label)
        first, count = request.first_seed, request.seed_count or (8 if request.frames else 64)
        seeds = range(first, first + count)
        if request.per_class:
            if not (offered := labels.offered):
                raise InputError("This model has no classes. Train with train.conditional=true.")
            seeds = range(first, first + request.per_class * len(offered))
            if label is not None:  # the seeds that this class has in the whole set
                seeds = seeds[(offered.index(label) - first) % len(offered) :: len(offered)]
        return cls(request, version, labels, class_names.of(labels.names), seeds, label)

    @property
    def count(self) -> int:
        return len(self.seeds) * (self.request.frames or 1)

    def label_of(self, seed: int) -> int | None:
        if self.only_label is None and self.classes:
            return self.labels.for_seed(seed)
        return self.only_label

    def rows(self) -> Iterator[ManifestRow]:
        """In the order in which the images are drawn."""
        frames = self.request.frames
        for seed in self.seeds:
            label = "" if (number := self.label_of(seed)) is None else self.classes[number]
            if frames:
                ends = {0: str(seed), frames - 1: str(seed + 1)}
                for frame in range(frames):
                    yield ManifestRow(
                        f"{seed:06d}-{frame:03d}.png", label, ends.get(frame, ""), self.version
                    )
            else:
                folder = f"{label}/" if self.request.per_class else ""
                yield ManifestRow(f"{folder}{seed:06d}.png", label, str(seed), self.version)
