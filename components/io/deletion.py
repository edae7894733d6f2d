"""Every deletion goes through here, and only with proof that we wrote the thing.

A proof lists files, never a whole tree: a folder goes only once it is empty, so a foreign file
inside one of ours survives. Links are never followed or removed, because we make none.
"""

import contextlib
import os
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from components.io import model_folder, storage
from components.io.storage import File

PARTIAL = r"\.[0-9a-f]{32}\.partial"  # what a write leaves when it is killed


@dataclass(frozen=True)
class Proof:
    """The files that are proved to be ours, and so may be deleted.

    Only the functions below make one. It is false where nothing was proved.
    """

    files: tuple[File, ...] = ()  # in the order in which they go
    folder: str | None = None  # ours too, once it is empty

    def __bool__(self) -> bool:
        return bool(self.files or self.folder)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def stamp(self) -> float:
        return max((file.stamp for file in self.files), default=0)

    @property
    def path(self) -> str:
        return self.folder or self.files[0].path


def by_name(path: str, name: str, holds: str = "") -> Proof:
    """Proves a file or folder ours by a name that nobody else would choose there, such as a hash.

    `name` is a regular expression for its own name, and `holds` for our files' paths within it.
    """
    if not re.fullmatch(name, posixpath.basename(path)) or os.path.islink(path):
        return Proof()
    if file := storage.stat(path):
        return Proof() if holds else Proof((file,))
    return _within(path, lambda inner: bool(re.fullmatch(holds, inner))) if holds else Proof()


def newest_first(folder: str, name: str, holds: str = "") -> list[Proof]:
    """Returns a proof for each thing directly in a folder that `by_name` proves, newest first."""
    paths = (storage.join(folder, child) for child in storage.children(folder))
    proofs = filter(None, (by_name(path, name, holds) for path in paths))
    return sorted(proofs, key=lambda proof: (proof.stamp, proof.path), reverse=True)


def by_manifest(folder: str) -> Proof:
    """Proves a pushed model's files ours by its manifest, whether the model is whole or not.

    The manifest is written first and lists them. A copy that someone made under another number is
    theirs.
    """
    manifest = model_folder.read_if_sound(folder, model_folder.MANIFEST)
    name, listed = posixpath.basename(folder), manifest.get("files")
    if not isinstance(listed, dict) or (name.isdigit() and name != str(manifest.get("version"))):
        return Proof()
    ours = {*listed, model_folder.MANIFEST, manifest.get("report")}
    proof = _within(folder, ours.__contains__)
    # The graph goes first, so that half a model never counts as whole, and the proof goes last.
    turn = {model_folder.GRAPH: -1, model_folder.MANIFEST: 1}
    files = sorted(proof.files, key=lambda file: turn.get(storage.relative(file.path, folder), 0))
    return Proof(tuple(files), proof.folder)


def unfinished(folder: str) -> Proof:
    """Proves a folder removable if a killed writer left it empty, or with only partial files."""
    proof = _within(folder, lambda _: False)
    return proof if len(proof.files) == len(storage.files_under(folder)) else Proof()


@contextlib.contextmanager
def scratch(folder: str) -> Iterator[str]:
    """Removes what is written to `folder` while it is held. What was there before stays."""
    before = set(storage.files_under(folder))
    try:
        yield folder
    finally:
        now = _within(folder, lambda _: True)
        remove(Proof(tuple(file for file in now.files if file not in before), now.folder))


def remove(proof: Proof) -> None:
    """Deletes the proved files, and then their folder if it is empty."""
    for path, _, _ in proof.files:
        if storage.is_remote(path):
            storage.delete_object(path)
        else:
            with contextlib.suppress(FileNotFoundError):
                os.remove(path)
    if proof.folder and not storage.is_remote(proof.folder):
        for inner, _, _ in os.walk(proof.folder, topdown=False):
            with contextlib.suppress(OSError):  # it holds something of someone else's
                os.rmdir(inner)


def _within(folder: str, is_ours: Callable[[str], bool]) -> Proof:
    if os.path.islink(folder):
        return Proof()
    named = ((storage.relative(file.path, folder), file) for file in storage.files_under(folder))
    files = tuple(
        file
        for name, file in named
        if (is_ours(name) or re.fullmatch(f"(.+/)?{PARTIAL}", name))
        and not os.path.islink(file.path)
    )
    return Proof(files, folder if files or os.path.isdir(folder) else None)
