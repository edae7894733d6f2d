"""Folders of samples. The commands run in forks, on one small conditional model."""

import csv
import os
import shutil
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras
from hypothesis import given, strategies
from PIL import Image, PngImagePlugin

from components.ingest.sources.find import find
from components.io import signed_png, storage
from components.pusher.push import push
from components.registry import history
from components.registry.folder import ServingFolder
from components.verdict import Check
from pipeline.sampling import folder as sample_folder
from pipeline.sampling.folder import SampleFolder, read_manifest
from pipeline.sampling.plan import Plan, Request, folder_names
from tests import nights
from tests.blessings import blessed
from tests.exports import exported
from tests.support import run_record
from trainer.common.description import Labels
from trainer.common.errors import InputError

LABELS = ["train", "test", "=1+1", "../up", "Train"]
NAMES = ["train", "test", "%3D1+1", "%2E.%2Fup", "Train~4"]


def rows(folder):
    with open(folder / "manifest.csv", newline="") as file:
        return list(csv.DictReader(file))


def pngs(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*.png"))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Version 1 is served, and a run's candidate was blocked."""
    home = tmp_path_factory.mktemp("home")
    serving = ServingFolder(str(home / "wgan-work/serving/shop"))
    first = blessed(exported(home / "first", LABELS, (16, 20, 3)))
    first.provenance["config"] = {"data": {"path": str(home / "none/data")}}
    push(first, serving, 5)
    candidate = exported(home / "blocked", LABELS, (16, 20, 3), seed=1)
    verdict = {"verdict": "blocked", "checks": [Check.failed("quality", "")]}
    history.save(serving, run_record(candidate=candidate, **verdict))
    return home


@pytest.fixture(scope="module")
def second(home):
    """The result of a second call on the folder `set`."""

    def sample(*arguments):
        return nights.wgan_json("sample", "--out=set", *arguments, cwd=home)

    assert sample("--per-class=60", "--version=1")["images"] == 300
    return sample("--per-class=2", "--label=test", "--model=blocked")


def test_a_labelled_sets_manifest_is_true_after_a_second_call(home, second):
    told = " ".join(second["warnings"])
    assert all(words in told for words in ("blocked by quality", "60 images", "240 earlier"))

    listed = rows(home / "set")
    assert sorted(row["path"] for row in listed) == pngs(home / "set")
    assert [row["seed"] for row in listed if row["version"] != "1"] == ["1", "6"]
    models = {name: tf.saved_model.load(str(home / name)) for name in ("first", "blocked")}
    for row in listed:
        feed = {"seed": int(row["seed"]), "label": NAMES.index(row["label"])}
        draw = models["first" if row["version"] == "1" else "blocked"].signatures["serving_default"]
        (image,) = draw(**{k: tf.constant([v], tf.int64) for k, v in feed.items()})["image"]
        np.testing.assert_array_equal(Image.open(home / "set" / row["path"]), image)


@pytest.mark.slow
def test_keras_and_ingest_read_a_set_back_with_its_labels(home, second):
    listed = rows(home / "set")
    read = keras.utils.image_dataset_from_directory(
        home / "set", image_size=(16, 20), shuffle=False, batch_size=300
    )
    ((_, numbers),) = read
    by_keras = zip(read.file_paths, numbers.numpy(), strict=True)
    assert {os.path.relpath(path, home / "set"): read.class_names[n] for path, n in by_keras} == {
        row["path"]: row["label"] for row in listed
    }
    data = nights.wgan_json("data", "set", cwd=home)["data"]
    assert (data["labels"], data["skipped"]) == (dict.fromkeys(NAMES, 60) | {"test": 2}, [])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--version=7"], "has no version 7. It keeps 1"),
        (["--model=wgan-work"], "is not a whole SavedModel"),
        (["--model=first", "--version=1"], "not both"),
        (["--out=none/data/more"], "would become training data"),
        (["-n10000000000"], "at most 10,000,000 images"),
        (["--per-class=9000000"], "at most 10,000,000 images"),
        (["--per-class=2", "-n2"], "neither -n nor"),
    ],
)
def test_a_mistake_writes_nothing(home, arguments, words):
    done = nights.wgan("sample", "--out=none", *arguments, cwd=home)
    assert (done.returncode, words in done.stderr, (home / "none").exists()) == (2, True, False)


@given(strategies.lists(strategies.text() | strategies.text("=.aA/ %~0", max_size=3), unique=True))
def test_any_labels_give_distinct_safe_names(labels):
    labels = [*labels, "CON", "thumbs.db", "manifest.csv", "é" * 300, "\t=x", "＝x", "a;=x"]
    names = folder_names(labels)
    assert len({name.casefold() for name in names}) == len(labels)
    assert names[:3] == folder_names(labels[:3])
    for name in names:
        assert name.isprintable() and 0 < len(name.encode()) < 255
        assert name == name.strip(" .") and not set(name) & set('/\\:*?"<>|;')
        assert name[0] not in "=+-@＝" or name[1:].isdigit()
    assert [unquote(name) for name in names[-3:]] == labels[-3:]
    assert not {"CON", "thumbs.db", "manifest.csv"} & set(names)


