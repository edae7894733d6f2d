"""Cloud Storage and S3 behind one interface, over their makers' clients.

A client is imported on first use, so that a mistake in a local path is reported at once.
"""

import contextlib
import errno
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import tenacity

REQUESTS_AT_ONCE = 32  # by one worker
_ERRNOS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT}
_WHEN_CREATING = {409: errno.EEXIST, 412: errno.EEXIST}  # of a write that may only create
_RETRY_SECONDS = 60
_DENIED = "The store denied the request. Check the credentials, and what they may do"
_NOT_UNIFORM = (
    "Workload Identity needs uniform access. Run `gcloud storage buckets update BUCKET "
    "--uniform-bucket-level-access`"
)
_NO_CREDENTIALS = "No S3 credentials were found. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"


class NoSuchBucket(OSError):
    """Raised for a missing bucket, which unlike a missing file never means "nothing stored yet"."""

    def __init__(self, path: str) -> None:
        bucket = "/".join(path.split("/")[:3])
        super().__init__(f"The bucket {bucket} does not exist. Check its name, and the endpoint.")


@contextlib.contextmanager
def as_os_errors(path: str, only_new: bool = False) -> Iterator[None]:
    """Turns the storage clients' errors into the matching OSErrors."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:  # the clients' errors share no base class
        status, code = getattr(error, "code", None), None
        if isinstance(response := getattr(error, "response", None), dict):  # boto3's
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
            code = response.get("Error", {}).get("Code")
        if code == "NoSuchBucket":
            raise NoSuchBucket(path) from error
        if type(error).__name__ == "NoCredentialsError":
            raise PermissionError(errno.EACCES, _NO_CREDENTIALS, path) from error
        if status == 412 and "uniform bucket" in str(error).lower():
            raise PermissionError(errno.EACCES, _NOT_UNIFORM, path) from error
        known = _ERRNOS | _WHEN_CREATING if only_new else _ERRNOS
        if isinstance(status, int) and (number := known.get(status)):
            why = _DENIED if number == errno.EACCES else os.strerror(number)
            raise OSError(number, why, path) from error
        raise OSError(f"{path}: {error}") from error


@functools.cache
def _client(scheme: str, process: int) -> Any:
    """One for each process, since a fork must not share its parent's connections."""
    if scheme == "gs":
        from apache_beam.io.gcp.gcsio import GcsIO

        return GcsIO().client  # with the credentials that Beam's own reads and writes use
    import boto3
    from botocore.config import Config

    options = Config(max_pool_connections=REQUESTS_AT_ONCE, retries={"mode": "standard"})
    return boto3.Session().client("s3", config=options)


@dataclass(frozen=True)
class CloudStorage:
    """A Google Cloud Storage bucket, whose objects are read and written by key."""

    name: str

    @property
    def _bucket(self) -> Any:
        return _client("gs", os.getpid()).bucket(self.name)

    @property
    def _retry(self) -> Any:
        from google.cloud.storage.retry import DEFAULT_RETRY

        return DEFAULT_RETRY.with_timeout(_RETRY_SECONDS)

    def open(self, key: str) -> IO[bytes]:
        file: IO[bytes] = self._blob(key).open("rb", chunk_size=16 << 20, retry=self._retry)
        return file

    def read(self, key: str) -> bytes:
        return bytes(self._bucket.blob(key).download_as_bytes(retry=self._retry))

    def write(self, key: str, content: bytes, only_new: bool = False) -> None:
        self._bucket.blob(key).upload_from_string(
            content,
            "application/octet-stream",
            if_generation_match=0 if only_new else None,
            retry=self._retry,
        )

    def stat(self, key: str) -> tuple[int, float]:
        blob = self._blob(key)
        return blob.size, blob.updated.timestamp()

    def list(self, prefix: str) -> Iterator[tuple[str, int, float]]:
        for blob in self._bucket.list_blobs(prefix=prefix, retry=self._retry):
            yield blob.name, blob.size, blob.updated.timestamp()

    def copy(self, key: str, target: str) -> None:
        self._bucket.copy_blob(self._bucket.blob(key), self._bucket, target, retry=self._retry)

    def delete(self, key: str) -> None:
        self._bucket.delete_blob(key, retry=self._retry)

    def _blob(self, key: str) -> Any:
        (blob := self._bucket.blob(key)).reload(retry=self._retry)
        return blob


@dataclass(frozen=True)
class S3:
    """An S3 bucket, whose objects are read and written by key."""

    name: str

    @property
    def _client(self) -> Any:
        return _client("s3", os.getpid())

    def open(self, key: str) -> IO[bytes]:
        from apache_beam.io.aws.s3io import S3IO  # boto3 has no file that can seek

        file: IO[bytes] = S3IO(options={}).open(f"s3://{self.name}/{key}", "rb")
        return file

    def read(self, key: str) -> bytes:
        from botocore.exceptions import HTTPClientError, IncompleteReadError

        # Botocore retries a request, but not a body that breaks off.
        broken = tenacity.retry_if_exception_type((HTTPClientError, IncompleteReadError))
        retried = tenacity.Retrying(retry=broken, stop=tenacity.stop_after_attempt(3), reraise=True)
        return retried(lambda: self._client.get_object(Bucket=self.name, Key=key)["Body"].read())

    def write(self, key: str, content: bytes, only_new: bool = False) -> None:
        condition = {"IfNoneMatch": "*"} if only_new else {}
        self._client.put_object(Bucket=self.name, Key=key, Body=content, **condition)

    def stat(self, key: str) -> tuple[int, float]:
        found = self._client.head_object(Bucket=self.name, Key=key)
        return found["ContentLength"], found["LastModified"].timestamp()

    def list(self, prefix: str) -> Iterator[tuple[str, int, float]]:
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self.name, Prefix=prefix
        )
        for one in (one for page in pages for one in page.get("Contents", ())):
            yield one["Key"], one["Size"], one["LastModified"].timestamp()

    def copy(self, key: str, target: str) -> None:
        source = {"Bucket": self.name, "Key": key}
        self._client.copy_object(CopySource=source, Bucket=self.name, Key=target)

    def delete(self, key: str) -> None:
        self._client.delete_object(Bucket=self.name, Key=key)


Bucket = CloudStorage | S3
