import threading

import pytest

from benchmarks import slow_bucket
from components.io import buckets
from tests.support import noise, skipped, write_images


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    write_images(tmp_path / "all", noise(21), "abc" * 7)
    with slow_bucket.serving(tmp_path, delay=0) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        buckets._client.cache_clear()
        yield server
    buckets._client.cache_clear()


def test_each_image_takes_one_request_and_they_overlap(tmp_path, read, bucket):
    together = threading.Barrier(20, timeout=20)  # the first image is read alone

    def images():
        return sorted(key for key in bucket.fetched if key.startswith("all/"))

    bucket.before_answer = lambda key: key and len(images()) > 1 and together.wait()
    dataset = read("s3://photos/all")
    assert images() == sorted(f"all/{row.name}" for row in dataset.rows)
    assert dataset.fingerprint == read(tmp_path / "all").fingerprint


def test_an_object_that_vanishes_is_listed(tmp_path, read, bucket):
    gone = "all/b/00001.png"
    bucket.before_answer = lambda key: key == gone and (tmp_path / gone).unlink()
    assert skipped(read("s3://photos/all")) == {
        "b/00001.png": "listed, but then not read: no such file or directory"
    }
