"""Which images a request stands for, and each one's row in the manifest. Nothing is held."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pipeline.sampling import class_names
from pipeline.sampling.request import Request
from trainer.errors import InputError
from trainer.labels import Labels


class Row(NamedTuple):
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

    def rows(self) -> Iterator[Row]:
        """In the order in which the images are drawn."""
        frames = self.request.frames
        for seed in self.seeds:
            label = "" if (number := self.label_of(seed)) is None else self.classes[number]
            if frames:
                ends = {0: str(seed), frames - 1: str(seed + 1)}
                for frame in range(frames):
                    yield Row(
                        f"{seed:06d}-{frame:03d}.png", label, ends.get(frame, ""), self.version
                    )
            else:
                folder = f"{label}/" if self.request.per_class else ""
                yield Row(f"{folder}{seed:06d}.png", label, str(seed), self.version)
