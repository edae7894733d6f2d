import dataclasses
import errno
import functools
import itertools
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from components.io import model_folder, storage
from components.pusher.push import push
from components.registry import lease
from components.registry.decisions import promote, roll_back
from components.registry.folder import ServingFolder
from components.verdict import Check
from tests.blessings import half_pushed, make_believe
from tests.promotions import killed_after
from trainer.common.errors import InputError, WganError

pytestmark = pytest.mark.fast


@pytest.fixture
def serving(tmp_path):
    return ServingFolder(str(tmp_path / "serving"))


@pytest.fixture
def candidate(tmp_path):
    return lambda name, *baseline, **checks: make_believe(tmp_path / name, *baseline, **checks)


def served_name(serving):
    model = serving.version_path(serving.served())
    assert model_folder.is_as_pushed(model)
    return storage.read(f"{model}/saved_model.pb").decode()


def push_all(serving, candidate, names, keep=9):
    return [push(candidate(name, serving.served()), serving, keep).version for name in names]


def test_versions_count_from_one_and_old_ones_are_pruned(serving, candidate):
    assert (push_all(serving, candidate, "abc", keep=2), serving.numbers()) == ([1, 2, 3], [2, 3])
    manifest = model_folder.read(f"{serving.path}/3", model_folder.MANIFEST)
    assert (manifest["version"], manifest["replaces"], manifest["run_id"]) == (3, 2, "c")
    assert [check["name"] for check in manifest["checks"]] == ["quality", "serving"]


def test_the_served_model_is_not_pushed_again_unless_it_is_damaged(serving, candidate):
    assert push_all(serving, candidate, "aa") == [1, None]
    storage.write(f"{serving.path}/1/saved_model.pb", b"")
    assert push_all(serving, candidate, "a") == [2]


@pytest.mark.parametrize("which", ["blessing", "infra_blessing"])
def test_only_a_blessing_for_that_very_model_pushes(serving, candidate, which):
    own, other = candidate("a"), candidate("b")
    with pytest.raises(WganError, match="for another model"):
        push(dataclasses.replace(own, **{which: getattr(other, which)}), serving, 5)
    folder = getattr(own, which)
    (marker,) = (name for name in storage.names_under(folder) if "BLESSED" in name)
    os.remove(f"{folder}/{marker}")
    assert push(own, serving, 5).version is None
    for spoil in (
        lambda: storage.write(f"{folder}/verdict.json", b""),
        lambda: shutil.rmtree(folder),
    ):
        spoil()
        with pytest.raises(WganError, match="no readable verdict"):
            push(own, serving, 5)
    assert serving.served() is None


@pytest.mark.parametrize("which", ["check", "serving_check"])
def test_either_gate_alone_blocks_and_only_leftovers_are_removed(serving, candidate, which):
    push_all(serving, candidate, "xy")
    manifest = {"version": 3, "files": {"variables/variables.index": ""}}
    model_folder.write(f"{serving.path}/3", model_folder.MANIFEST, manifest)
    half_pushed(serving, 3)
    blocked = candidate("a", 2, **{which: Check.failed("quality", "")})
    assert (push(blocked, serving, keep=1).version, serving.numbers()) == (None, [1, 2])


def test_of_two_pushes_against_one_baseline_one_is_refused(serving, candidate):
    with ThreadPoolExecutor() as pool:
        pushes = [pool.submit(push, candidate(name), serving, 5) for name in "ab"]
    (refusal,) = filter(None, (one.exception() for one in pushes))
    assert "while this candidate was being judged" in str(refusal)
    assert serving.versions() == [1]


@pytest.mark.parametrize("writes", range(4))
def test_a_full_disk_leaves_the_served_model_whole(serving, candidate, monkeypatch, writes):
    push_all(serving, candidate, "a")
    second, write, left = candidate("b", 1), storage.write, [writes]

    def until_full(path, content):
        left[0] -= 1
        if left[0] < 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    with monkeypatch.context() as patched, pytest.raises(WganError, match="No space left"):
        patched.setattr(storage, "write", until_full)
        push(second, serving, 5)
    assert served_name(serving) == "a"
    assert serving.names() == {"1", ".lock", ".manifests", ".policy.json"}
    assert push(second, serving, 5).version == 2


