"""Adds images to a folder of samples, whose manifest stays true of each file through a kill."""

import contextlib
import fcntl
import itertools
import os
import posixpath
import re
from collections.abc import Iterable, Iterator

from components import deletion, storage
from components.ingest.sources.base import has_image_suffix, is_litter
from pipeline.sampling import manifest
from pipeline.sampling.plan import Plan, Row
from trainer.errors import InputError


class SampleFolder:
    """What a plan would do to a folder. Making one changes nothing, and refuses what it must."""

    def __init__(self, path: str, plan: Plan) -> None:
        self._path, self._plan = path, plan
        images = {n for n in storage.names_under(path) if has_image_suffix(n) and not is_litter(n)}
        self._kept = {row.path: row for row in manifest.read(path) if row.path in images}
        self._unlisted = images - self._kept.keys()
        self._require_one_layout()
        self._replaced: list[Row] = []
        for row in plan.rows() if self._kept else ():
            if (before := self._kept.pop(row.path, row)) != row:
                self._replaced.append(before)

    def warnings(self) -> list[str]:
        found = []
        if self._replaced:
            found.append(
                f"{len(self._replaced):,} images in {self._path} were of another version or "
                f"label, such as {self._replaced[0].path}, and are replaced."
            )
        if others := {row.version for row in self._kept.values()} - {self._plan.version}:
            found.append(
                f"{self._path} also holds images of version {', '.join(sorted(others))}. Its "
                "manifest says which."
            )
        if self._unlisted:
            overwritten = sum(row.path in self._unlisted for row in self._plan.rows())
            found.append(
                f"{self._path} held {len(self._unlisted):,} images that no manifest lists, such as "
                f"{min(self._unlisted)}. {overwritten:,} of them are overwritten, and any others "
                "stay unlisted."
            )
        return found

    def fill(self, pngs: Iterable[bytes]) -> None:
        """A row is written before its file, so after a kill some rows may have no file yet."""
        for row in self._replaced:
            name = re.escape(posixpath.basename(row.path))  # the manifest is the proof
            deletion.remove(deletion.by_name(storage.join(self._path, row.path), name))
        self._list(row for row in self._plan.rows() if row.path not in self._unlisted)
        try:
            for row, png in zip(self._plan.rows(), pngs, strict=True):
                storage.write(storage.join(self._path, row.path), png)
        except BaseException:
            with contextlib.suppress(OSError):  # the first error is the one to report
                there = set(storage.names_under(self._path)) - self._unlisted
                self._list(row for row in self._plan.rows() if row.path in there)
            raise
        if self._unlisted:
            self._list(self._plan.rows())

    def _list(self, new: Iterable[Row]) -> None:
        manifest.write(self._path, itertools.chain(self._kept.values(), new))

    def _require_one_layout(self) -> None:
        """Readers take a class folder's every image, and disagree about images beside them."""
        in_classes = bool(self._plan.request.per_class)
        if in_classes and self._unlisted:
            raise InputError(
                f"--out {self._path} holds images that no manifest lists, such as "
                f"{min(self._unlisted)}, which would be read as part of the set. Name another "
                "folder."
            )
        if any(("/" in path) != in_classes for path in self._kept):
            holds = "samples outside class folders" if in_classes else "class folders (--per-class)"
            raise InputError(f"--out {self._path} already holds {holds}. Name another folder.")


@contextlib.contextmanager
def turn(path: str) -> Iterator[None]:
    """Calls on one local folder take turns. The lock is on the folder, so it leaves no file."""
    if storage.is_remote(path):
        yield
        return
    os.makedirs(path, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
