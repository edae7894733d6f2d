"""One work folder, taken through the runs of a few nights.

Each night is a fixture that needs the one before it, so a test may run alone or in any order.
"""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ml_metadata.metadata_store import MetadataStore
from PIL import Image
from tfx.orchestration.metadata import sqlite_metadata_connection_config

from tests import nights
from tests.support import failed, fashion, statuses, wgan_json, write_images

# So short a run has no chance under the default limits; benchmarks/gate_zoo.py measures those.
CONFIG = """
name: shop
data: {path: images, size: 16}
train: {steps: 400, width: 8, batch_size: 16, features: none, replicas: 2, conditional: true}
gate: {extractor: resnet18, samples: 60, max_fid: 500,
       skip: [realism, artifacts, coverage, labels]}
"""
# One call has no time to decay its rate or to average, so it starts low.
WARM_START = [
    f"--set=train.{setting}"
    for setting in ("warm_start=true", "replicas=1", "steps=25", "learning_rate=1e-4")
]
ODD_NAME = "<img src=x>[red].txt"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home, (images, labels) = tmp_path_factory.mktemp("home"), fashion()
    write_images(home / "images", images[:600], labels)
    (home / "images" / ODD_NAME).write_text("hello")
    (home / "shop.yaml").write_text(CONFIG)
    return home


@pytest.fixture(scope="module")
def first(home):
    """In a process of its own, as users run it. The later nights are forks, which cost less."""
    return wgan_json("run", "shop.yaml", cwd=home)


@pytest.fixture(scope="module")
def sampled(home, first):
    def sample(*arguments):
        return nights.wgan("sample", *arguments, cwd=home)

    of_bags = sample("--out", "out", "-n", 3, "--seed", 7, "--label", "bag")
    return of_bags, sample("--out", "x", "--label", "hat")


@pytest.fixture(scope="module")
def repeated(home, sampled):
    return wgan_json("run", "shop.yaml", cwd=home)


@pytest.fixture(scope="module")
def judged_again(home, repeated):
    return run(home, "--set=gate.max_fid=400")


@pytest.fixture(scope="module")
def worse(home, judged_again):
    """With the served files before and after."""
    before, settings = served_files(home), ["--set=train.steps=2", "--set=train.replicas=1"]
    return nights.wgan("run", "shop.yaml", *settings, cwd=home), before, served_files(home)


@pytest.fixture(scope="module")
def without_bags(home, worse):
    shutil.rmtree(home / "images" / "bag")
    return run(home, code=3)


@pytest.fixture(scope="module")
def accepted(home, without_bags):
    return run(home, *WARM_START, "--set=gate.accept_data_change=1")


@pytest.fixture(scope="module")
def after_rollback(home, accepted):
    assert wgan_json("rollback", cwd=home)["version"] == 3
    return run(home, *WARM_START, "--set=gate.accept_data_change=3")


def run(home, *settings, code=0):
    return nights.wgan_json("run", "shop.yaml", *settings, cwd=home, code=code)


