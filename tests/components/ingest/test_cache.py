import errno
import functools
import itertools
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

import components
from components.ingest import cache, code_version, decode
from components.ingest.sources.find import find
from components.io import storage
from components.settings import BeamSettings, DataSettings
from components.transform.transform import prepare
from pipeline import graph
from pipeline.config import Config
from pipeline.workdir import retention
from pipeline.workdir.layout import Workdir
from tests.components.ingest.writers import npy, put, tarred
from tests.support import encoded, noise, pixels_by_name, write_images

pytestmark = pytest.mark.usefixtures("without_beam")
IMAGES = noise(330)


@pytest.fixture
def night(tmp_path, monkeypatch):
    """Reads through the cache, checks that against reading afresh, and counts the decodes."""
    decoded, folders, real = [], itertools.count(), decode.pages
    monkeypatch.setattr(decode, "pages", lambda *given: decoded.append(1) or real(*given))

    def read(path, cache_folder, settings):
        data, folder = DataSettings(path=str(path), **settings), f"{tmp_path}/{next(folders)}"
        dataset = prepare(data, BeamSettings(), folder, cache_folder)
        return (
            dataset.rows,
            dataset.warnings,
            [p.tobytes() for p in pixels_by_name(dataset).values()],
        )

    def run(path, **settings):
        afresh = read(path, "", settings)
        decoded.clear()
        assert read(path, f"{tmp_path}/cache", settings) == afresh
        return len(decoded)

    return run


def cached(tmp_path, suffix=""):
    return sorted((tmp_path / "cache").glob(f"decoded/*/*{suffix}"))


@pytest.mark.parametrize("kind", ["folder", "zip", "shards"])
def test_a_night_decodes_only_what_changed(tmp_path, night, kind):
    def publish(count):
        if kind == "shards":
            (tmp_path / "in").mkdir(exist_ok=True)
            new = IMAGES[:300] if count == 300 else IMAGES[300:]
            tarred(
                tmp_path / f"in/{count}.tar", {f"{i}.png": encoded(x) for i, x in enumerate(new)}
            )
        else:
            start = 0 if count == 300 else 300
            put(
                tmp_path / "in",
                {f"{i * 7 % 331}.png": encoded(IMAGES[i]) for i in range(start, count)},
            )
        return (
            shutil.make_archive(tmp_path / "all", "zip", tmp_path / "in")
            if kind == "zip"
            else tmp_path / "in"
        )

    assert night(publish(300)) == 300
    size = sum(path.stat().st_size for path in cached(tmp_path))
    assert night(publish(330)) == 30
    assert sum(path.stat().st_size for path in cached(tmp_path)) < 1.2 * size


def test_a_night_stores_only_what_changed_and_drops_what_went(tmp_path, night, monkeypatch):
    monkeypatch.setattr(cache, "_PACK_BYTES", 8 * IMAGES[0].size)
    path = put(tmp_path / "in", {f"{i:03d}.png": encoded(IMAGES[i]) for i in range(90)})
    night(path)
    before = set(cached(tmp_path, ".pack"))
    put(path, {f"{i:03d}a.png": encoded(IMAGES[100 + i]) for i in range(0, 90, 10)})
    (path / "044.png").unlink()
    assert night(path) == 9
    assert len(before) == 10 and len(before - set(cached(tmp_path, ".pack"))) == 1
    stored = b"".join(pack.read_bytes() for pack in cached(tmp_path, ".pack"))
    assert [stored.count(IMAGES[i].tobytes()) for i in (43, 44, 110)] == [1, 0, 1]


def test_nights_of_random_changes_decode_only_those(tmp_path, night, monkeypatch):
    monkeypatch.setattr(cache, "_PACK_BYTES", 4 * IMAGES[0].size)
    random = np.random.default_rng(0)
    names = iter(random.permutation(len(IMAGES)))
    for count in (40, 3, 60, 0, 9, 1):
        new = {f"{i:03d}.png": encoded(IMAGES[i]) for i in itertools.islice(names, count)}
        for file in random.permutation(sorted(tmp_path.glob("in/*")))[:2]:
            file.unlink()
        assert night(put(tmp_path / "in", new)) == count


def test_an_edit_or_another_size_is_decoded_again(tmp_path, night):
    path = write_images(tmp_path / "in", IMAGES[:9])
    assert [night(path), night(path, holdout=0.3)] == [9, 0]
    write_images(path, noise(1, (17, 17, 3)))
    assert [night(path), night(path, size=20)] == [1, 9]


