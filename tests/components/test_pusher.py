import errno
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from components import model_folder, storage
from components.pusher.push import push
from components.serving_folder import ServingFolder
from components.verdict import BLESSED, Check, Verdict
from trainer.errors import WganError
from trainer.settings import digest

PASSED = Check.at_most("quality", 1, 2, "", "")


@pytest.fixture
def serving(tmp_path):
    return ServingFolder(str(tmp_path / "serving"))


@pytest.fixture
def candidate(tmp_path):
    """Makes a model folder and its blessing."""

    def make(name, baseline=None, check=PASSED):
        model, blessing = tmp_path / name, tmp_path / f"{name}-blessing"
        for file in ("saved_model.pb", "variables/variables.index"):
            storage.write(str(model / file), name.encode())
        model_folder.write(str(model), model_folder.TRAINING, {"run_key": name})
        hashed = digest(model_folder.file_hashes(str(model)))
        Verdict([check], model_digest=hashed, baseline_version=baseline).save(str(blessing))
        (blessing / BLESSED).touch()
        return str(model), str(blessing)

    return make


def test_versions_count_from_one_and_old_ones_are_pruned(serving, candidate):
    versions = [push(*candidate(f"m{n}", n or None), serving, keep=2).version for n in range(3)]
    assert (versions, serving.versions()) == ([1, 2, 3], [2, 3])
    assert storage.read(f"{serving.path}/3/variables/variables.index") == b"m2"
    assert json.loads(storage.read(f"{serving.path}/3/{model_folder.MANIFEST}"))["version"] == 3


def test_the_served_model_is_not_pushed_again_unless_it_is_damaged(serving, candidate):
    push(*candidate("same"), serving, 5)
    assert push(*candidate("same", 1), serving, 5).version is None
    storage.write(f"{serving.path}/1/saved_model.pb", b"")
    assert push(*candidate("same", 1), serving, 5).version == 2


def test_only_a_blessing_for_that_very_model_pushes(serving, candidate):
    (model, blessing), (_, for_another) = candidate("a"), candidate("b")
    with pytest.raises(WganError, match="for another model"):
        push(model, for_another, serving, 5)
    assert push(*candidate("c", check=Check.failed("quality", "")), serving, 5).version is None
    storage.delete(f"{blessing}/{BLESSED}")
    assert push(model, blessing, serving, 5).version is None
    shutil.rmtree(blessing)
    with pytest.raises(WganError, match="no readable verdict"):
        push(model, blessing, serving, 5)
    assert serving.served() is None


def test_of_two_pushes_against_one_baseline_one_is_refused(serving, candidate):
    with ThreadPoolExecutor() as pool:
        pushes = [pool.submit(push, *candidate(name), serving, 5) for name in "ab"]
    (refusal,) = filter(None, (one.exception() for one in pushes))
    assert "while this candidate was being judged" in str(refusal)
    assert serving.versions() == [1]


@pytest.mark.parametrize("writes", range(4))
def test_a_full_disk_leaves_the_served_model_whole(serving, candidate, monkeypatch, writes):
    push(*candidate("first"), serving, 5)
    second, write, left = candidate("second", 1), storage.write, [writes]

    def until_full(path, content):
        assert serving.served() == 1
        left[0] -= 1
        if left[0] < 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    with monkeypatch.context() as patched, pytest.raises(WganError, match="No space left"):
        patched.setattr(storage, "write", until_full)
        push(*second, serving, 5)
    assert push(*second, serving, 5).version == 2
