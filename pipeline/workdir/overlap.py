"""Keeps the data, work, serving and output folders out of each other's way, before any work.

One may lie inside another. What is refused is a layout in which our files would be read as
data, or the data or an output would lie among the files that we prune.
"""

import contextlib
import fnmatch
import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from components.ingest.sources import files
from components.ingest.sources.base import is_excluded, is_litter
from components.ingest.sources.find import find
from components.io import model_folder, signed_png, storage
from pipeline.config import Config
from pipeline.workdir.layout import FOLDERS, MARKER, Workdir
from trainer.common.errors import InputError
from trainer.common.names import private

DataSection = Mapping[str, Any]  # of a config

_IN_SERVING = r"\d+|runs|withdrawn|rejected|staged|private|\..+"
_SERVING_FILES = (
    rf"\d+/({model_folder.FILES}|report\.html)"
    r"|(runs|withdrawn|rejected)/[\w-]+\.json|private/\w+\.npz|(staged/|\.).+"
)


def check(workdir: Workdir, config: Config, setting: str = "--workdir") -> None:
    """Raises InputError if the data, work and serving folders would get in each other's way.

    It also marks a folder of ours that lies inside the data, so that ingest passes over it.
    `setting` is the option that moves the work folder.
    """
    serving, shared = workdir.serving(config).path, Workdir(workdir.shared(config))
    owners = {shared: "--temp_location in beam.args"} | {workdir: setting}
    places = {one / name: option for one, option in owners.items() for name in FOLDERS}
    _require_apart(workdir, serving, places)
    marked = [
        owner
        for data in _sources([config.data.model_dump()])
        for owner in _check_data(data, [*reversed(owners)], serving, places, setting)
    ]
    for owner in marked:
        owner.mark()


def _sources(sections: Sequence[DataSection]) -> list["_Data"]:
    """The data, and the user's own test images."""
    return [
        _Data(path, one.get("exclude", ()))
        for one in sections
        for path in (one["path"], one.get("holdout"))
        if isinstance(path, str)
    ]


def _check_data(
    data: "_Data", owners: list[Workdir], serving: str, places: dict[str, str], setting: str
) -> list[Workdir]:
    """Returns the folders to mark."""
    marked = []
    for owner in [*owners, Workdir(serving)]:
        if data.reads(owner.path) and _real(owner.path) != data.root and _can_hide(owner, serving):
            marked.append(owner)
            data = _Data(data.path, data.exclude, [one.path for one in marked])
    if os.path.isfile(f"{data.root}/{MARKER}"):  # an earlier run's work folder
        earlier = filter(os.path.isdir, (f"{data.root}/{name}" for name in FOLDERS))
        places = dict.fromkeys(earlier, "") | places
    for place, option in places.items():
        if data.reads(place):
            other = f", or choose another folder with {option}" if option else ""
            raise InputError(
                f"The data {data.path} takes in {place}, where runs keep their own files, and "
                f"those would become training data. Give the images a folder of their own{other}."
            )
        if inner := next((folder for folder in data.folders if _within(folder, place)), None):
            raise InputError(
                f"The data {private(inner)} lies in {place}, where runs write and prune their own "
                f"files. Move the data, or choose another folder with {option or setting}."
            )
    if data.reads(serving) or any(_in_serving(folder, serving) for folder in data.folders):
        raise InputError(
            f"The data {data.path} and the serving folder {serving} overlap, so versions and "
            "images would be taken for each other. Set serving.path to a folder of its own."
        )
    return marked


def check_output(
    out: str,
    option: str,
    workdir: Workdir,
    serving: str,
    data: Sequence[DataSection],
    holds: Iterable[str] = (),
) -> None:
    """Raises InputError if an output would lie in the data, or among the files that runs prune.

    `out` is a file or folder of images that the user names, and `holds` its future subfolders.
    """
    sources = _sources(data)
    for path in (out, *(storage.join(out, name) for name in holds)):
        if _in_serving(path, serving) or any(_within(path, workdir / name) for name in FOLDERS):
            raise InputError(
                f"{option} {out}: runs write and prune their own files in {path}. "
                "Name another place."
            )
        if source := next((one for one in sources if one.includes(path)), None):
            raise InputError(
                f"{option} {out}: {path} is part of the data {source.path}, so what is written "
                "there would become training data. Name a place outside it, or add it to "
                "data.exclude."
            )


def check_file(out: str, workdir: Workdir, serving: str, data: Sequence[DataSection]) -> None:
    """Raises InputError if `out` would replace a file of the data, or lie where runs prune.

    It is for an `--out` that is no image, and so may be added to the data's folder.
    """
    check_output(out, "--out", workdir, serving, [])
    for one in _sources(data) if storage.is_file(out) else ():
        if one.includes(out):
            raise InputError(
                f"--out {out} is part of the data {one.path}, and would be lost. Name another file."
            )


