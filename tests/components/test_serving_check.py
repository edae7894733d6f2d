import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from components.generator import Generator
from components.io import model_folder
from components.serving_check.check import Promises, TrialFailed, check_export, judge, run_trial
from components.settings import GateSettings
from components.verdict import Verdict
from tests.blessings import PASSED
from tests.exports import exported

CLASSES = ["cat", "dog"]
LABELS = [1, 0, 0, 1]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("model"), CLASSES)


@pytest.fixture(scope="module")
def seen(model, tmp_path_factory):
    """Its trial, beside a served model of another size that takes no label."""
    return run_trial(model, exported(tmp_path_factory.mktemp("old"), shape=(20, 20, 3)), LABELS)


@pytest.fixture(scope="module")
def sound(seen):
    return dataclasses.replace(seen, served_interface=seen.interface)


@pytest.fixture(scope="module")
def promises(model):
    return Promises(Generator(model).images(range(4), LABELS), CLASSES, ["cat"], 3)


def test_a_sound_export_with_one_more_label_passes(sound, promises):
    assert judge(sound, promises, GateSettings()).status == "passed"
    assert sound.interface["from_latent"]["inputs"] == {
        "label": "int64[n]",
        "latent": "float32[n, 8]",
    }


def test_another_size_needs_a_setting_that_names_the_served_version(seen, promises):
    for accepted in (None, 2):
        check = judge(seen, promises, GateSettings(accept_interface_change=accepted))
        assert check.status == "failed"
    assert "uint8[n, 16, 16, 3] and no longer image uint8[n, 20, 20, 3]" in check.message
    assert "takes label int64[n] and seed int64[n] and no longer seed" in check.message
    assert judge(seen, promises, GateSettings(accept_interface_change=3)).status == "passed"


def test_a_label_must_keep_its_meaning(sound, promises):
    check = judge(sound, dataclasses.replace(promises, served_labels=["dog"]), GateSettings())
    assert (check.status, "label 0 no longer means dog" in check.message) == ("failed", True)


@pytest.mark.parametrize(
    ("names", "change", "words"),
    [
        (["from_latent.alone"], np.flip, "one at a time"),
        (["png.alone", "png.together"], np.flip, "PNGs"),
        (["png.together"], np.float32, "float32"),
        (
            [f"{s}.{w}" for s in ("png", "serving_default") for w in ("alone", "together")],
            np.flip,
            "scored",
        ),
    ],
)
def test_wrong_answers_block(sound, promises, names, change, words):
    images = sound.images | {name: change(sound.images[name]) for name in names}
    check = judge(dataclasses.replace(sound, images=images), promises, GateSettings())
    assert (check.status, words in check.message) == ("failed", True)


def test_the_latency_limit(sound, promises):
    limits = (sound.latency_ms * factor for factor in (0.9, 1.1))
    checks = (judge(sound, promises, GateSettings(max_latency_ms=one)) for one in limits)
    assert [check.status for check in checks] == ["failed", "passed"]


def test_a_model_that_works_only_where_it_was_made_fails(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec([None], tf.int64, "seed")])
    def draw(seed):
        image = tf.numpy_function(
            lambda s: np.zeros((len(s), 16, 16, 3), np.uint8), [seed], tf.uint8
        )
        return {"image": image}

    tf.saved_model.save(tf.Module(), str(tmp_path), draw.get_concrete_function())
    here = tf.saved_model.load(str(tmp_path)).signatures["serving_default"]
    assert here(seed=tf.constant([0], tf.int64))["image"].shape == (1, 16, 16, 3)
    with pytest.raises(TrialFailed, match=r"(?i)pyfunc"):
        run_trial(str(tmp_path), None, [0])


def test_a_blessing_without_its_scored_images_blocks(model, tmp_path):
    Verdict([PASSED]).save(str(tmp_path))
    assert not check_export(model, str(tmp_path), None, GateSettings()).blessed


def test_the_warm_up_requests_parse_and_are_answered(model):
    loaded, warmed = tf.saved_model.load(model), set()
    for record in tf.data.TFRecordDataset(f"{model}/{model_folder.WARM_UP}"):
        request = prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {name: tf.constant(tf.make_ndarray(one)) for name, one in request.inputs.items()}
        (output,) = loaded.signatures[request.model_spec.signature_name](**inputs).values()
        assert len(output) == len(inputs["label"])
        warmed.add(request.model_spec.signature_name)
    assert warmed == set(loaded.signatures)
