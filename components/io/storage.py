"""Files by path: local ones, and objects at `gs://` and `s3://`. Every failure is an OSError."""

import contextlib
import json
import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Iterator
from stat import S_ISREG
from typing import IO, Any, NamedTuple

from components.io import credentials
from components.io.buckets import S3, Bucket, CloudStorage, NoSuchBucket, as_os_errors
from trainer.common.errors import InputError
from trainer.common.files import write_atomically
from trainer.record import finite_or_none

join = posixpath.join


class File(NamedTuple):
    """A file's path, size and time of last change."""

    path: str
    size: int
    stamp: float  # when it last changed


def is_remote(path: str) -> bool:
    return re.match(r"\w+://", path) is not None


def _bucket(path: str) -> tuple[Bucket, str]:
    """With the object's key."""
    if credentials.in_url(path):
        raise InputError(f"{credentials.redacted(path)} holds a credential. {credentials.ADVICE}.")
    if not path.startswith(("gs://", "s3://")):
        raise InputError(f"{path}: only local, gs:// and s3:// paths are supported.")
    name, _, key = path[5:].partition("/")
    return (CloudStorage if path.startswith("gs") else S3)(name), key


def open_binary(path: str) -> IO[bytes]:
    if not is_remote(path):
        return open(path, "rb")
    bucket, key = _bucket(path)
    with as_os_errors(path):
        return bucket.open(key)


def read(path: str) -> bytes:
    """Returns a file's bytes.

    From a bucket it takes one request, and threads may call it at once.
    """
    if not is_remote(path):
        with open(path, "rb") as file:
            return file.read()
    bucket, key = _bucket(path)
    with as_os_errors(path):
        return bucket.read(key)


def write(path: str, content: bytes) -> None:
    """Writes a file atomically: it appears whole or not at all."""
    if not is_remote(path):
        return write_atomically(path, content, durable=False)
    bucket, key = _bucket(path)
    with as_os_errors(path):
        return bucket.write(key, content)


def create_new(path: str, content: bytes) -> bool:
    """Writes the file unless it exists. Of several callers at once, only one gets True."""
    with contextlib.suppress(FileExistsError):
        if is_remote(path):
            bucket, key = _bucket(path)
            with as_os_errors(path, only_new=True):
                bucket.write(key, content, only_new=True)
        else:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "xb") as file:
                file.write(content)
        return True
    return False


def delete_object(path: str) -> None:
    """Deletes an object from a bucket. Only `deletion`, which holds the proof, may call it."""
    bucket, key = _bucket(path)
    with contextlib.suppress(FileNotFoundError), as_os_errors(path):
        bucket.delete(key)


def read_json(path: str) -> Any:
    return json.loads(read(path))


def write_json(path: str, value: Any) -> None:
    write(path, json.dumps(finite_or_none(value)).encode())


def read_versioned(path: str, newest_format: int) -> dict[str, Any]:
    """Reads a JSON file, and raises if its `format` is newer than this release knows."""
    content: dict[str, Any] = read_json(path)
    if content["format"] > newest_format:
        raise InputError(f"{path} was written by a newer wgan-pipeline. Upgrade to open it.")
    return content


def stat(path: str) -> File | None:
    """Returns a file's size and time, or None if the path is not a file."""
    if is_remote(path):
        bucket, key = _bucket(path)
        with contextlib.suppress(FileNotFoundError), as_os_errors(path):
            return File(path, *bucket.stat(key)) if key and not key.endswith("/") else None
        return None
    try:
        status = os.stat(path)  # asked once, since the file may vanish between two calls
    except (OSError, ValueError):
        return None
    if not S_ISREG(status.st_mode):
        return None
    return File(path, status.st_size, status.st_ctime)  # unlike mtime, a copy cannot preserve it


def is_file(path: str) -> bool:
    return stat(path) is not None


def files_under(folder: str) -> list[File]:
    """Lists every file at any depth, or none if the folder does not exist.

    A failed listing raises.
    """
    if is_remote(folder):
        bucket, prefix = _bucket(folder.rstrip("/") + "/")
        root = f"{folder[:5]}{bucket.name}"
        try:
            with as_os_errors(folder):
                found = [File(f"{root}/{key}", size, at) for key, size, at in bucket.list(prefix)]
        except FileNotFoundError as error:  # a prefix cannot be missing
            raise NoSuchBucket(folder) from error
        return sorted(file for file in found if not file.path.endswith("/"))

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    paths = (join(top, name) for top, _, names in os.walk(folder, onerror=fail) for name in names)
    return sorted(file for file in map(stat, paths) if file)


def relative(path: str, folder: str) -> str:
    return path[len(folder.rstrip("/")) + 1 :]


def copy(source: str, target: str) -> None:
    """Copies a file.

    Within one bucket the store does it, and nothing passes through this machine.
    """
    if is_remote(source) and source.split("/")[:3] == target.split("/")[:3]:
        bucket, key = _bucket(source)
        with as_os_errors(source):
            bucket.copy(key, _bucket(target)[1])
    else:
        write(target, read(source))


def names_under(folder: str) -> list[str]:
    """Lists the relative path of every file at any depth under a folder."""
    return [relative(file.path, folder) for file in files_under(folder)]


def children(folder: str) -> list[str]:
    """Lists the names of the files and folders directly in a folder, or none if it is no folder."""
    if is_remote(folder):
        return sorted({name.split("/")[0] for name in names_under(folder)})
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def copy_folder(source: str, target: str) -> None:
    for name in names_under(source):
        copy(join(source, name), join(target, name))


@contextlib.contextmanager
def local_file(path: str) -> Iterator[str]:
    """Yields a local path for the file: its own, or that of a temporary copy of a remote one."""
    if not is_remote(path):
        yield path
        return
    with tempfile.NamedTemporaryFile() as local:
        with as_os_errors(path), open_binary(path) as remote:
            shutil.copyfileobj(remote, local)
        local.flush()
        yield local.name


@contextlib.contextmanager
def local_folder(path: str) -> Iterator[str]:
    """Yields a local path for the folder: its own, or that of a temporary copy of a remote one.

    TensorFlow cannot read s3://.
    """
    if not is_remote(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as local:
        copy_folder(path, local)
        yield local
