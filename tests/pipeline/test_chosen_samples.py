"""`--per-class LABEL=N`, `--best` and `confidence`, on a model whose faults are known."""

import csv

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from components.classifier import scorer
from components.io import model_folder, storage
from pipeline.sampling.plan import Plan, Request
from tests import nights
from trainer.common import description
from trainer.common.description import Labels
from trainer.common.errors import InputError
from trainer.data import TrainingData

LABELS = Labels(["dark", "a=b"])
LEVELS = np.array([60, 190])


def seeds(**request):
    return Plan.from_request(Request(None, **request), Labels("abc"), "1").seeds.tolist()


def test_a_class_has_the_seeds_that_it_has_in_the_whole_set():
    assert seeds(per_class={None: 2}, first_seed=4) == [4, 5, 6, 7, 8, 9]
    assert seeds(per_class={"a": 3}, first_seed=4) == [6, 9, 12]
    assert seeds(per_class={None: 1, "c": 2, "1": 0}) == [0, 2, 5]


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"per_class": {"d": 1}}, "no label d"),
        ({"per_class": {"a": 0}}, "no images"),
        ({"per_class": {"a": 1}, "label": "b"}, "--label"),
        ({"per_class": {None: 10**7}}, "at most"),
        *(({"best": share}, "--best") for share in (0, 1.5, np.nan)),
        ({"best": 0.5, "frames": 4}, "--interpolate"),
    ],
)
def test_what_cannot_be_drawn_is_refused(request_, words):
    with pytest.raises(InputError, match=words):
        seeds(**request_)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Of each class's eight seeds in turn, two draw the other class and two are striped."""
    home, random = tmp_path_factory.mktemp("home"), np.random.default_rng(0)
    module = tf.Module()
    module.grain = tf.Variable(random.normal(0, 10, (997, 16, 16, 1)), dtype=tf.float32)
    inputs = [tf.TensorSpec([None], tf.int64, name) for name in ("seed", "label")]

    @tf.function(input_signature=inputs)
    def draw(seed, label):
        turn = seed // 2 % 4
        level = tf.gather(tf.constant(LEVELS, tf.float32), tf.where(turn == 0, 1 - label, label))
        stripes = tf.cast(turn == 1, tf.float32)[:, None] * tf.constant([-40.0, 40] * 8)
        image = (level[:, None] + stripes)[:, None, :, None] + tf.gather(module.grain, seed % 997)
        return {"image": tf.saturate_cast(image, tf.uint8)}

    tf.saved_model.save(module, model := str(home / "model"), draw)
    storage.write(f"{model}/{model_folder.DESCRIPTION}", description.encode((16, 16, 1), 8, LABELS))
    numbers = np.arange(400) % 2
    real = random.normal(LEVELS[numbers, None, None], 10, (400, 16, 16)).astype(np.uint8)
    data = TrainingData.from_arrays(real, numbers)
    scorer.write(model, data, trained_steps=600)
    return home


def sample(home, out, *flags):
    nights.wgan_json("sample", "--model=model", f"--out={out}", *flags, cwd=home)
    with open(home / out / "manifest.csv") as file:
        return list(csv.DictReader(file))


def test_confidence_is_low_for_the_samples_of_the_wrong_class(home):
    rows = sample(home, "all", "--per-class=16")
    by_turn = {
        turn: [float(r["confidence"]) for r in rows if int(r["seed"]) // 2 % 4 == turn]
        for turn in (0, 2)
    }
    assert max(by_turn[0]) < 0.2 and min(by_turn[2]) > 0.8


def test_the_best_are_of_their_class_and_unspoiled_and_are_the_same_each_time(home):
    flags = "--per-class=dark=6", "--per-class=a=b=10", "--best=0.2"
    rows = sample(home, "best", *flags)
    assert sorted(row["label"] for row in rows) == ["a=b"] * 10 + ["dark"] * 6
    for row in rows:
        image = np.asarray(Image.open(home / "best" / row["path"]))
        assert image.mean() == pytest.approx(LEVELS[LABELS.number(row["label"])], abs=5)
        assert image.std() < 20
    assert sample(home, "best", *flags) == rows