def check_export(folder: str, workdir: Workdir, config: Config) -> None:
    """Raises InputError if `--export` would write into the data, or over someone else's PNGs.

    The files' names are known only once the data is read, so any foreign PNG is in the way.
    """
    serving, classes = workdir.serving(config).path, storage.children(config.data.path)
    check_output(folder, "--export", workdir, serving, [config.data.model_dump()], classes)
    for path in _pngs_under(folder):
        if not signed_png.is_ours(path):
            raise InputError(
                f"--export {folder} holds {path}, which wgan did not write or has changed since, "
                "and which could be lost. Name a new folder."
            )


def _pngs_under(folder: str) -> Iterator[str]:
    """Also behind links, as a write would go."""
    if storage.is_remote(folder):
        yield from (file.path for file in storage.files_under(folder) if file.path.endswith(".png"))
        return
    seen = {_real(folder)}
    for top, inner, names in os.walk(folder, followlinks=True):
        inner[:] = [name for name in inner if _real(storage.join(top, name)) not in seen]
        seen.update(_real(storage.join(top, name)) for name in inner)
        yield from (storage.join(top, name) for name in names if name.lower().endswith(".png"))


def _require_apart(workdir: Workdir, serving: str, places: dict[str, str]) -> None:
    places = {place: option for place, option in places.items() if place != workdir / "serving"}
    for place, option in places.items():
        is_same = _real(serving) == _real(workdir.path)
        if is_same or _within(serving, place) or _in_serving(place, serving):
            raise InputError(
                f"The serving folder {serving} and the work files in {os.path.dirname(place)} "
                f"would be mixed up. Change serving.path, or choose another folder with {option}."
            )


def _can_hide(folder: Workdir, serving: str) -> bool:
    """Whether ingest can pass over it without missing a file of the user's."""
    if storage.is_remote(folder.path):
        return False
    names = storage.names_under(folder.path)
    if folder.path == serving:
        return all(re.fullmatch(_SERVING_FILES, name) for name in names)
    return folder.is_ours or all(map(is_litter, names))


class _Data:
    """Where ingest looks, through links too."""

    def __init__(self, path: str, exclude: Sequence[str], hidden: Sequence[str] = ()) -> None:
        self.exclude = exclude
        self.path, self._hidden = path, {_real(folder) for folder in hidden}
        root, self._pattern = files.split_pattern(path)
        self.root = _real(root)
        self.folders: dict[str, list[str]] = {self.root: []}  # with each one's name in the data
        self._linked_files: list[str] = []
        if os.path.isdir(self.root):
            self._follow_links()

    def reads(self, path: str) -> bool:
        for folder, name in self.folders.items():
            if _within(path, folder):
                inner = [
                    piece for piece in storage.relative(_real(path), folder).split("/") if piece
                ]
                between = (storage.join(folder, *inner[:n]) for n in range(1, len(inner) + 1))
                if self._may_take(name + inner) and not any(map(self._skips, between)):
                    return True
        return False

    def includes(self, path: str) -> bool:
        """Whether an image there is, or would be, read."""
        return self.reads(path) or _real(path) in self._elsewhere

    @functools.cached_property
    def _elsewhere(self) -> set[str]:
        """The files that links lead to, and those that a manifest lists, with their folders."""
        listed = set()
        with contextlib.suppress(InputError):
            parts = find(self.path).parts if os.path.isfile(self.path) else []
            listed = {entry.path for part in parts for entry in getattr(part, "entries", ())}
        return set(map(_real, {*self._linked_files, *listed, *map(os.path.dirname, listed)}))

    def _skips(self, folder: str) -> bool:
        is_marked = folder in self._hidden or os.path.exists(f"{folder}/{MARKER}")
        return is_marked or is_litter(os.path.basename(folder))

    def _follow_links(self) -> None:
        waiting = list(self.folders.items())
        while waiting:
            folder, name = waiting.pop()
            with contextlib.suppress(OSError):  # ingest reports a folder that it cannot list
                for child in list(os.scandir(folder)):
                    if child.is_symlink() and child.is_file():
                        self._linked_files.append(child.path)
                    if child.is_file() or not self._may_take([*name, child.name]):
                        continue
                    real = _real(child.path)
                    if not (real in self.folders or is_litter(child.name) or self._skips(real)):
                        waiting.append((real, [*name, child.name]))
                        if child.is_symlink():
                            self.folders[real] = [*name, child.name]

    def _may_take(self, name: list[str]) -> bool:
        """Whether the path's pattern and `data.exclude` leave in that name, or something in it."""
        for piece, wanted in zip(name, self._pattern, strict=False):
            if wanted == "**":
                break
            if not fnmatch.fnmatchcase(piece, wanted):
                return False
        return not is_excluded("/".join(name), self.exclude)


def _real(path: str) -> str:
    return path.rstrip("/") if storage.is_remote(path) else os.path.realpath(path)


def _within(path: str, folder: str) -> bool:
    return f"{_real(path)}/".startswith(f"{_real(folder).rstrip('/')}/")


def _in_serving(path: str, serving: str) -> bool:
    """The serving folder itself, or a place in it that it gives a meaning to."""
    first = storage.relative(_real(path), _real(serving)).split("/")[0]
    return _within(path, serving) and re.fullmatch(f"|{_IN_SERVING}", first) is not None
