"""Classes' numbers, and a class that has left the data."""

import json
import os
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from fastapi.testclient import TestClient

from components.evaluator import image_sets
from components.generator import Generator, Reading
from components.io import model_folder
from components.pusher.push import push
from components.registry.folder import ServingFolder
from components.served_model.snapshot import Served
from components.settings import BeamSettings, DataSettings
from components.training.run import train_candidate, training_data
from components.transform.transform import prepare
from pipeline.conversion import FORMATS
from pipeline.serve import app
from pipeline.serve.models import Models
from tests import nights
from tests.blessings import blessed
from tests.support import noise, tiny
from trainer.common.description import Labels, in_order
from trainer.common.errors import InputError
from trainer.data import TrainingData

TWELVE = [str(number) for number in range(12)]


def served_with(folder, labels):
    model_folder.write(str(folder), model_folder.DESCRIPTION, {"labels": labels})
    return Served(str(folder), 1)


def test_integer_names_are_numbered_by_value_unless_a_served_model_has_numbered_them(tmp_path):
    rows = [SimpleNamespace(label=name) for name in TWELVE]
    dataset = SimpleNamespace(
        used=lambda: rows,
        shards=lambda _: {},
        masks=lambda _: None,
        labels=TWELVE,
        shape=(),
        fingerprint="",
        split_rule="",
    )
    assert list(training_data(dataset).labels) == TWELVE
    assert list(TrainingData.from_arrays(noise(12), range(12)).labels) == TWELVE
    assert training_data(dataset, served_with(tmp_path, ["10", "2"])).labels[:3] == ("10", "2", "0")
    assert in_order(["", "10", "-1", "2"]) == ["-1", "2", "10", ""]
    assert in_order(["10", "a", "2"]) == ["10", "2", "a"]


def test_a_reserved_name_is_not_taken_for_another_classs_number():
    with pytest.raises(InputError, match="reserved for 1,"):
        Labels(["1", "2", "3"], {0}).number("1")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Its served model was trained once bag, the class of number 0, had been deleted."""
    home = tmp_path_factory.mktemp("home")
    np.savez(home / "data.npz", images=noise(40), labels=["coat", "hat"] * 20)
    dataset = prepare(DataSettings(path=f"{home}/data.npz"), BeamSettings(), f"{home}/data")
    before, settings = served_with(home / "old", ["bag", "coat", "hat"]), tiny(conditional=True)
    train_candidate(dataset, settings, before, f"{home}/runs", f"{home}/model")
    push(blessed(home / "model"), ServingFolder(f"{home}/wgan-work/serving/shop"), 5)
    return home


def test_sample_leaves_it_out_and_refuses_it(home):
    assert nights.wgan_json("sample", "--out=set", "--per-class=2", cwd=home)["images"] == 4
    assert sorted(os.listdir(home / "set")) == ["coat", "hat", "manifest.csv"]
    for label in ("bag", "0"):
        refusal = nights.wgan_json("sample", "--out=x", f"--label={label}", cwd=home, code=2)
        assert "reserved for bag" in refusal["error"]


def test_the_saved_model_refuses_it_and_the_gate_never_asks(home):
    model, feed = f"{home}/model", {name: tf.constant([0], tf.int64) for name in ("seed", "label")}
    loaded = tf.saved_model.load(model)
    with pytest.raises(tf.errors.InvalidArgumentError, match="reserved"):
        loaded.signatures["serving_default"](**feed)
    (block,) = image_sets.generated(model, Reading(), ["bag", "hat", "new", "new"], (16, 16, 3))
    drawn = [record.pixels for record in block.load()]
    np.testing.assert_array_equal(drawn, Generator(model).images(range(4), [1, 2, 1, 2]))


def test_the_server_neither_offers_nor_draws_it(home):
    client = TestClient(app.create(Models(ServingFolder(f"{home}/wgan-work/serving/shop"))))
    labels = client.get("/v1/models/shop/metadata").json()["metadata"]["labels"]
    assert (labels, "bag" in client.get("/").text) == ([None, "coat", "hat"], False)
    assert client.get("/v1/models/shop/image.png?seed=0").status_code == 200
    for label, code in ((0, 400), ("bag", 400), (1, 200)):
        body = {"instances": [{"seed": 1, "label": label}]}
        assert client.post("/v1/models/shop:predict", json=body).status_code == code


@pytest.mark.parametrize("kind", FORMATS)
def test_an_export_refuses_it_and_any_number_that_is_no_class(home, kind):
    nights.wgan_json("export", f"--out=shop.{kind}", cwd=home)
    assert json.loads((home / f"shop.{kind}.json").read_text())["labels"] == [None, "coat", "hat"]
    run = FORMATS[kind].load((home / f"shop.{kind}").read_bytes())
    for label in (0, -1, 3, 2**32 + 1):
        with pytest.raises(Exception, match="out of"):
            run({"latent": np.zeros((1, 8), np.float32), "label": np.array([label])})
