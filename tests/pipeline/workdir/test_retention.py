import os
import re

import pytest

from components.io import storage
from components.training import folders
from pipeline.config import Config
from pipeline.workdir import retention
from pipeline.workdir.layout import Workdir, new_run_id
from tests.support import ROOT, wgan, wgan_json
from trainer.common.errors import InputError, WganError
from trainer.common.hashes import digest

pytestmark = pytest.mark.fast

CONFIG = Config(name="shop", data={"path": "/images"})
ARTIFACTS = "artifacts/shop"


@pytest.fixture
def work(tmp_path):
    workdir = Workdir(str(tmp_path / "wgan-work"))
    workdir.create()
    return workdir


def put(work, *names):
    for name in names:
        storage.write(work / name, b"12345")


def numbers(work, output):
    return sorted(map(int, os.listdir(work / f"{ARTIFACTS}/{output}")))


def nights(work, count):
    for n in range(1, count + 1):
        put(
            work,
            f"logs/20260101-000000-00{n:04x}.log",
            f"training/shop/{digest(n)}/checkpoint.safetensors",
            f"{ARTIFACTS}/ImageIngest/examples/{n}/seal.json",
            f"{ARTIFACTS}/Trainer/model/{n}/Format-Serving/saved_model.pb",
            f"{ARTIFACTS}/Report/report/{n}/report.html",
        )


def test_a_failed_run_prunes_too_and_its_remains_push_out_nothing_whole(work):
    with pytest.raises(ZeroDivisionError), retention.upheld(work, CONFIG, is_exclusive=True):
        nights(work, 103)
        put(work, f"{ARTIFACTS}/ImageIngest/examples/104/images/00000-00000.tfrecord")
        os.makedirs(work / f"{ARTIFACTS}/Trainer/model/104")
        raise ZeroDivisionError
    assert numbers(work, "ImageIngest/examples") == [103]
    assert numbers(work, "Trainer/model") == [*range(94, 104)]
    assert numbers(work, "Report/report") == [*range(4, 104)]
    assert (len(os.listdir(work / "logs")), len(os.listdir(work / "training/shop"))) == (100, 5)


def test_a_killed_gates_scratch_goes_at_once_and_a_foreign_file_in_it_stays(work):
    nights(work, 1)
    folder = f"{ARTIFACTS}/GanEvaluator/evaluation/2"
    names = ["eval_config.json", "scratch/notes.txt"]
    ours = ["scratch/real/00000.npz", "scratch/real/00000.npz.json"]
    put(work, *(f"{folder}/{name}" for name in names + ours))
    with retention.upheld(work, CONFIG, is_exclusive=True):
        assert sorted(storage.names_under(work / folder)) == names


def test_class_folders_are_never_taken_for_old_training_runs(work):
    classes = [f"training/shop/{label}/samples/00000001.png" for label in range(10)]
    put(work, *classes)
    nights(work, 6)
    folders.make_room(work / "training/shop", digest(1))
    left = set(os.listdir(work / "training/shop")) - set("0123456789")
    assert (len(left), digest(1) in left) == (5, True)
    assert all(storage.is_file(work / name) for name in classes)


def test_scratch_stays_while_its_command_lives(work):
    with work.scratch(CONFIG, new_run_id()) as living:
        killed = f"scratch/{new_run_id()}"
        put(work, f"{killed}/real/decoded/index.json", f"{killed}/notes.json")
        storage.write(f"{living.folder}/decoded/index.json", b"")
        retention.clean(work)
        assert storage.names_under(living.folder) == ["decoded/index.json"]
    assert storage.names_under(work / "scratch") == [f"{killed[8:]}/notes.json"]


def test_clean_frees_what_its_dry_run_names_and_nothing_else(work, tmp_path):
    nights(work, 1)
    remade = [
        "metadata.sqlite.damaged",
        "cache/features-1-resnet18-0-float32.safetensors",
        f"{ARTIFACTS}/ImageIngest/examples/1/seal.json",
    ]
    theirs = ["cache/mine.safetensors", "car.damaged", "artifacts/own/Trainer/model/1/index.json"]
    put(work, *remade, *theirs, "metadata.sqlite", "serving/shop/1/saved_model.pb")
    before = set(storage.names_under(work.path))
    assert "Would free 15 bytes" in wgan("clean", "--dry-run", cwd=tmp_path).stdout
    assert before <= set(storage.names_under(work.path))
    result = wgan_json("clean", cwd=tmp_path)
    assert before - set(storage.names_under(work.path)) == set(remade)
    assert (result["bytes"], len(result["removed"])) == (15, 3)


def test_clean_refuses_a_busy_folder_and_one_that_is_not_ours(work, tmp_path):
    with work.exclusive(), pytest.raises(WganError, match="Another run"):
        retention.clean(work)
    with pytest.raises(InputError, match="not a work folder"):
        retention.clean(Workdir(str(tmp_path)))
    assert os.listdir(tmp_path) == ["wgan-work"]


def test_the_docs_state_every_retention():
    rows = re.findall(r"^\| ([^|]+) \|[^|]+\| (\d+)", (ROOT / "docs/files.md").read_text(), re.M)
    assert {kind: int(count) for kind, count in rows} == retention.KEPT
