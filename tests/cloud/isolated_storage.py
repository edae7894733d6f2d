"""gs:// against an emulator that honours preconditions. `test_cloud_storage.py` starts these."""

import functools
import itertools
import multiprocessing
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from components.ingest.sources import files
from components.io import buckets, model_folder, storage
from components.pusher.push import push
from components.registry import lease
from components.registry.decisions import roll_back
from components.registry.folder import ServingFolder
from tests import promotions
from tests.blessings import make_believe
from tests.cloud.emulator import HOSTS, new_bucket
from trainer.common.errors import WganError
from trainer.common.files import write_atomically


@pytest.fixture
def serving(bucket, monkeypatch):
    monkeypatch.setattr(lease, "held", functools.partial(lease.held, patience=4))
    return ServingFolder(f"{bucket}/serving [1]*")


def test_an_image_that_vanishes_after_the_listing_is_skipped(bucket):
    names = ["bag/ünï [1] *.png", "bag/gone.png"]
    for name in names:
        storage.write(f"{bucket}/photos/{name}", name.encode())
    storage.write(f"{bucket}/photos-2/other.png", b"")
    entries = files.in_folder(f"{bucket}/photos")
    storage.delete_object(f"{bucket}/photos/bag/gone.png")
    items = {item.name: item for part in files.parts(entries) for item in part.items()}
    assert set(items) == set(names)
    assert items[names[0]].content == names[0].encode()
    assert items[names[1]].problem.endswith("no such file or directory")


def test_tensorflow_and_our_client_read_what_the_other_wrote(bucket):
    """The trainer's files and the shards go through TensorFlow's own client."""
    import tensorflow as tf

    content = os.urandom(3_000_000)
    write_atomically(path := f"{bucket}/run/checkpoint", content)
    tf.io.gfile.rename(path, f"{path}.damaged", overwrite=True)
    assert (storage.read(f"{path}.damaged"), tf.io.gfile.exists(path)) == (content, False)
    storage.write(path, content[::-1])
    with tf.io.gfile.GFile(path, "rb") as file:
        assert file.read() == content[::-1]
    module = tf.Module()
    module.weight = tf.Variable(7.0)
    for _ in range(2):  # a resumed run exports over what a killed one left
        tf.saved_model.save(module, f"{bucket}/run/model")
    with storage.local_folder(f"{bucket}/run/model") as local:
        assert tf.saved_model.load(local).weight.numpy() == 7


def test_a_bucket_that_is_missing_is_not_taken_for_an_empty_serving_folder():
    with pytest.raises(OSError, match="gs://misspelt does not exist"):
        ServingFolder("gs://misspelt/serving").served()


@pytest.fixture
def denying(monkeypatch):
    """Makes a serving folder in a bucket whose requests of one method are denied."""
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"https://{HOSTS[0]}")
    buckets._client.cache_clear()
    yield lambda method: ServingFolder(f"{new_bucket(f'no-{method}')}/serving")
    buckets._client.cache_clear()


def test_a_denied_write_is_named(denying, tmp_path):
    with pytest.raises((PermissionError, WganError), match="The store denied the request"):
        push(make_believe(tmp_path / "a"), denying("post"), 5)


def test_pushes_take_effect_though_nothing_may_be_deleted(denying, tmp_path):
    serving = denying("delete")
    for version, name in enumerate("abc", 1):
        candidate = make_believe(tmp_path / name, version - 1 or None)
        assert push(candidate, serving, 1).version == version
    assert serving.versions() == [1, 2, 3]


def test_of_pushes_at_once_one_wins_and_no_lease_is_written_twice_a_second(
    serving, tmp_path, monkeypatch
):
    assert [storage.create_new(f"{serving.path}/once", b"x") for _ in range(2)] == [True, False]
    writes = {}

    def timed(write):
        def call(path, content):
            result = write(path, content)
            if ".leases" in path and result is not False:
                writes.setdefault(path, []).append(time.monotonic())
            return result

        return call

    for name in ("write", "create_new"):
        monkeypatch.setattr(storage, name, timed(getattr(storage, name)))
    with ThreadPoolExecutor() as pool:
        pushes = [pool.submit(push, make_believe(tmp_path / name), serving, 5) for name in "abc"]
    refusals = [str(one.exception()) for one in pushes if one.exception()]
    assert ["while this candidate was being judged" in one for one in refusals] == [True, True]
    assert serving.numbers() == [1]
    assert min(b - a for times in writes.values() for a, b in itertools.pairwise(times)) > 1


def test_a_waiter_outlasts_a_renewal_after_each_of_its_reads(bucket, monkeypatch):
    storage.write(path := f"{bucket}/1", b"held")
    read, renewals = storage.read, [b"released", b"renewed"]

    def read_and_renew(path):
        content = read(path)
        if renewals:
            storage.write(path, renewals.pop())
        return content

    monkeypatch.setattr(storage, "read", read_and_renew)
    with lease.held(bucket):
        assert (renewals, storage.is_file(path)) == ([], False)


def killed_push(candidate, serving, before):
    """Dies before the first copy for whose target `before` holds."""
    copy = storage.copy

    def copy_or_die(source, target):
        if before(target):
            os.kill(os.getpid(), signal.SIGKILL)
        copy(source, target)

    storage.copy = copy_or_die
    push(candidate, serving, 5)


@pytest.mark.parametrize(("place", "seen"), [(".staging-", [1]), ("/2/", [1, 2])])
def test_a_killed_push_is_cleared_away_by_the_next(serving, tmp_path, place, seen):
    push(make_believe(tmp_path / "a"), serving, 5)
    storage.write(theirs := f"{serving.path}/0/cat.png", b"mine")
    second = make_believe(tmp_path / "b", 1)
    arguments = second, serving, lambda path: place in path and path.endswith(model_folder.GRAPH)
    process = multiprocessing.get_context("fork").Process(target=killed_push, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    # While the files upload, which takes nearly all the time, TensorFlow Serving sees no number.
    assert (serving.numbers(), serving.served()) == ([0, *seen], 1)

    number = push(second, serving, 5).version
    assert serving.names() == {"0", "1", str(number), ".leases", ".manifests", ".policy.json"}
    assert model_folder.holds(serving.version_path(number), "b")
    assert roll_back(serving, None).restored_version == 1
    assert push(make_believe(tmp_path / "b", number + 1), serving, 1).version is None
    assert (serving.numbers(), storage.read(theirs)) == ([0, number + 1], b"mine")


def test_a_promotion_that_is_killed_or_raced_leaves_one_whole_model(serving, tmp_path):
    for number, rival in enumerate(promotions.RIVALS):
        promotions.race(f"{serving.path}/race-{number}", tmp_path, rival, number % 2)
    promotions.kill_at_each_step(serving.path, tmp_path)