def test_ordinary_labels_stay_as_they_are():
    labels = ["T-shirt", "ankle boot", "猫", "tench, Tinca tinca", "-1", "007", "c++"]
    assert folder_names(labels) == labels


def png_of(version):
    return signed_png.encode(np.full((2, 2, 1), int(version), np.uint8))


def fill(folder, version, count, per_class=None, pngs=None, seed=0):
    """Each image's pixels are its version."""
    plan = Plan.from_request(
        Request(str(folder), count, seed, per_class={None: per_class} if per_class else {}),
        Labels("ab"),
        version,
    )
    target = SampleFolder(str(folder), plan)
    target.fill(pngs or [png_of(version)] * plan.count)
    return " ".join(target.warnings())


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def versions(folder):
    """Of a whole set, whose manifest must be true."""
    listed = {row.path: row.version for row in read_manifest(str(folder))}
    found = {name: str(Image.open(folder / name).getpixel((0, 0))) for name in pngs(folder)}
    assert listed == found
    find(str(folder))
    return list(found.values())


def stopped(version):
    yield from [png_of(version)] * 2
    raise KeyboardInterrupt


def test_the_old_set_stays_until_the_new_one_is_whole_and_then_goes(tmp_path):
    fill(tmp_path, "1", 5)
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        fill(tmp_path, "2", 7, pngs=stopped("2"))
    assert contents(tmp_path) == before

    storage.write(f"{tmp_path}/.staging-{'0' * 32}/0", b"left by a kill")
    assert fill(tmp_path, "2", 4).startswith("5 images")
    assert (versions(tmp_path), len(os.listdir(tmp_path))) == (["2"] * 4, 5)


def test_later_seeds_add_to_a_set(tmp_path):
    fill(tmp_path, "1", 3)
    assert "also holds 3 earlier samples" in fill(tmp_path, "2", 2, seed=3)
    assert versions(tmp_path) == ["1"] * 3 + ["2"] * 2


@pytest.mark.parametrize("order", [1, -1])
def test_chosen_samples_and_others_never_mix(tmp_path, order):
    plain = Plan.from_request(Request(str(tmp_path), per_class={None: 4}), Labels("ab"), "1")
    best = replace(plain, request=replace(plain.request, best=0.25))
    best = best.with_scores(np.array([2, 3, 10, 11, 20, 21, 30, 31]), np.ones(8))
    for plan in (plain, best)[::order]:
        SampleFolder(str(tmp_path), plan).fill([png_of("1")] * 8)
    assert pngs(tmp_path) == sorted(row.path for row in plan.rows())


@pytest.mark.parametrize("is_first", [True, False])
def test_half_a_set_is_refused_as_data_and_healed_by_the_next_call(tmp_path, monkeypatch, is_first):
    def killed(source, target, move=sample_folder._move):
        if target.endswith("2.png"):
            raise KeyboardInterrupt
        move(source, target)

    if not is_first:
        fill(tmp_path, "1", 6)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sample_folder, "_move", killed)
        fill(tmp_path, "2", 5, pngs=stopped("2") if is_first else None)
    assert (len(pngs(tmp_path)), (tmp_path / "manifest.csv").exists()) == (2, False)
    with pytest.raises(InputError, match="only part of a set"):
        find(str(tmp_path))
    assert "did not finish left 2 images" in fill(tmp_path, "3", 3, seed=10)
    assert versions(tmp_path) == ["3"] * 3


def test_a_file_in_a_listed_place_is_replaced_only_if_it_is_still_our_sample(tmp_path):
    fill(tmp_path, "1", 2)
    with Image.open(path := tmp_path / "000001.png") as image:
        image.putpixel((0, 0), 200)
        (text := PngImagePlugin.PngInfo()).add_text(*next(iter(image.info.items())))
        image.save(path, pnginfo=text)
    with pytest.raises(InputError, match=r"000001\.png .* would be lost"):
        fill(tmp_path, "2", 2)


def test_a_disk_that_cannot_hold_the_images_is_named_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    with pytest.raises(InputError, match="its disk has 1,000 MB free"):
        Request(f"{tmp_path}/new").require_room(10**6, [16, 16])


def test_files_that_no_manifest_lists_are_never_replaced_nor_join_a_labelled_set(tmp_path):
    storage.write(f"{tmp_path}/000009.png", b"a photo")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"no manifest lists, such as 000009\.png"):
        fill(tmp_path, "1", None, per_class=1)
    with pytest.raises(InputError, match=r"000009\.png .* would be lost"):
        fill(tmp_path, "1", 64)
    assert contents(tmp_path) == before
    assert "left as they are" in fill(tmp_path, "1", 2)
    assert [row["path"] for row in rows(tmp_path)] == ["000000.png", "000001.png"]
    os.remove(tmp_path / "000009.png")
    with pytest.raises(InputError, match="outside class folders"):
        fill(tmp_path, "1", None, per_class=1)
    (tmp_path / "manifest.csv").write_text("path,label\nmine.png,cat\n")
    with pytest.raises(InputError, match="would be lost"):
        fill(tmp_path, "1", 2)


def test_best_is_refused_for_a_model_without_a_scorer(home):
    refusal = nights.wgan_json("sample", "--out=best", "--best=0.5", cwd=home, code=2)
    assert "Train it again" in refusal["error"]
    assert not (home / "best").exists()
