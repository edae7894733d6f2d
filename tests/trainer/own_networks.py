"""Networks as a user would bring them."""

import math

import tensorflow as tf
import tf_keras as keras
from tf_keras import layers


def _pair(spec, in_generator=(), in_critic=()):
    generator = keras.Sequential([
        keras.Input([spec.latent_size]),
        layers.Dense(16),
        *in_generator,
        layers.ReLU(),
        layers.Dense(math.prod(spec.image_shape), "tanh"),
        layers.Reshape(spec.image_shape),
    ])  # fmt: skip
    critic = keras.Sequential([
        keras.Input(spec.image_shape),
        layers.Flatten(),
        layers.Dense(16),
        *in_critic,
        layers.Activation("softplus"),
        layers.Dense(1),
    ])  # fmt: skip
    return generator, critic


def plain(spec):
    return _pair(spec)


def linear_critic(spec):
    critic = keras.Sequential([keras.Input(spec.image_shape), layers.Flatten(), layers.Dense(1)])
    return _pair(spec)[0], critic


def normalised_generator(spec):
    return _pair(spec, in_generator=[layers.BatchNormalization()])


def normalised_critic(spec):
    return _pair(spec, in_critic=[layers.BatchNormalization()])


def dropout(spec):
    return _pair(spec, in_critic=[layers.Dropout(0.5)])


def wrong_size(spec):
    generator, critic = _pair(spec)
    return keras.Sequential([generator, layers.Cropping2D(1)]), critic


def not_for_xla(spec):
    def through_text(x):
        return x + 0 * tf.strings.to_number(tf.as_string(tf.stop_gradient(x)))

    return _pair(spec, in_generator=[layers.Lambda(through_text)])
