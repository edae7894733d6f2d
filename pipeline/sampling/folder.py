"""A folder of samples, which is one set, and its `manifest.csv`.

While files come or go, they are listed in a second manifest. One that a kill leaves behind marks
half a set, and tells the next call what to remove. A manifest's header stands for its format, and
its optional columns end with the last that some row needs.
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

from components.ingest.sources.base import UNFINISHED_SET, has_image_suffix, is_litter
from components.io import deletion, signed_png, storage
from pipeline.sampling.plan import ManifestRow, Plan
from trainer.common.errors import InputError
from trainer.common.signals import stop_requests

_STAGING = r"\.staging-[0-9a-f]{32}"  # hidden, and its files are not named as images are
MANIFEST = "manifest.csv"
_HEADERS = [ManifestRow._fields[:count] for count in (4, 5, 6)]


class SampleFolder:
    """Writes a plan's images into a folder, beside or in place of earlier samples.

    Making one changes nothing, but raises InputError if someone else's files are in the way.
    """

    def __init__(self, path: str, plan: Plan) -> None:
        self._path, self._plan = path, plan
        images = {n for n in storage.names_under(path) if has_image_suffix(n) and not is_litter(n)}
        earlier = [row for row in read_manifest(path) if row.path in images]
        self._listed = {row.path for row in earlier}
        unfinished = {row.path for row in read_manifest(path, UNFINISHED_SET)} & images
        self._left_by_a_kill = unfinished - self._listed
        self._unlisted = images - self._listed - unfinished

        # Seeds that are drawn again begin a folder's set anew. Other seeds add to it.
        renewed = {posixpath.dirname(row.path) for row in earlier if plan.draws(row.path)}
        self._kept = [row for row in earlier if posixpath.dirname(row.path) not in renewed]
        self._replaced = [row for row in earlier if posixpath.dirname(row.path) in renewed]
        self._require_one_layout()
        self._require_own_files()

    def warnings(self) -> list[str]:
        found = []
        if self._left_by_a_kill:
            found.append(
                f"A call that did not finish left {len(self._left_by_a_kill):,} images in "
                f"{self._path}, and they are removed."
            )
        again = {row._replace(confidence="") for row in self._plan.rows() if self._replaced}
        gone = [row.path for row in self._replaced if row._replace(confidence="") not in again]
        if gone:
            found.append(
                f"{len(gone):,} images of an earlier set in {self._path}, such as {gone[0]}, are "
                "replaced or removed."
            )
        if self._kept:
            versions = ", ".join(sorted({row.version for row in self._kept}))
            found.append(
                f"{self._path} also holds {len(self._kept):,} earlier samples of version "
                f"{versions}, of other seeds or classes. Its manifest lists them all."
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
        self._remove(self._left_by_a_kill)
        if self._listed:
            self._swap_in(pngs)
            return
        with self._changing():
            for row, png in zip(self._plan.rows(), pngs, strict=True):
                storage.write(storage.join(self._path, row.path), png)

    def _swap_in(self, pngs: Iterable[bytes]) -> None:
        """The earlier set is not touched until the last new image is drawn."""
        with deletion.scratch(storage.join(self._path, f".staging-{uuid.uuid4().hex}")) as staging:
            for number, png in zip(range(self._plan.count), pngs, strict=True):
                storage.write(storage.join(staging, str(number)), png)
            self._require_own_files()  # again, since drawing may have taken hours
            with stop_requests(), self._changing():  # a stop would now cost more than going on
                self._remove(row.path for row in self._replaced)
                for number, row in enumerate(self._plan.rows()):
                    _move(storage.join(staging, str(number)), storage.join(self._path, row.path))

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        """Meanwhile, `manifest.csv` lists only what stays, and is not there if nothing does."""
        self._list(UNFINISHED_SET, itertools.chain(self._replaced, self._plan.rows()))
        if self._kept:
            self._list(MANIFEST, self._kept)
        else:
            self._remove([MANIFEST])
        yield
        self._list(MANIFEST, itertools.chain(self._kept, self._plan.rows()))
        self._remove([UNFINISHED_SET])

    def _remove(self, names: Iterable[str]) -> None:
        """Their signatures, or a manifest's header, have been checked."""
        for name in names:
            own_name = re.escape(posixpath.basename(name))
            deletion.remove(deletion.by_name(storage.join(self._path, name), own_name))

    def _require_own_files(self) -> None:
        """A manifest alone is no proof: someone may have put their own file in a listed place."""
        is_remote = storage.is_remote(self._path)
        objects = set(storage.names_under(self._path)) if is_remote else set()
        going = {row.path for row in self._replaced} | self._left_by_a_kill
        coming = (row.path for row in self._plan.rows() if row.path not in going)
        for name in itertools.chain(sorted(going), coming) if storage.children(self._path) else ():
            path = storage.join(self._path, name)
            is_taken = name in objects if is_remote else os.path.lexists(path)
            if is_taken and not (name in going and signed_png.is_ours(path)):
                raise InputError(
                    f"--out {self._path}: {name} is not a sample that its manifest lists, or "
                    "has changed since, and would be lost. Name another folder, or move that file."
                )

    def _list(self, name: str, rows: Iterable[ManifestRow]) -> None:
        is_scored = self._plan.confidences is not None or any(row.confidence for row in self._kept)
        has_sources = self._plan.sources or any(row.source for row in self._kept)
        header = _HEADERS[2 if has_sources else is_scored]
        write_manifest(storage.join(self._path, name), rows, header)

    def _require_one_layout(self) -> None:
        """Readers take a class folder's every image, and disagree about images beside them."""
        in_classes = bool(self._plan.request.per_class)
        if in_classes and self._unlisted:
            raise InputError(
                f"--out {self._path} holds images that no manifest lists, such as "
                f"{min(self._unlisted)}, which would be read as part of the set. Name another "
                "folder."
            )
        if any(("/" in path) != in_classes for path in self._listed):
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
    """Locks a local folder, so that calls on it take turns. The lock leaves no file."""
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


def read_manifest(folder: str, name: str = MANIFEST) -> list[ManifestRow]:
    """Returns the rows of a folder's manifest, if any, and refuses one that is not ours."""
    path = storage.join(folder, name)
    if not storage.is_file(path):
        return []
    try:
        rows = csv.reader(io.StringIO(storage.read(path).decode("utf-8-sig"), newline=""))
        if tuple(next(rows, ())) in _HEADERS:
            return [ManifestRow(*cells) for cells in rows if cells]
    except (ValueError, TypeError, csv.Error):
        pass
    raise InputError(
        f"{path} is not as `wgan sample` writes it, and would be lost. Move it, or name another "
        "folder in --out."
    )


def write_manifest(path: str, rows: Iterable[ManifestRow], header: tuple[str, ...]) -> None:
    """Writes the rows as a CSV file, with as many of their columns as the header has."""
    content = io.BytesIO()
    text = io.TextIOWrapper(content, "utf-8", newline="", write_through=True)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(row[: len(header)] for row in rows)
    storage.write(path, content.getvalue())