def test_a_push_killed_at_any_step_leaves_a_whole_model_and_the_next_cleans_up(tmp_path, candidate):
    found = []
    for steps in itertools.count():
        serving = ServingFolder(str(tmp_path / f"serving-{steps}"))
        push_all(serving, candidate, "a")
        code = killed_after(steps, serving, functools.partial(push, candidate("b", 1), serving, 1))
        found.append(served_name(serving))
        assert serving.numbers()[-1] == serving.served()  # TensorFlow Serving takes the highest
        push_all(serving, candidate, "b", keep=1)
        assert serving.names() == {"2", ".lock", ".manifests", ".policy.json"}
        assert (served_name(serving), serving.numbers()) == ("b", [2])
        if code == 0:
            break
        assert code == -9
    assert found == sorted(found)
    assert min(found.count("a"), found.count("b")) > 5


def test_rollbacks_go_further_back_and_withdrawn_models_stay_out(serving, candidate):
    push_all(serving, candidate, "abc")
    judged_before = candidate("d", 3)
    assert (roll_back(serving, None).version, served_name(serving)) == (4, "b")
    with pytest.raises(WganError, match="while this candidate was being judged"):
        push(judged_before, serving, 9)
    assert "rolled back" in push(candidate("c", 4), serving, 9).why_not
    assert (roll_back(serving, None).restored_version, served_name(serving)) == (1, "a")
    with pytest.raises(InputError, match="no earlier model"):
        roll_back(serving, None)
    assert push_all(serving, candidate, "dbc", keep=1) == [None, None, None]
    assert (promote(serving, None).run_id, serving.versions()) == ("d", [6])
    assert push_all(serving, candidate, "bce") == [None, None, 7]


def test_a_withdrawn_model_returns_when_it_is_named(serving, candidate):
    push_all(serving, candidate, "ab")
    roll_back(serving, None)
    assert (roll_back(serving, 2).withdrawn_versions, served_name(serving)) == ([3], "b")
    assert not serving.is_withdrawn(serving.version_path(4))


@pytest.mark.parametrize(
    ("version", "words"), [(1, "has changed"), (2, "already served"), (7, "It keeps 1, 2")]
)
def test_a_rollback_that_cannot_be_done_changes_nothing(serving, candidate, version, words):
    push_all(serving, candidate, "ab")
    storage.write(f"{serving.path}/1/variables/variables.index", b"rot")
    before = storage.files_under(serving.path)
    with pytest.raises(InputError, match=words):
        roll_back(serving, version)
    assert [file.path for file in storage.files_under(serving.path)] == [f.path for f in before]


def test_a_lease_has_one_holder_at_a_time(tmp_path):
    inside = []

    def hold(number):
        with lease.held(str(tmp_path), patience=3):
            inside.append(number)
            time.sleep(0.02)
            inside.append(number)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(hold, range(6)))
    assert inside[::2] == inside[1::2]
    assert storage.names_under(str(tmp_path)) == ["6"]


def test_a_stalled_holder_is_passed_over_and_finds_out(tmp_path):
    with lease.held(str(tmp_path)) as stalled, lease.held(str(tmp_path), patience=0.1) as confirm:
        confirm()
        with pytest.raises(WganError, match="another took over"):
            stalled()


def test_a_holder_keeps_its_lease_through_one_long_upload(tmp_path):
    def take_over():
        with lease.held(str(tmp_path), patience=1):
            return time.monotonic()

    with ThreadPoolExecutor() as pool:
        with lease.held(str(tmp_path), patience=1) as confirm:
            waiter = pool.submit(take_over)
            time.sleep(2)
            confirm()
            finished = time.monotonic()
        assert waiter.result() > finished
