"""Tells whether a folder is still as it was written, and sets aside what is not."""

import hashlib
import os

from components.io import storage
from trainer.common import progress

FORMAT = 1
SEAL = "seal.json"
SET_ASIDE = ".damaged"


def seal(folder: str) -> None:
    """Records a hash of each file in the folder. Call it once the folder is complete."""
    files = {
        storage.relative(file.path, folder): content_hash(file)
        for file in storage.files_under(folder)
    }
    files.pop(SEAL, None)
    storage.write_json(storage.join(folder, SEAL), {"format": FORMAT, "files": files})


def is_sound(folder: str, remedy: str) -> bool:
    """Returns whether the folder was sealed and is unchanged since. Damaged files are set aside."""
    path = storage.join(folder, SEAL)
    if not storage.is_file(path):
        return False
    try:
        sealed = dict(storage.read_versioned(path, FORMAT)["files"])
    except (ValueError, KeyError, TypeError):
        set_aside(path, remedy)
        return False
    # By what is there, so that a damaged seal cannot point outside the folder.
    found = {storage.relative(file.path, folder): file for file in storage.files_under(folder)}
    changed = [n for n in sealed if n in found and content_hash(found[n]) != sealed[n]]
    for name in changed:
        set_aside(found[name].path, remedy)
    missing = [name for name in sealed if name not in found]
    if lost := [name for name in missing if name + SET_ASIDE not in found]:
        progress.warn(f"{storage.join(folder, lost[0])} is missing. {remedy}")
    return not (changed or missing)


def set_aside(path: str, remedy: str) -> None:
    """Warns of a damaged file, and renames it if it is local.

    `remedy` is a sentence that says what happens next.
    """
    if storage.is_remote(path):  # an object cannot be renamed
        progress.warn(f"{path} is damaged. {remedy}")
        return
    os.replace(path, path + SET_ASIDE)
    name = os.path.basename(path) + SET_ASIDE
    progress.warn(f"{path} is damaged, and was set aside as {name}. {remedy}")


def content_hash(file: storage.File) -> str:
    """Returns a local file's SHA-256, or a remote one's size and time."""
    if storage.is_remote(file.path):  # the store checks its own content, and dates every change
        return f"{file.size} bytes at {file.stamp}"
    sha = hashlib.sha256()
    with open(file.path, "rb") as content:
        while block := content.read(1 << 20):
            sha.update(block)
    return sha.hexdigest()
