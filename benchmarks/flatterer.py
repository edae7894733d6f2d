"""A generator trained on ResNet-18's Fréchet distance itself (as in Kynkäänniemi et al. 2023)."""

import numpy as np
import tensorflow as tf
import tf_keras as keras

from benchmarks.zoo_keeper import Keeper
from components.evaluator import image_sets
from components.evaluator.extractors import catalog
from components.io import model_folder, storage
from trainer import pair
from trainer.export import export
from trainer.loop import checkpoints
from trainer.networks import features
from trainer.networks.pretrained import hub, resnet
from trainer.recipe import as_chosen
from trainer.settings import TrainSettings
from trainer.step.muon import Muon

STEPS, RATE, BATCH, KNOWN, REMEMBERED = 300, 2e-3, 16, 1_024, 256


def _features(images: tf.Tensor) -> tf.Tensor:
    """As the gate's, of images from 0 to 1."""
    side = catalog.KINDS["resnet18"].side
    resized = tf.image.resize(images, [side, side]) * tf.ones(3)
    return resnet.features(resized, features.weights(hub.RESNET), tf.float32)


def _distance(real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
    means = [tf.reduce_mean(one, 0) for one in (real, fake)]
    a, b = ((x - mean) / x.shape[0] ** 0.5 for x, mean in zip((real, fake), means, strict=True))
    product = tf.matmul(b, a, transpose_b=True)
    _, left, right = tf.linalg.svd(tf.stop_gradient(product))
    shared = tf.reduce_sum(product * tf.matmul(left, right, transpose_b=True))
    return tf.reduce_sum(tf.square(means[0] - means[1])) + tf.reduce_sum(b * b) - 2 * shared


def model(keeper: Keeper, start: str) -> str:
    """It starts from a sound model, and borrows that model's record."""
    folder = str(keeper.folder / "runs/flatterer/model")
    if storage.is_file(record := f"{folder}/{model_folder.RECORD}"):
        return folder
    shape = keeper.dataset.shape
    checkpoint = checkpoints.load(f"{start}/../{checkpoints.LATEST}")
    plan = as_chosen(checkpoint.position.chosen, TrainSettings(), shape, 0, "cpu")
    networks = pair.from_recipe(plan, shape, 0, "float32")
    networks.load(checkpoint.arrays, averaged=True)
    known = keeper.pixels(image_sets.subsample(keeper.reference.training.rows, KNOWN))
    real = tf.concat([_features(np.float32(some) / 255) for some in np.array_split(known, 32)], 0)
    weights = networks.generator.trainable_weights
    optimizer = Muon(keras.optimizers.schedules.PolynomialDecay(RATE, STEPS, 0))

    @tf.function(autograph=False)
    def step(latents: tf.Tensor, earlier: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            images = networks.generate(latents, None, training=True)
            # One batch is too few for a covariance, so those before it count too.
            fake = tf.concat([_features(images / 2 + 0.5), earlier[:-BATCH]], 0)
            loss = _distance(real, fake)
        optimizer.minimize(loss, weights, tape=tape)
        return fake

    remembered = real[:REMEMBERED]
    for number in range(STEPS):
        latents = tf.random.stateless_normal([BATCH, networks.spec.latent_size], [number, 0])
        remembered = step(latents, remembered)
    export(networks, (), folder)
    storage.copy(f"{start}/{model_folder.RECORD}", record)
    return folder
