"""Whatever is cached under a fingerprint must be what that fingerprint stands for."""

import errno
import os
import shutil

import pytest
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.orchestration.pipeline import Pipeline

from components import beam_jobs
from components.ingest import index
from components.ingest.component import ImageIngest
from components.ingest.ingest import ingest
from components.ingest.sources.find import find
from components.ingest.sources.listing import DataChanged
from components.io import storage
from components.settings import BeamSettings, DataSettings
from tests.support import encoded, noise, write_images

IMAGES = noise(13)


@pytest.fixture
def photos(tmp_path):
    write_images(tmp_path / "photos", IMAGES[:12], "abc" * 4)
    return tmp_path / "photos"


def write_later(path, content, than):
    """The file system's clock may tick in milliseconds."""
    newest = max(file.stamp for file in storage.files_under(str(than)))
    path.write_bytes(content)
    while path.stat().st_ctime <= newest:
        path.write_bytes(content)


def ingest_under(key, path):
    folder = str(path.parent / "decoded")
    return ingest(DataSettings(path=str(path)), 16, BeamSettings(), folder, key=f"{key}-1.0")


def test_a_class_folder_that_is_away_for_one_night_does_not_poison_the_cache(tmp_path, photos):
    key = find(str(photos)).fingerprint

    def night():
        data = DataSettings(path=str(photos)).model_dump_json()
        pipeline = Pipeline(
            "nightly",
            str(tmp_path / "root"),
            sqlite_metadata_connection_config(str(tmp_path / "metadata.sqlite")),
            [ImageIngest(data=data, beam="{}", fingerprint=key)],
            enable_cache=True,
        )
        LocalDagRunner().run(pipeline)

    (photos / "b").rename(tmp_path / "away")
    with pytest.raises(DataChanged, match="moved or removed"):
        night()
    (tmp_path / "away").rename(photos / "b")
    assert find(str(photos)).fingerprint == key
    night()
    (stored,) = (tmp_path / "root").rglob("index.json")
    assert sorted(row.label for row in index.load(str(stored.parent))) == sorted("abc" * 4)


def away_and_back(photos, work, monkeypatch):
    (photos / "b").rename(photos.parent / "away")
    work()
    (photos.parent / "away").rename(photos / "b")


def rewritten(photos, work, monkeypatch):
    write_later(photos / "b/00001.png", encoded(IMAGES[12]), photos)
    work()


def stale_mount(photos, work, monkeypatch):
    def read(path, real=storage.read):
        if path.endswith("b/00001.png"):
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))
        return real(path)

    monkeypatch.setattr(storage, "read", read)
    work()


@pytest.mark.parametrize("mishap", [away_and_back, rewritten, stale_mount])
def test_a_mishap_between_listing_and_reading_fails_the_step(photos, monkeypatch, mishap):
    def run_each(settings, name, work, jobs):
        mishap(photos, lambda: [work(job) for job in jobs], monkeypatch)

    monkeypatch.setattr(beam_jobs, "run_each", run_each)
    with pytest.raises(DataChanged, match=r"b/000\d\d.png› was listed, but then not read"):
        ingest_under(find(str(photos)).fingerprint, photos)


def test_an_archive_that_is_swapped_while_it_is_read_fails_the_step(tmp_path, photos, monkeypatch):
    archive = tmp_path / "photos.tar"
    shutil.make_archive(tmp_path / "photos", "tar", photos)

    def run_each(settings, name, work, jobs):
        for job in jobs:
            os.replace(shutil.make_archive(tmp_path / "fewer", "tar", photos / "a"), archive)
            work(job)

    monkeypatch.setattr(beam_jobs, "run_each", run_each)
    with pytest.raises(DataChanged, match=r"photos\.tar› was written"):
        ingest_under(find(str(archive)).fingerprint, archive)


def test_a_folder_that_comes_back_after_the_fingerprint_fails_the_step(tmp_path, photos):
    (photos / "a").rename(tmp_path / "away")
    key = find(str(photos)).fingerprint
    (tmp_path / "away").rename(photos / "a")
    with pytest.raises(DataChanged):
        ingest_under(key, photos)


def test_new_photos_wait_for_the_next_run_and_a_growing_log_does_no_harm(photos):
    (photos / "cron.log").write_text("started")
    key = find(str(photos)).fingerprint
    write_later(photos / "a/new.png", encoded(IMAGES[12]), photos)
    (photos / "cron.log").write_text("started, and reading")
    assert sum(not row.problem for row in ingest_under(key, photos)) == 12
    assert len(ingest_under(find(str(photos)).fingerprint, photos)) == 14
