"""The serving folder among other people's files, damaged, and after years of use."""

import errno
import itertools
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from components.io import model_folder, storage
from components.pusher.push import push
from components.registry import history, retention, status
from components.registry.decisions import promote, roll_back
from components.registry.folder import ServingFolder
from components.served_model import snapshot
from components.verdict import Check
from tests.blessings import half_pushed, make_believe
from tests.support import wgan
from trainer.common import description
from trainer.common.description import Labels
from trainer.common.errors import InputError, WganError
from trainer.common.hashes import digest

pytestmark = pytest.mark.fast

SPOILERS = {
    "halved": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "other JSON": lambda path: path.write_text('{"format": 1}'),
    "deleted": Path.unlink,
}


@pytest.fixture
def serving(tmp_path):
    return ServingFolder(str(tmp_path / "serving/shoes"))


@pytest.fixture
def night(tmp_path, serving):
    """Looks up the baseline and pushes, as a run does. What a rollback holds back is promoted."""
    counter = itertools.count()

    def run(name, keep=9, **checks):
        baseline = snapshot.take(serving, str(tmp_path / f"served-{next(counter)}"))
        outcome = push(make_believe(tmp_path / name, baseline, **checks), serving, keep)
        return (
            promote(serving, outcome.staged).pushed_version if outcome.staged else outcome.version
        )

    return run


def contents(folder):
    return {name: storage.read(f"{folder}/{name}") for name in storage.names_under(str(folder))}


def test_numbered_folders_of_others_are_neither_versions_nor_deleted(serving, night, tmp_path):
    night("a")
    root = Path(serving.path)
    shutil.copytree(root / "1", root / "7")  # kept by hand
    shutil.copytree(tmp_path / "a", root / "8")  # never pushed
    for name in ("0/cat.png", "2024/taxes.pdf", "1/notes.txt", ".staging/mine", "9" * 200, "33"):
        storage.write(str(root / name), b"mine")
    (root / "12").mkdir()
    theirs = {k: v for k, v in contents(root).items() if v == b"mine" or k[:2] in ("7/", "8/")}

    assert serving.versions() == [1]
    assert (
        "2024 was not pushed by this pipeline" in status.describe_folder(serving, 1)["warnings"][-1]
    )
    assert (night("a"), serving.versions()) == (None, [1, 2025])  # above what a server would load
    assert night("b", keep=1, check=Check.failed("quality", "")) is None
    assert night("b", keep=1) == 2026
    assert night("c", keep=1) == 2027
    assert (serving.versions(), serving.concerns()) == ([2027], [])
    assert theirs.items() <= contents(root).items()
    assert (root / "12").is_dir()
    assert list(contents(root / "1")) == ["notes.txt"]


def test_the_first_releases_versions_and_leftovers_are_pruned(serving, night):
    night("a"), night("b")
    shutil.rmtree(f"{serving.path}/.manifests")
    shutil.copytree(serving.version_path(2), f"{serving.path}/.staging")
    half_pushed(serving, 3)
    assert night("c", keep=1) == 4
    assert serving.names() == {"4", ".lock", ".manifests", ".policy.json"}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_no_one_damaged_file_changes_the_baseline_or_lets_a_withdrawn_model_in(
    serving, night, tmp_path, spoil
):
    night("aa"), night("bb")
    roll_back(serving, None)
    shutil.copytree(serving.path, tmp_path / "sound")
    expected = model_folder.file_hashes(serving.version_path(3))
    for index, name in enumerate(storage.names_under(serving.path)):
        shutil.rmtree(serving.path)
        shutil.copytree(tmp_path / "sound", serving.path)
        spoil(Path(serving.path, name))
        assert status.describe_folder(serving, 1)["served_version"] in (1, 3), name
        uri = str(tmp_path / f"look-{index}")
        assert snapshot.take(serving, uri) == 3, name
        baseline = snapshot.load(uri)
        assert model_folder.file_hashes(baseline.folder) == expected, name
        assert baseline.facts(model_folder.MANIFEST)["restores"] == 1
        assert (night("aa"), night("bb"), night("cc", keep=1)) == (None, None, 4), name
        assert night("bb") is None, name


