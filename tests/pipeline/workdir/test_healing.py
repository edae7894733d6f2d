"""Damage in a work folder that has served one night."""

import contextlib
import hashlib
import json
import sqlite3
from pathlib import Path

import pytest

from components.io import damage, storage
from pipeline.experiments.study.notebook import Notebook
from pipeline.workdir import lineage
from pipeline.workdir.layout import Workdir
from tests import nights
from tests.support import fashion, write_images
from trainer.common.errors import InputError

HARMS = {
    "halved": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "one word changed": lambda content: content.replace(b"night", b"fight", 1),
}


def harm(path, how="halved"):
    Path(path).write_bytes(HARMS[how](Path(path).read_bytes()))


@pytest.mark.parametrize("how", HARMS)
def test_a_seal_finds_any_change_and_lets_foreign_files_be(tmp_path, how):
    storage.write(f"{tmp_path}/a/shard", b"one night")
    assert not damage.is_sound(str(tmp_path), "")
    damage.seal(str(tmp_path))
    storage.write(f"{tmp_path}/notes.txt", b"")
    assert damage.is_sound(str(tmp_path), "")
    harm(tmp_path / "a/shard", how)
    assert not damage.is_sound(str(tmp_path), "")
    assert not damage.is_sound(str(tmp_path), "")
    assert storage.names_under(str(tmp_path)) == ["a/shard.damaged", "notes.txt", "seal.json"]


@pytest.fixture
def used(tmp_path):
    """A work folder whose metadata a run has written and sealed."""
    workdir = Workdir(str(tmp_path))
    with lineage.opened(workdir, workdir / "artifacts/shop"):
        write_to(workdir, "CREATE TABLE night (name)", "INSERT INTO night VALUES ('a')")
    return workdir


def write_to(workdir, *statements):
    with contextlib.closing(sqlite3.connect(workdir / "metadata.sqlite")) as database, database:
        for statement in statements:
            database.execute(statement)


@pytest.mark.parametrize("how", HARMS)
def test_damaged_metadata_is_set_aside(used, how):
    harm(used / "metadata.sqlite", how)
    lineage.heal(used)
    assert storage.names_under(used.path) == ["metadata.sqlite.damaged"]


def test_metadata_that_another_program_wrote_to_stays_until_it_is_full(used, monkeypatch):
    write_to(used, "INSERT INTO night VALUES ('b')")
    lineage.heal(used)
    assert "metadata.sqlite" in storage.names_under(used.path)
    monkeypatch.setattr(lineage, "MOST_BYTES", 1000)
    lineage.heal(used)
    assert storage.names_under(used.path) == ["metadata.previous.sqlite"]


def test_a_damaged_marker_is_written_again_and_a_newer_one_is_obeyed(tmp_path):
    workdir, marker = Workdir(str(tmp_path)), tmp_path / "wgan-workdir.json"
    workdir.create()
    harm(marker)
    workdir.create()
    assert json.loads(marker.read_text()) == {"format": 1}
    assert Path(f"{marker}.damaged").exists()
    marker.write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer"):
        workdir.create()


def test_someone_elses_metadata_is_not_adopted(tmp_path):
    (tmp_path / "metadata.sqlite").write_text("theirs")
    with pytest.raises(InputError, match="not written by wgan"):
        Workdir(str(tmp_path)).create()


def test_a_damaged_result_of_the_study_is_made_again(tmp_path):
    notebook = Notebook(str(tmp_path))
    notebook.result("title", 0, lambda: 1)
    harm(next(tmp_path.iterdir()))
    assert [notebook.result("title", 0, lambda n=n: n) for n in (2, 3)] == [2, 2]


def test_a_search_goes_on_from_a_torn_journal(tmp_path):
    from pipeline.experiments import search

    path = str(tmp_path / "journal.log")
    search._opened(path).optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=6)
    harm(path)
    search._opened(path).optimize(lambda trial: -1, n_trials=1)
    study = search._opened(path)
    assert (study.best_value, 2 < len(study.trials) < 7) == (-1, True)


@pytest.fixture
def home(tmp_path):
    images, labels = fashion()
    write_images(tmp_path / "images", images[:300], labels)
    (tmp_path / "shop.yaml").write_text(nights.TINY)
    return tmp_path


def run(home, *arguments, code=0):
    return nights.wgan_json("run", "shop.yaml", *arguments, cwd=home, code=code)


def hashes(*folders):
    files = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


@pytest.mark.slow
def test_each_night_after_damage_says_so_and_gives_the_same_verdict(home):
    first, work = run(home), home / "wgan-work"
    assert run(home)["unchanged"]

    def healed(path, *arguments):
        result = run(home, *arguments)
        assert any(str(path) in warning for warning in result["warnings"]), result["warnings"]
        assert "unchanged" not in result
        assert result["data"]["fingerprint"] == first["data"]["fingerprint"]
        assert result["metrics"]["frechet"] == pytest.approx(first["metrics"]["frechet"])
        return result

    harm(first["report"], "zeroed")
    assert "</html>" in Path(healed(first["report"])["report"]).read_text()

    shard = next(
        work.glob("artifacts/shop/ImageTransform/transformed_examples/*/Split-eval/*.tfrecord")
    )
    harm(shard)
    (shard.parent / "notes.txt").write_text("keeps the folder in being")
    healed(shard, "--set=gate.max_fid=1e5")
    assert Path(f"{shard}.damaged").exists()
    assert (shard.parent / "notes.txt").exists()

    harm(work / "metadata.sqlite")
    healed(work / "metadata.sqlite", "--set=gate.max_fid=1e4")


@pytest.mark.slow
def test_without_its_metadata_a_run_writes_into_no_earlier_folder(home):
    run(home)
    artifacts = home / "wgan-work/artifacts/shop"
    earlier = [*artifacts.glob("Report/report/*"), *artifacts.glob("GanEvaluator/*/[0-9]*")]
    before = hashes(*earlier)
    (home / "wgan-work/metadata.sqlite").unlink()
    run(home, "--set=gate.max_fid=1e-3", code=3)
    assert hashes(*earlier) == before
    markers = sorted(artifacts.glob("GanEvaluator/blessing/*/*BLESSED"))
    assert len({marker.parent for marker in markers}) == len(markers) == 2
