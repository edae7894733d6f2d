"""Ranks a conditional model's samples. It is stored with the model, and holds no image.

One network says which class a real image is of, and whether an image is real or a sample.
"""

import io
import math
from typing import NamedTuple

import numpy as np
import scipy.special
import tensorflow as tf

from components.classifier import network
from components.generator import Generator
from components.io import model_folder, storage
from components.io.arrays import write_arrays
from trainer.common.errors import InputError
from trainer.data import TrainingData

FORMAT = 1
_MOST_STEPS, _MOST_IMAGES, _MOST_VALUES = 1_000, 8_000, 2**28
_SAMPLES_IN_BATCH, _DRAWN_AT_ONCE = 8, 250
_SAMPLE = -1  # in place of a class


class Scores(NamedTuple):
    """Each sample's class confidence and realism, as the scorer rates them."""

    confidence: np.ndarray  # the chance that a real image which looks so is of that class
    realism: np.ndarray  # a logit


def _loss(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    is_real = tf.cast(tf.not_equal(targets, _SAMPLE), tf.float32)
    of_class = network.cross_entropy(tf.maximum(targets, 0), logits[:, :-1])
    return is_real * of_class + tf.nn.sigmoid_cross_entropy_with_logits(is_real, logits[:, -1])


def write(model: str, data: TrainingData, trained_steps: int) -> None:
    """Trains a scorer on real images and the model's samples, and saves it in the model's folder.

    It takes a quarter as many steps as the model did, up to a limit.
    """
    steps = min(_MOST_STEPS, 1 + trained_steps // 4)
    most = min(_MOST_IMAGES, steps * network.BATCH, _MOST_VALUES // math.prod(data.train.shape))
    random = np.random.default_rng(0)
    with tf.device("/CPU:0"), storage.local_folder(model) as local:
        real, labels = data.some(data.train, most)
        generator, count = Generator(local), len(real) // 4
        # Far from the seeds that users draw, which it would otherwise know by heart.
        seeds = range(2**40, 2**40 + count)
        starts = range(0, count, _DRAWN_AT_ONCE)
        samples = [generator.images(seeds[at : at + _DRAWN_AT_ONCE]) for at in starts]
        classes = random.choice(np.unique(labels), (steps, network.BATCH - _SAMPLES_IN_BATCH))
        others = len(real) + random.integers(count, size=(steps, _SAMPLES_IN_BATCH))
        batches = np.hstack([network.evenly(labels, classes, random), others])
        classifier = network.Classifier(data.train.shape, len(generator.labels) + 1, _loss)
        targets = np.concatenate([labels, np.full(count, _SAMPLE)])
        classifier.fit(np.concatenate([real, *samples]), targets, batches, False, 0)
    weights = {str(n): one for n, one in enumerate(classifier.model.get_weights())}
    write_arrays(storage.join(model, model_folder.SCORER), {"format": np.array(FORMAT), **weights})


class Scorer:
    """Loads a model's stored scorer, and rates labelled samples when called."""

    def __init__(self, model: str) -> None:
        path = storage.join(model, model_folder.SCORER)
        stored = np.load(io.BytesIO(storage.read(path)))
        if stored["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer wgan-pipeline. Upgrade to open it.")
        about = model_folder.read(model, model_folder.DESCRIPTION)
        built = network.build(about["image_shape"], len(about["labels"]) + 1)
        built.set_weights([stored[str(number)] for number in range(len(built.weights))])
        self._logits = network.predictor(built)

    def __call__(self, images: np.ndarray, labels: np.ndarray) -> Scores:
        logits = self._logits(images)
        chances = scipy.special.softmax(logits[:, :-1].astype(np.float64), 1)
        return Scores(chances[np.arange(len(labels)), labels], logits[:, -1])