def test_a_damaged_version_is_not_called_served_and_is_mended_from_its_run(
    serving, night, tmp_path, monkeypatch
):
    night("a"), night("b")
    storage.write(f"{serving.path}/2/saved_model.pb", b"")
    shown = wgan("status", f"--workdir={tmp_path}").stdout
    assert "Version 1 is served" in shown
    assert "shoes/2 is damaged (saved_model.pb)" in shown
    with pytest.raises(WganError, match=r"shoes/2 is damaged \(saved_model.pb\).*wgan rollback"):
        night("c")
    record = SimpleNamespace(candidate=str(tmp_path / "b"))
    monkeypatch.setattr(history, "load", lambda _, run_id: {"b": record}[run_id])
    assert (night("b"), serving.served(), serving.concerns()) == (None, 2, [])


@pytest.mark.parametrize("cure", ["rollback", "delete"])
def test_what_cannot_be_mended_is_cured_as_the_error_says(serving, night, cure):
    night("a"), night("b")
    Path(serving.path, "2/saved_model.pb").unlink()
    with pytest.raises(WganError, match="no sound copy is left"):
        night("c")
    roll_back(serving, None) if cure == "rollback" else shutil.rmtree(serving.version_path(2))
    assert night("c") == {"rollback": 4, "delete": 3}[cure]


def test_a_first_release_version_with_a_damaged_manifest_is_still_the_baseline(serving, night):
    night("a")
    shutil.rmtree(f"{serving.path}/.manifests")
    storage.write(f"{serving.path}/1/{model_folder.MANIFEST}", b"{")
    assert (serving.served(), night("b")) == (1, 2)


def test_a_rollback_that_fails_at_any_write_is_done_wholly_or_not_at_all(
    serving, night, tmp_path, monkeypatch
):
    night("a"), night("b")
    shutil.copytree(serving.path, tmp_path / "before")
    write, seen = storage.write, set()
    for writes in range(8):
        shutil.rmtree(serving.path)
        shutil.copytree(tmp_path / "before", serving.path)
        left = iter(range(writes))

        def until_full(path, content, left=left):
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            write(path, content)

        with monkeypatch.context() as patched:
            patched.setattr(storage, "write", until_full)
            try:
                expected = {1: False, 2: True, roll_back(serving, None).version: False}
            except WganError:
                expected = {1: False, 2: False}
        shown = status.describe_folder(serving, 1)["versions"]
        assert {one["version"]: one["withdrawn"] for one in shown} == expected
        night("c")
        assert (night("b") is None) == expected[2]
        seen.add(expected[2])
    assert seen == {False, True}


def test_the_first_releases_failed_rollback_is_not_shown_as_done(serving, night):
    night("a"), night("b")
    storage.write_json(f"{serving.withdrawals_path}/b.json", {"format": 1, "version": 2})
    assert [one["withdrawn"] for one in status.describe_folder(serving, 1)["versions"]] == [
        False,
        False,
    ]


def test_old_runs_and_withdrawals_expire(serving, night):
    runs = [f"20250101-{number:06d}-00abcd.json" for number in range(retention.KEPT_RUNS + 3)]
    marks = [f"{digest(number)}.json" for number in range(retention.KEPT_WITHDRAWALS + 3)]
    for folder, names in ((serving.runs_path, runs), (serving.withdrawals_path, marks)):
        for number, name in enumerate(["0 notes.json", *names]):
            storage.write_json(f"{folder}/{name}", {"format": 1, "version": number})
    night(runs[0].removesuffix(".json"))  # the run of a kept version stays
    assert set(storage.names_under(serving.runs_path)) == {"0 notes.json", runs[0], *runs[3:]}
    assert set(storage.names_under(serving.withdrawals_path)) == {"0 notes.json", *marks[3:]}


def test_a_description_is_read_under_its_own_format(tmp_path, monkeypatch):
    monkeypatch.setattr(description, "FORMAT", model_folder.FORMAT + 1)
    storage.write(
        f"{tmp_path}/{description.FILE_NAME}", description.encode([8, 8, 1], 4, Labels(["a"]))
    )
    assert model_folder.labels(str(tmp_path)) == ["a"]
    monkeypatch.undo()
    with pytest.raises(InputError, match="newer wgan-pipeline"):
        model_folder.labels(str(tmp_path))
