"""A generator and its critic behind one interface, whoever built them."""

import importlib
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
import tf_keras as keras

from trainer import recipe
from trainer.errors import InputError
from trainer.networks import built_in
from trainer.networks.spec import NetworkSpec
from trainer.recipe import ImageShape
from trainer.settings import BUILT_IN_NETWORKS, TrainSettings


def to_unit_range(pixels: tf.Tensor) -> tf.Tensor:
    return tf.cast(pixels, tf.float32) / 127.5 - 1


def to_pixels(images: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.clip_by_value(tf.round((images + 1) * 127.5), 0, 255), tf.uint8)


def _sharpen(images: tf.Tensor, amount: float) -> tf.Tensor:
    """Adds each pixel's difference from its four neighbours. It can be undone, so the data is
    still the only distribution at distance zero."""
    _, height, width, channels = images.shape

    def differences(size: int) -> np.ndarray:  # [size, size]; an edge pixel has one neighbour
        steps = np.diff(np.eye(size, dtype=np.float32), axis=0)
        return steps.T @ steps * np.float32(amount / 4)

    # Matrix products, because the gradients of shifted slices are several times slower.
    rows = tf.reshape(images, [-1, height, width * channels])
    across = np.kron(differences(width), np.eye(channels, dtype=np.float32))
    rows += tf.matmul(differences(height), rows) + tf.matmul(rows, across)
    return tf.reshape(rows, [-1, height, width, channels])


@dataclass(frozen=True)
class Networks:
    generator: keras.Model
    critic: keras.Model
    spec: NetworkSpec
    edge_weight: float

    def generate(self, latents: tf.Tensor, labels: tf.Tensor, *, training: bool) -> tf.Tensor:
        """float32 [n, H, W, C], from −1 to 1."""
        return tf.cast(self.generator(self._inputs(latents, labels), training=training), tf.float32)

    def critic_view(self, images: tf.Tensor) -> tf.Tensor:
        """The space in which distance is measured, and in which the critic is 1-Lipschitz."""
        return _sharpen(images, self.edge_weight) if self.edge_weight else images

    def score(self, views: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """float32 [n]."""
        scores = self.critic(self._inputs(views, labels), training=True)
        return tf.reshape(tf.cast(scores, tf.float32), [-1])

    def load(self, arrays: Mapping[str, np.ndarray], *, averaged: bool) -> None:
        """Takes the weights from a snapshot that `Gan.read` made."""
        for name, weights in (
            ("average" if averaged else "generator", self.generator.trainable_weights),
            ("generator_fixed", self.generator.non_trainable_weights),
            ("critic", self.critic.trainable_weights),
            ("critic_fixed", self.critic.non_trainable_weights),
        ):
            for index, weight in enumerate(weights):
                weight.assign(arrays[f"{name}/{index}"])

    def _inputs(self, first: tf.Tensor, labels: tf.Tensor) -> tf.Tensor | list[tf.Tensor]:
        return [first, tf.one_hot(labels, self.spec.classes)] if self.spec.classes else first


def find_builder(network: str) -> Callable[[NetworkSpec], built_in.Models]:
    if network in BUILT_IN_NETWORKS:
        return getattr(built_in, network)
    module, _, function = network.partition(":")
    if os.getcwd() not in sys.path:  # as `python -m` would, but last, so that it shadows nothing
        sys.path.append(os.getcwd())
    try:
        return getattr(importlib.import_module(module), function)
    except Exception as error:  # importing runs the user's code
        raise InputError(
            f"train.network: {network} cannot be imported ({error}). The module must be installed, "
            "on PYTHONPATH or in the current folder."
        ) from error


def build(settings: TrainSettings, shape: ImageShape, classes: int, precision: str) -> Networks:
    policy = "mixed_bfloat16" if precision == "bfloat16" else "float32"
    clipping = settings.constraint == "weight_clipping"
    spec = NetworkSpec(shape, settings.latent_size, classes, settings.width, policy, clipping)
    builder = find_builder(settings.network)
    keras.utils.set_random_seed(settings.seed)
    try:
        generator, critic = builder(spec)
        if not (isinstance(generator, keras.Model) and isinstance(critic, keras.Model)):
            raise TypeError("it must return two tf_keras models")
        networks = Networks(generator, critic, spec, recipe.edge_weight(settings))
        # Subclassed models make their weights when they are first called.
        labels = tf.zeros([2], tf.int32)
        if not generator.built:
            networks.generate(tf.zeros([2, spec.latent_size]), labels, training=False)
        if not critic.built:
            networks.score(tf.zeros([2, *shape]), labels)
    except Exception as error:
        raise InputError(f"train.network: {settings.network} failed to build: {error}") from error
    return networks
