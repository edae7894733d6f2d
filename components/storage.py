"""Files by path: local ones through the OS, `gs://` and `s3://` through Beam's clients.

Beam is imported only for remote paths, so that a mistake in a local one is reported at once.
"""

import contextlib
import errno
import functools
import json
import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Iterator
from stat import S_ISREG
from typing import IO, Any, NamedTuple

from components import credentials
from trainer.errors import InputError
from trainer.files import write_atomically
from trainer.record import finite_or_none

join = posixpath.join
READS_AT_ONCE = 32  # from a bucket, by one worker


class File(NamedTuple):
    path: str
    size: int
    stamp: float  # when it last changed


def is_remote(path: str) -> bool:
    return re.match(r"\w+://", path) is not None


def _scheme(path: str) -> str:
    if credentials.in_url(path):
        raise InputError(f"{credentials.redacted(path)} holds a credential. {credentials.ADVICE}.")
    if not path.startswith(("gs://", "s3://")):
        raise InputError(f"{path}: only local, gs:// and s3:// paths are supported.")
    return path[:2]


def client(path: str) -> Any:
    """Not FileSystems, which reads a path as a pattern and takes 0.1 s a call to connect."""
    return _client(_scheme(path))


@functools.cache
def _client(scheme: str) -> Any:
    if scheme == "s3 objects":
        import boto3
        from botocore.config import Config

        options = Config(max_pool_connections=READS_AT_ONCE, retries={"mode": "standard"})
        return boto3.Session().client("s3", config=options)
    if scheme == "s3":
        from apache_beam.io.aws.s3io import S3IO

        return S3IO(options={})
    from apache_beam.io.gcp.gcsio import GcsIO

    return GcsIO()


@contextlib.contextmanager
def _as_os_errors(path: str) -> Iterator[None]:
    """Each store's client has errors of its own, which carry the HTTP status as `code`."""
    try:
        yield
    except Exception as error:
        status = getattr(error, "code", None)
        if isinstance(response := getattr(error, "response", None), dict):  # boto3's
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        if not isinstance(status, int):
            raise
        if number := {403: errno.EACCES, 404: errno.ENOENT}.get(status):
            raise OSError(number, os.strerror(number), path) from error
        raise OSError(f"{path}: the store answered {status:d}") from error


def open_binary(path: str) -> IO[bytes]:
    if is_remote(path):
        with _as_os_errors(path):
            return client(path).open(path, "rb")
    return open(path, "rb")


def read(path: str) -> bytes:
    """From a bucket, it takes one request, and threads may call it at once."""
    if not is_remote(path):
        with open(path, "rb") as file:
            return file.read()
    bucket, _, key = path.split("/", 2)[2].partition("/")
    with _as_os_errors(path):
        if _scheme(path) == "gs":
            return client(path).client.bucket(bucket).blob(key).download_as_bytes()
        return _read_s3(bucket, key)


def _read_s3(bucket: str, key: str) -> bytes:
    """Beam's client asks for the size first, and all its reads share one stream."""
    import tenacity
    from botocore import exceptions

    # Botocore retries a request, but not a body that breaks off.
    broken = tenacity.retry_if_exception_type(
        (exceptions.HTTPClientError, exceptions.IncompleteReadError)
    )
    retrying = tenacity.Retrying(retry=broken, stop=tenacity.stop_after_attempt(3), reraise=True)
    return retrying(lambda: _client("s3 objects").get_object(Bucket=bucket, Key=key)["Body"].read())


def write(path: str, content: bytes) -> None:
    """The file appears whole or not at all."""
    if is_remote(path):
        with _as_os_errors(path), client(path).open(path, "wb") as file:
            file.write(content)
    else:
        write_atomically(path, content, durable=False)


def create_new(path: str, content: bytes) -> bool:
    """Writes the file unless it exists. Of several callers at once, only one gets True."""
    if not is_remote(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with contextlib.suppress(FileExistsError), open(path, "xb") as file:
            file.write(content)
            return True
        return False
    bucket, key = path.split("/", 3)[2:]
    if _scheme(path) == "gs":
        from google.api_core.exceptions import PreconditionFailed

        with _as_os_errors(path), contextlib.suppress(PreconditionFailed):
            blob = client(path).client.bucket(bucket).blob(key)
            blob.upload_from_string(content, if_generation_match=0)
            return True
        return False
    import boto3
    from botocore.exceptions import ClientError

    try:
        boto3.client("s3").put_object(Bucket=bucket, Key=key, Body=content, IfNoneMatch="*")
    except ClientError as error:
        if error.response["ResponseMetadata"]["HTTPStatusCode"] in (409, 412):
            return False
        raise
    return True


def read_json(path: str) -> Any:
    return json.loads(read(path))


def write_json(path: str, value: Any) -> None:
    write(path, json.dumps(finite_or_none(value)).encode())


def read_versioned(path: str, newest_format: int) -> dict[str, Any]:
    content: dict[str, Any] = read_json(path)
    if content["format"] > newest_format:
        raise InputError(f"{path} was written by a newer wgan-pipeline. Upgrade to open it.")
    return content


def stat(path: str) -> File | None:
    """None unless the path is a file."""
    if is_remote(path):
        is_bucket = path.count("/") < 3
        return (
            None if is_bucket else next((f for f in _starting_with(path) if f.path == path), None)
        )
    try:
        status = os.stat(path)  # asked once, since the file may vanish between two calls
    except (OSError, ValueError):
        return None
    if not S_ISREG(status.st_mode):
        return None
    return File(path, status.st_size, status.st_ctime)  # unlike mtime, a copy cannot preserve it


def is_file(path: str) -> bool:
    return stat(path) is not None


def _starting_with(prefix: str) -> list[File]:
    with _as_os_errors(prefix):
        found = list(client(prefix).list_files(prefix, with_metadata=True))
    return [File(path, *facts) for path, facts in found if not path.endswith("/")]


def files_under(folder: str) -> list[File]:
    """Every file at any depth; none if the folder does not exist. A failed listing raises."""
    if is_remote(folder):
        return sorted(_starting_with(folder.rstrip("/") + "/"))

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    paths = (join(top, name) for top, _, names in os.walk(folder, onerror=fail) for name in names)
    return sorted(file for file in map(stat, paths) if file)


def relative(path: str, folder: str) -> str:
    return path[len(folder.rstrip("/")) + 1 :]


def copy(source: str, target: str) -> None:
    """Within one bucket, the store does it, and nothing passes through this machine."""
    if is_remote(source) and source.split("/")[:3] == target.split("/")[:3]:
        with _as_os_errors(source):
            client(source).copy(source, target)
    else:
        write(target, read(source))


def names_under(folder: str) -> list[str]:
    return [relative(file.path, folder) for file in files_under(folder)]


def children(folder: str) -> list[str]:
    """The names of the files and folders directly in it; none if it is no folder."""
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
    """The file itself, or a temporary copy of a remote one."""
    if not is_remote(path):
        yield path
        return
    with tempfile.NamedTemporaryFile() as local:
        with _as_os_errors(path), open_binary(path) as remote:
            shutil.copyfileobj(remote, local)
        local.flush()
        yield local.name


@contextlib.contextmanager
def local_folder(path: str) -> Iterator[str]:
    """The folder itself, or a temporary copy of a remote one: TensorFlow cannot read s3://."""
    if not is_remote(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as local:
        copy_folder(path, local)
        yield local
