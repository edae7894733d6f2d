"""The data, work, serving and output folders, placed inside one another."""

import json
import os
import random
from collections import Counter
from pathlib import Path

import pytest

from components.ingest.sources.find import find
from components.io import buckets, storage
from components.pusher.push import push
from components.training import folders
from pipeline.config import Config
from pipeline.workdir import overlap, retention
from pipeline.workdir.layout import Workdir, new_run_id
from tests.blessings import make_believe
from tests.support import wgan
from trainer.common.errors import InputError
from trainer.common.hashes import digest

pytestmark = pytest.mark.fast


def put(root, *names):
    for name in names:
        storage.write(f"{root}/{name}", f"theirs: {name}".encode())


def config_of(root, data, serving=None, name="shoes", **more):
    path = serving and os.path.normpath(f"{root}/{serving}")
    data = os.path.normpath(f"{root}/{data}")
    return Config(name=name, data={"path": data}, serving={"path": path}, **more)


def read_as_data(config):
    entries = (entry for part in find(config.data.path).parts for entry in part.entries)
    return {os.path.realpath(entry.path) for entry in entries if not entry.problem}


@pytest.mark.parametrize(
    ("images", "arguments", "words"),
    [
        ("digits/{}", ["digits", "--set=name=digits", "--set=serving.path=."], "serving.path"),
        ("training/shoes/{}", ["training/shoes", "--set=name=shoes", "--workdir=."], "--workdir"),
        ("photos/{}", ["photos", "--workdir=photos"], "would become training data"),
    ],
)
def test_layouts_that_lost_or_polluted_images_are_refused_before_any_work(
    tmp_path, images, arguments, words
):
    put(tmp_path, *(f"{images.format(label)}/{n}.png" for label in range(10) for n in range(40)))
    before = sorted(tmp_path.rglob("*"))
    done = wgan("run", *arguments, cwd=tmp_path)
    assert (done.returncode, sorted(tmp_path.rglob("*"))) == (2, before)
    assert words in done.stderr


@pytest.mark.parametrize(
    ("data", "work", "serving", "is_safe"),
    [
        (".", "wgan-work", None, True),
        ("photos", ".", None, True),
        ("photos", "work", "photos/models", True),
        ("*.png", ".", None, True),
        ("shoes/photos", "work", ".", True),
        ("photos", "work", "work/models", True),
        ("**/*.png", ".", None, False),
        ("photos", "photos/cats", None, False),  # the class would be passed over
        (".", "work", "digits", False),  # so would `digits/shoes/0`
        ("photos", "work", "work/training", False),
        ("photos", "models/shoes", "models", False),  # one lock for both
        ("photos", "models/shoes/7", "models", False),
        ("linked", "work", None, False),
        ("photos", "spilling", None, False),
        ("old", "work", None, False),
    ],
)
def test_only_what_cannot_be_made_safe_is_refused(tmp_path, data, work, serving, is_safe):
    put(tmp_path, "a.png", "photos/cats/1.png", "shoes/photos/1.png", "digits/shoes/0/1.png")
    put(tmp_path, "old/1.png", "old/wgan-workdir.json", "old/training/grid.png")
    for link, target in (("linked/more", "work/training/shoes"), ("spilling/training", "photos")):
        (tmp_path / link).parent.mkdir()
        (tmp_path / link).symlink_to(tmp_path / target)
    arguments = Workdir.at(f"{tmp_path}/{work}"), config_of(tmp_path, data, serving)
    if is_safe:
        overlap.check(*arguments)
    else:
        with pytest.raises(InputError):
            overlap.check(*arguments)


def test_what_data_exclude_leaves_out_is_free_for_outputs(tmp_path):
    put(tmp_path, "photos/1.png")
    config = Config(data={"path": f"{tmp_path}/photos", "exclude": ["made"]})
    overlap.check_export(f"{tmp_path}/photos/made", Workdir(f"{tmp_path}/work"), config)
    with pytest.raises(InputError, match="exclude"):
        overlap.check_export(f"{tmp_path}/photos/other", Workdir(f"{tmp_path}/work"), config)


def test_buckets_are_held_apart_by_their_names_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(buckets, "_client", None)  # no request may go out

    def check(data, serving):
        config = Config(name="shoes", data={"path": data}, serving={"path": serving})
        overlap.check(Workdir(str(tmp_path)), config)

    check("s3://bucket/shoes-2", "s3://bucket")
    with pytest.raises(InputError, match="overlap"):
        check("s3://bucket/shoes/", "s3://bucket")


def test_a_work_folder_that_lost_its_marker_is_still_not_read(tmp_path):
    put(tmp_path, "a.png", f"work/logs/{new_run_id()}.log", "work/training/grid.png")
    config = config_of(tmp_path, ".")
    overlap.check(Workdir(f"{tmp_path}/work"), config)
    assert read_as_data(config) == {f"{tmp_path}/a.png"}


@pytest.mark.parametrize("out", ["photos/new", "link/grid.png", "work/serving/shoes/9", "."])
def test_an_output_may_not_land_in_the_data_or_among_our_files(tmp_path, out):
    put(tmp_path, "photos/photos/1.png")
    (tmp_path / "link").symlink_to("photos")
    done = wgan("data", "photos", "--workdir=work", "--export", out, cwd=tmp_path)
    assert (done.returncode, f"--export {out}" in done.stderr) == (2, True)


