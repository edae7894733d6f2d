"""Fully connected networks, which the robustness grid sets beside the built-in ones."""

import functools
import math

import tensorflow as tf
import tf_keras as keras

from trainer.networks.layers import Dense, Models, folded
from trainer.networks.spec import NetworkSpec

_UNITS = 128


def _perceptrons(depth: int, spec: NetworkSpec) -> Models:
    def hidden(x: tf.Tensor) -> tf.Tensor:
        for _ in range(depth):
            x = folded(Dense(spec, _UNITS)(x))
        return x

    size = math.prod(spec.image_shape)
    latent, image = keras.Input([spec.latent_size]), keras.Input(spec.image_shape)
    drawn = tf.reshape(
        tf.tanh(Dense(spec, size, gain=0.5)(hidden(latent))), [-1, *spec.image_shape]
    )
    score = Dense(spec, 1, gain=1)(hidden(tf.reshape(image, [-1, size])))
    return keras.Model(latent, drawn), keras.Model(image, score)


shallow = functools.partial(_perceptrons, 2)
deep = functools.partial(_perceptrons, 8)