def test_a_new_file_that_changes_the_scale_changes_it_for_all(tmp_path, night):
    bright = 0.5 + IMAGES[:6] / 510
    night(put(tmp_path / "in", {f"{i}.npy": npy(np.float32(x)) for i, x in enumerate(bright)}))
    night(put(tmp_path / "in", {f"dark{i}.npy": npy(-x) for i, x in enumerate(bright)}))
    night(tmp_path / "in", range=[-2, 2])


@pytest.mark.parametrize("suffix", [".pack", ".catalog"])
@pytest.mark.parametrize(
    "damage",
    [lambda c: c[: len(c) // 2], lambda c: c[:-40] + bytes(40), lambda c: None],
    ids=["halved", "zeroed", "deleted"],
)
def test_damage_costs_only_time(tmp_path, night, monkeypatch, suffix, damage):
    monkeypatch.setattr(cache, "_PACK_ENTRIES", 4)  # so that one unit lies in three packs
    path = tarred(tmp_path / "a.tar", {f"{i}.png": encoded(x) for i, x in enumerate(IMAGES[:9])})
    night(path)
    victim = cached(tmp_path, suffix)[0]
    content = damage(victim.read_bytes())
    victim.write_bytes(content) if content else victim.unlink()
    assert [night(path), night(path)] == [9, 0]


def test_a_failure_to_read_is_not_remembered(tmp_path, night, monkeypatch):
    def read(path, real=storage.read):
        if path.endswith("00001.png"):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return real(path)

    path = write_images(tmp_path / "in", IMAGES[:12])
    with monkeypatch.context() as patch:
        patch.setattr(storage, "read", read)
        assert night(path) == 11
    assert night(path) == 1


def test_a_source_that_is_no_longer_read_goes_and_foreign_files_stay(tmp_path, night, monkeypatch):
    old, new = (write_images(tmp_path / name, IMAGES[:3]) for name in ("old", "new"))
    night(old)
    olds = cached(tmp_path)
    foreign = put(olds[0].parent, {"mine.txt": "keep"}) / "mine.txt"
    night(new)
    assert all(path.exists() for path in olds)
    later = time.time() + (cache.KEPT_DAYS + 1) * 86_400
    monkeypatch.setattr(cache.time, "time", lambda: later)
    assert night(new) == 0
    assert not any(path.exists() for path in olds)
    put(tmp_path, {"wgan-workdir.json": '{"format": 1}'})
    retention.clean(Workdir(str(tmp_path)))
    assert cached(tmp_path) == [foreign]


@pytest.mark.parametrize("suffix", ["bmp", "npy"])
def test_swapped_folders_of_files_with_one_size_and_time_are_read_again(
    tmp_path, night, monkeypatch, suffix
):
    def stat(path, real=storage.stat):  # as after `chmod -R`, within one tick of the clock
        return (file := real(path)) and file._replace(stamp=1.0)

    monkeypatch.setattr(storage, "stat", stat)
    data = tmp_path / "data"
    for name, images in (("a", IMAGES[:6]), ("b", IMAGES[6:12])):
        (data / name).mkdir(parents=True)
        content = encoded(images[0], "BMP") if suffix == "bmp" else npy(images)
        (data / name / f"0.{suffix}").write_bytes(content)
    night(data)
    before = find(str(data)).fingerprint
    for old, new in ("ac", "ba", "cb"):
        (data / old).rename(data / new)
    night(data)
    assert find(str(data)).fingerprint != before


def test_a_change_to_the_code_alone_empties_both_caches(tmp_path, night, monkeypatch):
    def ingest_key():
        config = Config.model_validate({"data": {"path": photos}})
        run = graph.Run({"run_id": "1", "code_version": "1"}, "root", "runs", "serving", "files")
        return graph.build(config, run).components[0].exec_properties["fingerprint"]

    photos = write_images(tmp_path / "photos", IMAGES[:3])
    assert [night(photos), night(photos)] == [3, 0]
    installed = Path(components.__file__).parent
    before, edited = ingest_key(), shutil.copytree(installed, tmp_path / "components")
    with open(edited / "ingest/decode.py", "a") as file:
        file.write("_DRAFT_SIDE = 640\n")
    monkeypatch.setattr(code_version, "digest", functools.partial(code_version.digest, edited))
    assert night(photos) == 3
    assert ingest_key() != before