def test_samples_stay_out_of_the_images_that_a_manifest_lists(tmp_path):
    put(tmp_path, "images/000001.png")
    (tmp_path / "list.csv").write_text("path\nimages/000001.png\n")
    data = {"path": f"{tmp_path}/list.csv"}
    others = "--out", Workdir(f"{tmp_path}/work"), f"{tmp_path}/serving", [data]
    overlap.check_output(f"{tmp_path}/new", *others)
    with pytest.raises(InputError, match="is part of the data"):
        overlap.check_output(f"{tmp_path}/images", *others)


@pytest.mark.parametrize("out", ["photos/notes.txt", "originals/1.png"])
def test_no_file_of_the_data_is_replaced_even_behind_a_link(tmp_path, out):
    put(tmp_path, "photos/notes.txt", "originals/1.png", "originals/unused.png")
    (tmp_path / "photos/1.png").symlink_to(tmp_path / "originals/1.png")
    others = Workdir(f"{tmp_path}/work"), f"{tmp_path}/serving", [{"path": f"{tmp_path}/photos"}]
    for free in ("photos/new.onnx", "originals/unused.png"):
        overlap.check_file(f"{tmp_path}/{free}", *others)
    with pytest.raises(InputError, match="would be lost"):
        overlap.check_file(f"{tmp_path}/{out}", *others)


def test_a_kubeflow_package_replaces_no_image(tmp_path):
    put(tmp_path, "photos/1.png")
    cluster = {"image": "wgan", "volume": "claim", "mount": str(tmp_path)}
    config = {"data": {"path": "photos"}, "serving": {"path": "models"}, "kubeflow": cluster}
    (tmp_path / "a.yaml").write_text(json.dumps(config))
    done = wgan("kubeflow", "compile", "a.yaml", "--out=photos/1.png", cwd=tmp_path)
    assert (done.returncode, "would be lost" in done.stderr) == (2, True)


# The names that we use ourselves, so that a folder of the user's often has one.
NAMES = ["shoes", "training", "artifacts", "serving", "logs", "scratch", "cache", "1", "2024", "a"]
THEIRS = ["1.png", "notes.txt", "saved_model.pb.bak", "run.log"]


def a_night(workdir, config, number, models):
    """Writes what a run writes, and prunes as a run does."""
    run_id, key, serving = new_run_id(), digest(number), workdir.serving(config)
    workdir.create()
    with workdir.exclusive(), retention.upheld(workdir, config, is_exclusive=True):
        folders.make_room(workdir / "training/shoes", key)
        for name in (
            f"logs/{run_id}.log",
            f"scratch/{run_id}/decoded/index.json",
            f"cache/features-1-resnet18-{key}-float32.safetensors",
            f"training/shoes/{key}/samples/00000010.png",
            f"artifacts/shoes/ImageIngest/examples/{number}/seal.json",
            f"artifacts/shoes/Report/report/{number}/samples.png",
        ):
            storage.write(workdir / name, b"ours")
        push(make_believe(models / key, serving.served()), serving, keep=1)


def test_no_layout_harms_a_foreign_file_or_feeds_us_our_own(tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "KEPT", {k: min(n, 1) for k, n in retention.KEPT.items()})
    outcomes = Counter()
    for seed in range(100):
        chance, root = random.Random(seed), tmp_path / str(seed)
        places = [root]
        for _ in range(5):
            inner = chance.choices(NAMES, k=chance.choice([0, 1, 1, 2, 2]))
            places.append(Path(chance.choice(places), *inner))
        data, work, serving, out = chance.sample(places, 4)
        foreign = {data / "0.png", data / "1/0.png"}
        for _ in range(4):
            inner = chance.choices(NAMES, k=chance.randrange(4))
            foreign.add(Path(chance.choice(places), *inner, chance.choice(THEIRS)))
        for path in foreign:
            storage.write(str(path), str(path).encode())
        if chance.random() < 0.3:
            (data / "link").symlink_to(chance.choice(places))
        workdir = Workdir(str(work))
        config = config_of("/.", data, chance.choice([serving, serving, None]))
        theirs = read_as_data(config)
        try:
            overlap.check(workdir, config)
        except InputError:
            outcomes["refused"] += 1
            is_safe = False
        else:
            outcomes["nested" if data in work.parents or work in data.parents else "apart"] += 1
            is_safe = True
        if str(work) == workdir.serving(config).path:  # the push would wait for the run's own lock
            continue
        # Pruning runs on a refused layout too: the proofs alone must protect every file.
        for number in (1, 2):
            a_night(workdir, config, number, tmp_path / f"models-{seed}")
            for folder in (f"training/shoes/{digest(number)}", "artifacts/shoes/Report/report/1"):
                foreign.add(path := work / folder / f"theirs-{number}.png")
                storage.write(str(path), str(path).encode())
        retention.clean(workdir)
        assert [path for path in foreign if path.read_bytes() != str(path).encode()] == [], seed
        assert not (work / "artifacts/shoes/Report/report/1/samples.png").exists(), seed
        if is_safe:
            overlap.check(workdir, config)  # and on every later night
            try:
                overlap.check_export(str(out), workdir, config)
                storage.write(f"{out}/sample.png", b"ours")
            except InputError:
                outcomes["output refused"] += 1
            assert read_as_data(config) == theirs, seed
    assert len(outcomes) == 4
    assert min(outcomes.values()) >= 5, outcomes
