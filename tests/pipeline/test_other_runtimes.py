"""`wgan export`, judged by running its files here as a client would."""

import hashlib
import json
import os
import tarfile

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from components.io import model_folder, storage
from components.pusher.push import push
from components.registry.folder import ServingFolder
from pipeline.conversion import FORMATS, Format, convert
from tests import nights
from tests.blessings import blessed
from tests.exports import exported
from tests.support import ROOT, designs, networks_of, tiny
from trainer.common.errors import WganError
from trainer.export import export

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def assert_draws_the_same(folder, kind, content):
    import onnxruntime

    about, chance = model_folder.read(folder, model_folder.DESCRIPTION), np.random.default_rng(5)
    feed = {"latent": chance.standard_normal((37, about["latent_size"]), np.float32)}
    if about["labels"]:
        feed["label"] = chance.integers(0, len(about["labels"]), 37)
    if kind == "onnx":
        (images,) = onnxruntime.InferenceSession(content).run(["image"], feed)
    else:
        images = Interpreter(model_content=content).get_signature_runner()(**feed)["image"]
    model = tf.saved_model.load(folder)
    expected = model.signatures["from_latent"](**{k: tf.constant(v) for k, v in feed.items()})
    assert (images.dtype, images.shape) == (np.uint8, (37, *about["image_shape"]))
    assert np.abs(images.astype(int) - expected["image"].numpy()).max() <= 1
    assert images.std(0).mean() > 3  # or any two models would agree


@pytest.mark.slow
@pytest.mark.parametrize("labels", [(), ("a", "b", "c")], ids=["plain", "conditional"])
@pytest.mark.parametrize("shape", [(20, 36, 3), (28, 28, 1)], ids=str)
@pytest.mark.parametrize("design", designs(), ids=str)
def test_every_design_draws_the_same_in_both_runtimes(tmp_path, design, shape, labels):
    network, generation = design
    networks = networks_of(tiny(network=network, generation=generation), shape, len(labels))
    chance = np.random.default_rng(0)
    for weight in networks.generator.weights:  # some start at zero, and would hide their op
        weight.assign_add(chance.normal(0, 0.02, weight.shape))
    export(networks, labels, str(tmp_path))
    for kind in FORMATS:
        assert_draws_the_same(str(tmp_path), kind, convert(str(tmp_path), kind).content)


@pytest.mark.slow
@pytest.mark.parametrize("kind", FORMATS)
def test_the_releases_model_draws_the_same(tmp_path, kind):
    with tarfile.open(ROOT / "tests/released/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = str(tmp_path / "serving/shop/3")
    assert_draws_the_same(folder, kind, convert(folder, kind).content)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    candidate = blessed(exported(home / "model", ("cat", "dog"), (16, 24, 3)))
    candidate.provenance["config"] = {"data": {"path": str(home / "photos")}}
    push(candidate, ServingFolder(str(home / "wgan-work/serving/pets")), 5)
    return home


@pytest.mark.parametrize("kind", FORMATS)
def test_the_command_writes_the_model_with_its_labels_and_verdict(home, kind):
    result = nights.wgan_json("export", f"--format={kind}", f"--out=out/pets.{kind}", cwd=home)
    content = (home / result["out"]).read_bytes()
    assert_draws_the_same(str(home / "model"), kind, content)
    about = json.loads((home / result["description"]).read_text())
    assert (about["labels"], about["verdict"], about["version"]) == (["cat", "dog"], "blessed", "1")
    assert about["sha256"] == hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--out=a.bin"], "give --format"),
        (["--out=a.onnx", "--format=tflite"], "misleading name"),
        (["--out=model", "--format=onnx"], "name a file"),
        (["--out=wgan-work/serving/pets/1/a.onnx"], "Name another place"),
    ],
)
def test_a_mistake_is_refused(home, arguments, words):
    assert words in nights.wgan_json("export", *arguments, cwd=home, code=2)["error"]


@pytest.mark.parametrize(
    ("out", "theirs", "words"),
    [
        ("photos/a/0.jpg", "photos/a/0.jpg", "misleading name"),
        ("photos/a/1", "photos/a/1", "part of the data"),
        ("moved/2", "moved/2", "part of the data"),
        ("package", "package.json", "not written by `wgan export`"),
    ],
)
def test_no_file_of_the_users_is_replaced(home, out, theirs, words):
    storage.write(str(home / theirs), b'{"format": 1}')
    (home / "pets.yaml").write_text("name: pets\ndata: {path: moved}")
    arguments = "export", "--config=pets.yaml", "--format=onnx", f"--out={out}"
    assert words in nights.wgan_json(*arguments, cwd=home, code=2)["error"]
    assert (home / theirs).read_bytes() == b'{"format": 1}'


def test_its_own_export_is_replaced_even_inside_the_data(home):
    for _ in range(2):
        nights.wgan_json("export", "--out=photos/pets.tflite", cwd=home)


def test_a_conversion_that_draws_other_images_is_an_error(home, monkeypatch):
    model = tf.saved_model.load(str(home / "model"))

    def two_levels_off(feed):
        return model.plain(feed["latent"], feed["label"])["image"].numpy() ^ np.uint8(2)

    faulty = Format(lambda *_: b"", lambda _: two_levels_off, "onnxruntime")
    monkeypatch.setitem(FORMATS, "onnx", faulty)
    with pytest.raises(WganError, match="differ from the SavedModel's"):
        convert(str(home / "model"), "onnx")
