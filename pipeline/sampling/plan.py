"""What `wgan sample` is asked for, and the images that this stands for. No image is held."""

import functools
import math
import os
import re
import shutil
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from components.ingest.sources.base import is_litter
from components.io import storage
from pipeline import preflight
from trainer.common.description import Labels
from trainer.common.errors import InputError

_MAX_HELD_PIXELS = 64_000_000
_MAX_IMAGES = 10_000_000  # of one call, whose manifest is held in memory
_LEAST_BEST = 0.01
_BLOCK_BYTES = 4096  # the least that a file takes
_NO_LABEL = "(none)"  # of the images that had no class
_LONGEST_NAME = 200  # bytes; file systems stop at 255
# What some file system refuses, `;` at which some spreadsheets split, and the escape itself.
_NEVER = set('/\\:*?"<>|;%')
_NOT_FIRST = set("=+-@.")  # a formula, an option or a hidden folder
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|manifest\.csv", re.I)


@dataclass(frozen=True)
class Request:
    """Holds the options of `wgan sample`, and refuses those that do not go together."""

    out: str | None  # None keeps the images in memory
    seed_count: int | None = None
    first_seed: int = 0
    label: str | None = None  # a class's name, or else its number
    frames: int | None = None  # of an interpolation from each seed to the next, ends included
    per_class: Mapping[str | None, int] = field(default_factory=dict)  # None is for all the rest
    best: float | None = None  # the share to keep, of what is drawn
    like: str | None = None  # images to resemble; `seed_count` is then for each of them

    def __post_init__(self) -> None:
        if self.like == "":
            raise InputError("--like is empty. Name an image, or a folder of them.")
        if self.like and (self.per_class or self.frames or self.best):
            raise InputError("--like goes with none of --per-class, --interpolate and --best.")
        if self.per_class and (self.seed_count or self.frames):
            raise InputError(
                "--per-class sets the count, and goes with neither -n nor --interpolate."
            )
        if self.label is not None and self.per_class.keys() - {None}:
            raise InputError("--per-class LABEL=N names the class, and does not go with --label.")
        if self.best is not None and not _LEAST_BEST <= self.best <= 1:
            raise InputError(f"--best is {self.best:g}, but should be from {_LEAST_BEST} to 1.")
        if self.best and self.frames:
            raise InputError("--best chooses among seeds, and does not go with --interpolate.")
        _require_few_enough(self.seed_count or sum(self.per_class.values()))
        if self.out == "":
            raise InputError("--out is empty. Name a folder, or a file that ends in .png.")

    @property
    def seeds_each(self) -> int:
        """Returns how many seeds to draw in all, or with `like` for each given image."""
        return self.seed_count or (8 if self.frames or self.like else 64)

    @property
    def folder(self) -> str | None:
        """Returns the folder in which each image gets a file, or None for a grid or an array."""
        return None if not self.out or self.out.lower().endswith(".png") else self.out

    def require_room(self, count: int, image_shape: Sequence[int]) -> None:
        if self.out:
            preflight.require_writable(self.folder or os.path.dirname(self.out), "--out")
        _require_few_enough(math.ceil(count / (self.best or 1)))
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
    """Describes one image in a folder's `manifest.csv`."""

    path: str
    label: str
    seed: str  # empty for a frame between two seeds
    version: str
    confidence: str = ""  # that it is of its class
    source: str = ""  # the given image that it resembles


class Source(NamedTuple):
    """Names an image that `--like` was given, and its class's number."""

    name: str
    label: int | None


