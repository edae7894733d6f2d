"""A folder of samples and its `manifest.csv`, which stays true of each file through a kill.

The manifest's header stands for its format. `confidence` is there only if some row has one.
"""

import contextlib
import csv
import fcntl
import io
import itertools
import os
import posixpath
import re
import uuid
from collections.abc import Iterable, Iterator

from components.ingest.sources.base import has_image_suffix, is_litter
from components.io import deletion, signed_png, storage
from pipeline.commands.sample.plan import ManifestRow, Plan
from trainer.common.errors import InputError
from trainer.common.signals import stop_requests

_STAGING = r"\.staging-[0-9a-f]{32}"  # hidden, and its files are not named as images are
MANIFEST = "manifest.csv"


class SampleFolder:
    """What a plan would do to a folder. Making one changes nothing, and refuses what it must."""

    def __init__(self, path: str, plan: Plan) -> None:
        self._path, self._plan = path, plan
        images = {n for n in storage.names_under(path) if has_image_suffix(n) and not is_litter(n)}
        self._kept = {row.path: row for row in read_manifest(path) if row.path in images}
        self._listed, self._unlisted = set(self._kept), images - self._kept.keys()
        self._require_one_layout()
        self._require_own_names()
        self._replaced: list[ManifestRow] = []
        for row in plan.rows() if self._kept else ():
            if (before := self._kept.pop(row.path, row))[:-1] != row[:-1]:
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
            found.append(
                f"{self._path} also holds {len(self._unlisted):,} images that no manifest lists, "
                f"such as {min(self._unlisted)}. They are left as they are."
            )
        return found

    def fill(self, pngs: Iterable[bytes]) -> None:
        for proof in deletion.newest_first(self._path, _STAGING, r"\d+"):  # of a killed call
            deletion.remove(proof)
        if self._listed:
            self._swap_in(pngs)
        else:
            self._write_in_place(pngs)

    def _write_in_place(self, pngs: Iterable[bytes]) -> None:
        """A row is written before its file, so after a kill some rows may have no file yet."""
        self._list(self._plan.rows())
        done = 0
        try:
            for row, png in zip(self._plan.rows(), pngs, strict=True):
                done += 1
                storage.write(storage.join(self._path, row.path), png)
        except BaseException:
            with contextlib.suppress(OSError):  # the first error is the one to report
                there = set(storage.names_under(self._path))
                begun = itertools.islice(self._plan.rows(), done)
                self._list(row for row in begun if row.path in there)
            raise

    def _swap_in(self, pngs: Iterable[bytes]) -> None:
        """The earlier set is not touched until the last new image is drawn."""
        with deletion.scratch(storage.join(self._path, f".staging-{uuid.uuid4().hex}")) as staging:
            for number, png in zip(range(self._plan.count), pngs, strict=True):
                storage.write(storage.join(staging, str(number)), png)
            self._require_own_names()  # again, since drawing may have taken hours
            with stop_requests():  # a stop would now cost more than going on
                for row in self._replaced:
                    name = re.escape(posixpath.basename(row.path))  # its signature is the proof
                    deletion.remove(deletion.by_name(storage.join(self._path, row.path), name))
                self._list(self._plan.rows())
                for number, row in enumerate(self._plan.rows()):
                    _move(storage.join(staging, str(number)), storage.join(self._path, row.path))

    def _require_own_names(self) -> None:
        """The manifest alone is no proof: someone may have put their own file in a listed place."""
        is_remote = storage.is_remote(self._path)
        objects = set(storage.names_under(self._path)) if is_remote else set()
        for row in self._plan.rows() if storage.children(self._path) else ():
            path = storage.join(self._path, row.path)
            is_taken = row.path in objects if is_remote else os.path.lexists(path)
            if is_taken and not (row.path in self._listed and signed_png.is_ours(path)):
                raise InputError(
                    f"--out {self._path}: {row.path} is not a sample that its manifest lists, or "
                    "has changed since, and would be lost. Name another folder, or move that file."
                )

    def _list(self, new: Iterable[ManifestRow]) -> None:
        kept = self._kept.values()
        is_scored = self._plan.confidences is not None or any(row.confidence for row in kept)
        write_manifest(self._path, itertools.chain(kept, new), is_scored)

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


def _move(source: str, target: str) -> None:
    if storage.is_remote(source):
        storage.copy(source, target)
    else:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.replace(source, target)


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


def read_manifest(folder: str) -> list[ManifestRow]:
    path = storage.join(folder, MANIFEST)
    if not storage.is_file(path):
        return []
    try:
        rows = csv.reader(io.StringIO(storage.read(path).decode("utf-8-sig"), newline=""))
        if tuple(next(rows, ())) in (ManifestRow._fields, ManifestRow._fields[:-1]):
            return [ManifestRow(*cells) for cells in rows if cells]
    except (ValueError, TypeError, csv.Error):
        pass
    raise InputError(
        f"{path} is not as `wgan sample` writes it, and would be lost. Move it, or name another "
        "folder in --out."
    )


def write_manifest(folder: str, rows: Iterable[ManifestRow], with_confidence: bool) -> None:
    columns = slice(None if with_confidence else -1)
    content = io.BytesIO()
    text = io.TextIOWrapper(content, "utf-8", newline="", write_through=True)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(ManifestRow._fields[columns])
    writer.writerows(row[columns] for row in rows)
    storage.write(storage.join(folder, MANIFEST), content.getvalue())