def served_files(home):
    versions = home / "wgan-work/serving/shop"
    files = (path for path in versions.glob("[0-9]*/**/*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


def test_the_first_run_is_pushed(home, first):
    assert (first["verdict"], first["pushed_version"]) == ("blessed", 1)
    assert first["model"] == str(home / "wgan-work/serving/shop/1")
    assert (first["training"]["steps"], first["training"]["resumed_from_step"]) == (400, 0)
    assert (first["metrics"]["extractor"], first["metrics"]["samples"]) == ("resnet18", 60)
    assert 0 < first["metrics"]["floor"] < first["metrics"]["frechet"]
    assert first["data"]["used"] == 600
    assert first["turned_off"] == ["realism", "artifacts", "coverage", "labels"]
    passed = {name for name, status in statuses(first["checks"]).items() if status == "passed"}
    assert passed == {
        "quality",
        "second_opinion",
        "memorization",
        "finite",
        "lipschitz",
        "convergence",
        "replicas",
        "serving",
    }
    page = Path(first["report"]).read_text()
    assert "&lt;img src=x&gt;" in page
    assert ODD_NAME not in page


def test_tfx_records_a_standard_blessing(home, first):
    store = MetadataStore(
        sqlite_metadata_connection_config(str(home / "wgan-work/metadata.sqlite"))
    )
    blessing = min(store.get_artifacts_by_type("ModelBlessing"), key=lambda artifact: artifact.id)
    assert blessing.custom_properties["blessed"].int_value == 1
    assert Path(blessing.uri, "BLESSED").exists()


def test_sample_gives_what_plain_tensorflow_does(home, first, sampled):
    of_bags, of_hats = sampled
    assert of_bags.returncode == 0
    script = f"""
import numpy, tensorflow as tf
model = tf.saved_model.load({first["model"]!r})
feed = dict(seed=tf.constant([8], tf.int64), label=tf.constant([1], tf.int64))
numpy.save("plain.npy", model.signatures["serving_default"](**feed)["image"])
"""
    subprocess.run([sys.executable, "-I", "-c", script], cwd=home, check=True)
    np.testing.assert_array_equal(
        Image.open(home / "out/000008.png"), np.load(home / "plain.npy")[0, ..., 0]
    )
    assert "classes are ankle-boot, bag" in of_hats.stderr


def test_the_version_carries_its_provenance(first):
    manifest = json.loads(Path(first["model"], "assets.extra/manifest.json").read_text())
    for key in ("verdict", "checks", "metrics", "config", "code_version", "run_id"):
        assert manifest[key] == first[key]
    assert manifest["data_fingerprint"] == first["data"]["fingerprint"]
    graph = Path(first["model"], "saved_model.pb").read_bytes()
    assert manifest["files"]["saved_model.pb"] == hashlib.sha256(graph).hexdigest()
    assert "assets.extra/tf_serving_warmup_requests" in manifest["files"]


def test_a_run_with_nothing_changed_only_repeats_the_verdict(first, repeated):
    assert (repeated["unchanged"], repeated["pushed_version"]) == (True, None)
    assert repeated["checks"] == first["checks"]


def test_a_changed_gate_setting_retrains_nothing_and_pushes_nothing(first, judged_again):
    again = judged_again
    assert (again["verdict"], again["pushed_version"], again["model"]) == ("blessed", None, None)
    assert again["training"]["resumed_from_step"] == 400
    assert "unchanged" not in again
    assert again["metrics"]["frechet"] == pytest.approx(first["metrics"]["frechet"], rel=1e-9)


def test_a_worse_run_is_blocked_in_words_and_leaves_serving_untouched(worse):
    done, before, after = worse
    assert done.returncode == 3
    assert "Blocked by baseline" in done.stdout
    assert re.search(r"scores [\d.]+: worse\.", " ".join(done.stdout.split()))
    assert done.stderr.count("Training generation 4, width") == 1
    notes = ("Step", " ", "Training generation")
    stages = [line[:15].strip() for line in done.stderr.splitlines() if not line.startswith(notes)]
    assert stages == [
        "Ingest",
        "Transform",
        "Served model",
        "Data check",
        "Train",
        "Gate",
        "Serving check",
        "Push",
        "Report",
    ]
    assert after == before


def test_a_vanished_class_blocks_before_training(without_bags):
    result = without_bags
    assert failed(result["checks"]) == {"data"}
    assert "no images are left of bag" in result["checks"][0]["message"]
    assert (result["training"]["steps"], result["candidate"]) == (0, None)


def test_an_accepted_change_warm_starts_and_labels_keep_their_numbers(first, accepted):
    assert accepted["pushed_version"] == 2
    before, after = (
        json.loads(Path(one["model"], "assets.extra/model.json").read_text())
        for one in (first, accepted)
    )
    assert after == before | {"reserved": [before["labels"].index("bag")]}


def test_after_a_rollback_the_same_run_meets_the_restored_model_and_stays_out(home, after_rollback):
    result = after_rollback
    assert (result["baseline_version"], result["pushed_version"]) == (3, None)
    assert "rolled back" in result["why_not_pushed"]
    runs = wgan_json("status", cwd=home)["runs"]
    assert [one["pushed_version"] for one in runs] == [1, None, None, None, None, 2, None]
    assert runs[4]["blocked_by"] == ["data"]