@dataclass(frozen=True)
class Plan:
    """Lists the seeds and the classes of the images that a request stands for."""

    request: Request
    version: str
    labels: Labels
    classes: list[str]  # the labels, as folders' names
    seeds: np.ndarray  # rising
    only_label: int | None
    confidences: np.ndarray | None = None  # of each seed's image
    sources: Sequence[Source] = ()  # each has a run of seeds, in this order

    @classmethod
    def from_request(cls, request: Request, labels: Labels, version: str) -> "Plan":
        label = None if request.label is None else labels.number(request.label)
        first, count = request.first_seed, request.seeds_each
        seeds = first + np.arange(count)
        if request.per_class:
            counts, turn = _counts(request, labels, label), len(labels.offered)
            # Each class has the seeds that it has in a set of all the classes.
            starts = (first + (place - first) % turn for place in range(turn))
            each = (start + turn * np.arange(n) for start, n in zip(starts, counts, strict=True))
            seeds = np.sort(np.concatenate(list(each)))
        return cls(request, version, labels, folder_names(labels.names), seeds, label)

    def by_class(self) -> Iterator[tuple[int, np.ndarray, int]]:
        """Yields each class's number, its seeds, and the step from one seed to the next."""
        numbers = np.array([self.label_of(seed) for seed in self.seeds.tolist()])
        takes_turns = self.only_label is None or self.request.per_class
        for number in np.unique(numbers).tolist():
            yield (
                number,
                self.seeds[numbers == number],
                len(self.labels.offered) if takes_turns else 1,
            )

    def with_scores(self, seeds: np.ndarray, confidences: np.ndarray) -> "Plan":
        order = np.argsort(seeds)
        return replace(self, seeds=seeds[order], confidences=confidences[order])

    def with_sources(self, sources: Sequence[Source]) -> "Plan":
        _require_few_enough(count := len(sources) * self.request.seeds_each)
        return replace(self, seeds=self.request.first_seed + np.arange(count), sources=sources)

    def source_of(self, seed: int) -> int:
        """Returns the place in `sources` of the image that this seed's image resembles."""
        return (seed - self.request.first_seed) // self.request.seeds_each

    def draws(self, path: str) -> bool:
        """Returns whether the plan draws the sample at that path, to keep or to reject."""
        folder, _, name = path.rpartition("/")
        seed = re.match(r"-?\d+", name)
        return bool(seed and int(seed[0]) in self._drawn.get(folder, ()))

    @functools.cached_property
    def _drawn(self) -> dict[str, range]:
        """The span of seeds in each folder."""
        first, share = self.request.first_seed, self.request.best or 1
        if not self.classes:
            return {"": range(first, first + len(self.seeds))}
        ends: dict[str, int] = {}
        for number, seeds, step in self.by_class():
            folder = self.classes[number] if self.request.per_class else ""
            end = first + step * math.ceil(round(len(seeds) / share, 6))
            ends[folder] = max(end, ends.get(folder, end))
        if not (self.request.per_class or self.request.best):
            ends[""] = first + len(self.seeds)
        return {folder: range(first, end) for folder, end in ends.items()}

    @property
    def count(self) -> int:
        return len(self.seeds) * (self.request.frames or 1)

    def label_of(self, seed: int) -> int | None:
        if self.sources:
            return self.sources[self.source_of(seed)].label
        if self.only_label is None and self.classes:
            return self.labels.for_seed(seed)
        return self.only_label

    def rows(self) -> Iterator[ManifestRow]:
        """Yields each image's manifest row, in the order in which the images are drawn."""
        frames = self.request.frames
        for place, seed in enumerate(map(int, self.seeds)):
            label = "" if (number := self.label_of(seed)) is None else self.classes[number]
            if frames:
                ends = {0: str(seed), frames - 1: str(seed + 1)}
                for frame in range(frames):
                    yield ManifestRow(
                        f"{seed:06d}-{frame:03d}.png", label, ends.get(frame, ""), self.version
                    )
            else:
                folder = f"{label}/" if self.request.per_class else ""
                sure = "" if self.confidences is None else f"{self.confidences[place]:.3f}"
                name = self.sources[self.source_of(seed)].name if self.sources else ""
                source = "/".join(part and _escaped(part) for part in name.split("/"))
                path = f"{folder}{seed:06d}.png"
                yield ManifestRow(path, label, str(seed), self.version, sure, source)


def _counts(request: Request, labels: Labels, only_label: int | None) -> list[int]:
    """For each class that is offered."""
    if not labels.offered:
        raise InputError("This model has no classes. Train with train.conditional=true.")
    named = {labels.number(name): n for name, n in request.per_class.items() if name is not None}
    rest = request.per_class.get(None, 0)
    counts = [named.get(one, rest) * (only_label in (None, one)) for one in labels.offered]
    _require_few_enough(sum(counts))
    if not any(counts):
        raise InputError("--per-class asks for no images. Give some class a count above 0.")
    return counts


def folder_names(labels: Sequence[str]) -> list[str]:
    """Returns a safe folder name for each label, which is also its cell in the manifest.

    The names differ even where case does not count, and none depends on the labels after it.
    """
    names, taken = [], set()
    for number, label in enumerate(labels):
        name = _escaped(label)
        if len(name.encode()) > _LONGEST_NAME:
            name = f"{name.encode()[:_LONGEST_NAME].decode(errors='ignore')}~{number}"
        while name.casefold() in taken:
            name += f"~{number}"
        taken.add(name.casefold())
        names.append(name)
    return names


def _escaped(label: str) -> str:
    """As in a URL, so that `urllib.parse.unquote` gives the label back."""
    label = unicodedata.normalize("NFC", label)
    if not label or re.fullmatch(r"[+-][0-9]+", label):
        return label or _NO_LABEL
    is_reserved = bool(_RESERVED.fullmatch(label)) or is_litter(label)

    def is_unsafe(place: int, character: str) -> bool:
        plain = unicodedata.normalize("NFKC", character)[0]  # a full-width = starts a formula too
        if place == 0 and (is_reserved or plain in _NOT_FIRST | {" "}):
            return True
        if place == len(label) - 1 and character in ". ":  # Windows drops these
            return True
        return character in _NEVER or not character.isprintable()

    return "".join(
        _percent(character) if is_unsafe(place, character) else character
        for place, character in enumerate(label)
    )


def _percent(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode(errors="surrogatepass"))
